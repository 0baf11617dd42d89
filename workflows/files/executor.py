"""Runs work on many chunks. A command that may need Ray passes in the executor of `workflows.cluster`."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol, TypeVar

from workflows.terminal import tracked

Item = TypeVar("Item")
Result = TypeVar("Result")


class Executor(Protocol):
    """A way to run one function over many items, in this process or on a cluster."""

    def map(
        self,
        work: Callable[[Item], Result],
        items: Sequence[Item],
        description: str,
        *,
        stateful: bool = False,
        use_gpus: bool = False,
    ) -> Iterator[Result]:
        """Applies `work` to each item, and yields the results in order. Stateful work keeps caches between items."""


class SerialExecutor:
    """Does the work in this process, one item at a time."""

    def map(
        self, work: Callable[[Item], Result], items: Sequence[Item], description: str, **_: bool
    ) -> Iterator[Result]:
        return map(work, tracked(items, description, len(items)))
