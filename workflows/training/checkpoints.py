"""A run's checkpoints in storage: `LAUNCH/step-…`, where Ray Train puts them."""

import shutil
from pathlib import Path

from modeling.errors import DamagedError
from modeling.training.checkpoint import read_progress
from modeling.training.trainer import Progress
from workflows.storage import Location
from workflows.terminal import warn


def checkpoint_name(progress: Progress) -> str:
    """Names sort by age. A step that ends an epoch is saved before and after validation."""
    return f"step-{progress.step:09}-epoch-{progress.epochs:04}"


def saved_checkpoints(run_folder: Location) -> list[Location]:
    """Newest first."""
    launches = [launch for launch in run_folder.children() if launch.is_folder()]
    saved = [each for launch in launches for each in launch.children() if each.name.startswith("step-")]
    return sorted(saved, key=lambda each: each.name, reverse=True)


def fetch_newest(run_folder: Location, target: Path) -> Progress | None:
    """Download the newest checkpoint that is whole. A crash or a full disk may have cut the last one short."""
    for checkpoint in saved_checkpoints(run_folder):
        checkpoint.download(target)
        try:
            return read_progress(target)
        except DamagedError:
            warn(f"The checkpoint {checkpoint} is incomplete, so an earlier one is used.")
            shutil.rmtree(target)
    return None
