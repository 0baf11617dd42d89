"""Names and finds a run's checkpoints in storage, where they lie as `LAUNCH/step-…`."""

import shutil
from pathlib import Path

from modeling.errors import DamagedError
from modeling.training.checkpoint import read_progress
from modeling.training.trainer import Progress
from workflows.storage import Location
from workflows.terminal import warn

CHECKPOINTS_KEPT = 2  # Each launch keeps this many.


def checkpoint_name(progress: Progress) -> str:
    """Returns a name that sorts by age.

    It includes the epoch, since a step that ends an epoch is saved both before and after validation.
    """
    return f"step-{progress.step:09}-epoch-{progress.epochs:04}"


def saved_checkpoints(run_folder: Location) -> list[Location]:
    """Lists the checkpoints of all of a run's launches, newest first."""
    launches = [launch for launch in run_folder.children() if launch.is_folder()]
    saved = [each for launch in launches for each in launch.children() if each.name.startswith("step-")]
    return sorted(saved, key=lambda each: each.name, reverse=True)


def fetch_newest(run_folder: Location, target: Path) -> Progress | None:
    """Downloads the newest checkpoint that is whole, and returns its progress, or None if there is none.

    A crash or a full disk may have cut the last one short.
    """
    for checkpoint in saved_checkpoints(run_folder):
        checkpoint.download(target)
        try:
            return read_progress(target)
        except DamagedError:
            warn(f"The checkpoint {checkpoint} is incomplete, so an earlier one is used.")
            shutil.rmtree(target)
    return None
