"""A run's checkpoints in storage: `LAUNCH/step-…`, where Ray Train puts them."""

import shutil
from pathlib import Path

from modeling.checkpoint import read_progress
from modeling.errors import BundleError
from modeling.loop import Progress
from workflows.errors import InputError
from workflows.storage import Location


def checkpoint_name(progress: Progress) -> str:
    """Names sort by age. A step that ends an epoch is saved before and after validation."""
    return f"step-{progress.step:09}-epoch-{progress.epochs:04}"


def fetch_newest(run_folder: Location, target: Path) -> Progress | None:
    """Download the newest checkpoint that is whole. A crash or a full disk may have cut the last one short."""
    launches = [launch for launch in run_folder.children() if launch.is_folder()]
    saved = [each for launch in launches for each in launch.children() if each.name.startswith("step-")]
    for checkpoint in sorted(saved, key=lambda each: each.name, reverse=True):
        try:
            checkpoint.download(target)
            return read_progress(target)
        except (BundleError, InputError):
            shutil.rmtree(target, ignore_errors=True)
    return None
