"""Runs trials with Ray Tune, stops poor ones early, and records each as a run of its own."""

import logging
import os
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import BasicVariantGenerator

from modeling.devices import best_device
from modeling.errors import TrainingError
from modeling.training.checkpoint import save_checkpoint
from modeling.training.distributed import DistributedContext
from modeling.training.trainer import Trainer
from serve.registry.runs import Run
from workflows.cluster.hardware import Hardware
from workflows.cluster.preflight import last_line
from workflows.cluster.waiting import wait_for_room
from workflows.errors import InputError
from workflows.stages.config import Override
from workflows.terminal import note, warn
from workflows.training.checkpoints import checkpoint_name, saved_checkpoints
from workflows.training.job import Job
from workflows.training.progress import log_epoch
from workflows.training.search_space import Draft


@dataclass
class Trial:
    """The settings that one trial tried, and how well they did."""

    run_id: str
    settings: dict[str, Any]
    epochs: int = 0
    merit: float | None = None  # This is its best epoch's AUC, BLEU or negated loss.
    error: str | None = None


@dataclass(frozen=True)
class TrialJobs:
    """Makes each trial's job. Trials share the prepared data, and their configs are finalised as `train`'s is."""

    base: Job
    draft: Draft

    def job(self, trial: str, settings: dict[str, Any]) -> Job:
        draft = self.draft([Override(key, value, "search") for key, value in settings.items()])
        config = self.base.spec.finalise(draft, self.base.prepared)
        return replace(self.base, config=config, run_folder=self.base.run_folder / trial)


# Such a function starts a trial's run, from the trial's number and its settings.
StartRun = Callable[[int, dict[str, Any]], Run]


def run_trials(
    jobs: TrialJobs, space: dict[str, Any], count: int, hardware: Hardware, start_run: StartRun
) -> dict[str, Trial]:
    """Tries `count` settings, one for each worker at a time, and returns the trials by their names."""
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    os.environ.update(TUNE_DISABLE_SIGINT_HANDLER="1", TUNE_DISABLE_AUTO_CALLBACK_LOGGERS="1", RAY_AIR_NEW_OUTPUT="0")
    note(f"Trying {count} settings, {hardware.workers} at a time.")
    wait_for_room(hardware.cpus_per_worker, hardware.gpus, jobs.base.config.cluster.wait_minutes)
    with ExitStack() as children:
        recorder = _Recorder(start_run, children)
        tune.Tuner(
            tune.with_resources(partial(_train_trial, jobs, hardware), hardware.resources),
            param_space=space,
            tune_config=tune.TuneConfig(
                metric="merit",
                mode="max",
                num_samples=count,
                max_concurrent_trials=hardware.workers,
                search_alg=BasicVariantGenerator(random_state=jobs.base.config.train.seed),
                scheduler=ASHAScheduler(max_t=10**6, grace_period=1, reduction_factor=2),
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name="tune",
                storage_path=jobs.base.run_folder.path,
                storage_filesystem=jobs.base.run_folder.filesystem,
                callbacks=[recorder],
                verbose=0,
            ),
        ).fit()
    return recorder.trials


def _train_trial(jobs: TrialJobs, hardware: Hardware, settings: dict[str, Any]) -> None:
    """Trains a trial on one worker, since trials side by side use a cluster better than DDP within each would."""
    torch.set_num_threads(hardware.cpus_per_worker)
    try:
        job = jobs.job(tune.get_context().get_trial_id(), settings)
        trainer = job.new_trainer(DistributedContext(best_device(hardware.gpus)))
        trainer.run(lambda _: None, partial(_end_epoch, job, trainer))
    except (InputError, TrainingError) as error:
        tune.report({"merit": float("-inf"), "error": str(error)})


def _end_epoch(job: Job, trainer: Trainer) -> None:
    """Saves a checkpoint and reports to Tune, if an epoch has just ended."""
    progress = trainer.progress
    if progress.step_in_epoch:
        return

    # Tune may end the trial at the report below, so each epoch is saved as if it were the last.
    older = saved_checkpoints(job.run_folder)
    with tempfile.TemporaryDirectory() as scratch:
        save_checkpoint(trainer, Path(scratch), replace(progress, finished=True))
        (job.run_folder / "trial" / checkpoint_name(progress)).upload(Path(scratch))
    for checkpoint in older:
        checkpoint.remove()
    tune.report({"merit": progress.best_selection_metric(trainer.task.selection_metric), "scores": progress.curve[-1]})


class _Recorder(tune.Callback):
    """Runs in the driver, and logs each trial as a child run."""

    def __init__(self, start_run: StartRun, children: ExitStack) -> None:
        self._start_run = start_run
        self._children = children
        self._runs: dict[str, Run] = {}
        self.trials: dict[str, Trial] = {}

    def __reduce__(self) -> tuple[type, tuple]:
        return tune.Callback, ()  # Tune saves its callbacks, and an MLflow client cannot be saved.

    def on_trial_start(self, iteration: int, trials: list, trial: Any, **_: Any) -> None:
        settings = dict(trial.config)
        run = self._start_run(len(self.trials) + 1, settings)
        self._runs[trial.trial_id] = self._children.enter_context(run)
        self.trials[trial.trial_id] = Trial(run.id, settings)

    def on_trial_result(self, iteration: int, trials: list, trial: Any, result: dict, **_: Any) -> None:
        record = self.trials[trial.trial_id]
        if "error" in result:
            record.error = result["error"]
            warn(f"The trial with {describe_values(record.settings)} failed: {record.error}")
        else:
            record.epochs += 1
            record.merit = result["merit"]
            log_epoch(self._runs[trial.trial_id], record.epochs, result["scores"])
            note(f"{describe_values(record.settings)}, epoch {record.epochs}: {describe_values(result['scores'])}")

    def on_trial_complete(self, iteration: int, trials: list, trial: Any, **_: Any) -> None:
        self._runs[trial.trial_id].end("FAILED" if self.trials[trial.trial_id].error else "FINISHED")

    def on_trial_error(self, iteration: int, trials: list, trial: Any, **_: Any) -> None:
        self.trials[trial.trial_id].error = last_line(trial.get_error() or RuntimeError("its worker was lost"))
        self.on_trial_complete(iteration, trials, trial)


def describe_values(values: dict[str, Any]) -> str:
    return ", ".join(
        f"{name} {value:.4g}" if isinstance(value, float) else f"{name} {value}" for name, value in values.items()
    )
