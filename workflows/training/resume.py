"""Finds the run that `--resume` should continue, and refuses one that was trained on anything else."""

import threading
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from serve.registry.runs import RunRecord
from workflows.errors import InputError
from workflows.storage import Location

_HEARTBEAT = "heartbeat"
_HEARTBEAT_S = 3
# These change how a run is carried out, but not what it learns.
_FREE_TO_CHANGE = ("cluster.", "train.accumulate", "train.checkpoint_steps", "preset")


def run_to_resume(unfinished: list[RunRecord], params: Mapping[str, str], runs_folder: Location) -> RunRecord | None:
    """Returns the newest unfinished run that has these params, or None if no run is unfinished.

    Raises InputError if that run is still being trained, or if every unfinished run has other params.
    """
    for run in unfinished:
        if not _differences(run.params, params):
            if run.running and _still_beats(runs_folder / run.id):
                raise InputError(f"The run {run.id} is still being trained. Stop that first, or leave out --resume.")
            return run
    if unfinished:
        changes = _differences(unfinished[0].params, params)
        named = [change for change in changes if not change.startswith("prepared ")] or changes
        raise InputError(
            f"The unfinished run {unfinished[0].id} cannot be resumed: {'; '.join(named)}. "
            "Give the same data and settings, or leave out --resume to start afresh."
        )
    return None


def _differences(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    # A setting that the old run does not know came with a later release, whose default keeps the old behaviour.
    keys = [key for key in old if not key.startswith(_FREE_TO_CHANGE)]
    return [f"{key} was {old[key]} and is now {new.get(key)}" for key in keys if old[key] != new.get(key)]


@contextmanager
def heartbeat(run_folder: Location) -> Iterator[None]:
    """Keeps rewriting a file while the block runs, which shows that the run's driver is alive.

    MLflow cannot tell, since it shows a killed driver's run as running for ever.
    """
    stop = threading.Event()

    def beat() -> None:
        while not stop.is_set():
            with suppress(OSError):
                (run_folder / _HEARTBEAT).write(uuid.uuid4().bytes)
            stop.wait(_HEARTBEAT_S)

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(_HEARTBEAT_S)


def _still_beats(run_folder: Location) -> bool:
    file = run_folder / _HEARTBEAT
    if not file.is_file():
        return False
    before = file.read()
    time.sleep(2 * _HEARTBEAT_S)
    return file.read() != before
