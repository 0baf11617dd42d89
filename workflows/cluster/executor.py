"""Spreads work over Ray once there is enough of it. Importing this module does not import Ray."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from workflows.files.context import ReadContext
from workflows.files.executor import Item, Result, SerialExecutor
from workflows.files.options import ReadOptions

_CHUNKS_READ_WITHOUT_RAY = 12


class RayExecutor(ExitStack):
    """An executor that joins or starts Ray when it first needs to. Leaving its `with` block ends that session."""

    def __init__(self, serial_up_to: int, min_cpus: int = 1) -> None:
        """Sets how many items are done in this process, where starting Ray's workers would take longer."""
        super().__init__()
        self._serial_up_to = serial_up_to
        self._min_cpus = min_cpus

    def __reduce__(self) -> tuple[type, tuple[int]]:
        return RayExecutor, (self._serial_up_to,)  # The session stays with the driver.

    def map(
        self,
        work: Callable[[Item], Result],
        items: Sequence[Item],
        description: str,
        *,
        stateful: bool = False,
        use_gpus: bool = False,
    ) -> Iterator[Result]:
        if len(items) <= self._serial_up_to:
            return SerialExecutor().map(work, items, description)

        from workflows.cluster.ray_data import map_in_ray
        from workflows.cluster.session import ray_session

        self.enter_context(ray_session(self._min_cpus))
        return map_in_ray(work, items, description, stateful=stateful, use_gpus=use_gpus)


@contextmanager
def parallel_reading(options: ReadOptions, min_cpus: int = 1) -> Iterator[ReadContext]:
    """Gives a context that reads large inputs with Ray."""
    with RayExecutor(_CHUNKS_READ_WITHOUT_RAY, min_cpus) as executor:
        yield ReadContext(options, executor)
