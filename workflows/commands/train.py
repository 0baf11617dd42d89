"""`copydesk train`: prepares the data, and trains, evaluates and registers a model."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

from knowledge.errors import StoreUnavailableError
from modeling.training.trainer import Progress
from serve.errors import RegistryError
from serve.registry.runs import Run, RunRecord
from workflows import environment
from workflows.commands.register import Trained, register
from workflows.commands.request import TrainRequest
from workflows.commands.setup import Setup, set_up
from workflows.errors import RunError
from workflows.stages.config import with_settings
from workflows.stages.prepared import FORMAT, find_prepared
from workflows.terminal import note, warn
from workflows.training.checkpoints import fetch_newest
from workflows.training.job import Job
from workflows.training.local import train_here
from workflows.training.progress import watch
from workflows.training.resume import heartbeat, run_to_resume

_HOW_TO_RESUME = "Its checkpoints are kept: run the same command with --resume to carry on."
_CHOICES = {"train.epochs": int, "train.learning_rate": float, "model.mode": str}


def train(request: TrainRequest, resume: bool = False) -> Trained:
    unfinished = environment.models().registry().runs.unfinished(request.name) if resume else []
    is_same_kind = bool(unfinished) and unfinished[0].params.get("kind") == request.kind
    if is_same_kind and not request.preset:
        request = replace(request, preset=unfinished[0].params["preset"])  # The default may since have changed.

    with set_up(request) as planned:
        setup = planned
        if not setup.trains:
            return _register_untrained(setup)
        if is_same_kind:
            setup = with_its_own_choices(with_its_own_data(setup, unfinished[0]), unfinished[0])
        run, progress = _open_run(setup, resume, unfinished)
        job = setup.job(run.id)
        try:
            with run, heartbeat(job.run_folder):
                if not progress.finished:
                    _fit(setup, job, run)
                trained = register(setup, job, run, resumed_from_step=progress.step)
        except (RunError, RegistryError, StoreUnavailableError, OSError) as error:
            raise RunError(f"{error}\nThe run is unfinished. {_HOW_TO_RESUME}") from error
        except KeyboardInterrupt:
            note(f"Stopping the run. {_HOW_TO_RESUME}")
            raise
        job.run_folder.remove()
    return trained


def _fit(setup: Setup, job: Job, run: Run) -> None:
    rows = sum(job.prepared.train.sizes)
    note(f"Training {job.spec.variant_name(job.config)} on {rows:,} rows with {setup.hardware}.")
    watch_run = partial(watch, run=run, batch_size=job.config.train.batch_size)
    if setup.resources.is_alone:
        train_here(job, setup.hardware, watch_run)
    else:
        from workflows.training.launcher import launch  # Ray Train takes seconds to import.

        launch(job, setup.hardware, watch_run)


def _register_untrained(setup: Setup) -> Trained:
    with setup.registry.runs.start(setup.request.name, setup.params, resumable=False) as run:
        job = setup.job(run.id)
        try:
            return register(setup, job, run)
        finally:
            job.run_folder.remove()


def with_its_own_data(setup: Setup, unfinished: RunRecord) -> Setup:
    """Lets a run that an earlier release began finish on the data, the split and the encoder that it began with."""
    request = setup.request
    earlier = find_prepared(setup.resources.storage, unfinished.params["prepared"])
    if not earlier or earlier.summary.format == FORMAT:
        return setup

    if earlier.summary.fingerprints != setup.prepared.summary.fingerprints:
        warn(
            f"The data does not read as it did when an earlier release began the run {unfinished.id}, which "
            "finishes on what it read then. Leave out --resume to train on what is read now."
        )
    decided = dict(setup.prepared.decided)
    if "model.encoder" in decided:
        decided["model.encoder"] = unfinished.params["model.encoder"]
    prepared = replace(earlier, decided=decided)
    config = request.spec.finalise(request.draft(setup.preset, setup.inputs.parent), prepared)
    return replace(setup, config=config, prepared=prepared)


def with_its_own_choices(setup: Setup, unfinished: RunRecord) -> Setup:
    """Lets an unfinished run keep the settings that were left to a release's own choice."""
    kept = {key: parse(unfinished.params[key]) for key, parse in _CHOICES.items() if key in setup.prepared.decided}
    return replace(setup, config=with_settings(setup.config, kept))


def _open_run(setup: Setup, resume: bool, unfinished: list[RunRecord]) -> tuple[Run, Progress]:
    """Reopens the run to resume, or starts a new one, and returns it with its progress so far."""
    runs = setup.registry.runs
    name = setup.request.name
    if resume:
        if found := run_to_resume(unfinished, setup.params, setup.runs_folder):
            with tempfile.TemporaryDirectory() as scratch:
                progress = fetch_newest(setup.runs_folder / found.id, Path(scratch) / "newest") or Progress()
            note(f"Resuming the run {found.id} from step {progress.step:,}.")
            return runs.reopen(found.id), progress
        note(f"No run of {name} is unfinished, so this is a new one.")
    return runs.start(name, setup.params), Progress()
