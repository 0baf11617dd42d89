"""`copydesk tune`: searches with Ray Tune, stops poor trials early, and registers the best."""

import logging
import os
import tempfile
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
from modeling.training.sampler import BatchSampler
from modeling.training.trainer import Trainer
from serve.registry.runs import Run
from workflows.cluster.preflight import last_line
from workflows.commands.register import Trained, release
from workflows.commands.setup import Setup, set_up
from workflows.errors import InputError, RunError
from workflows.products.prepare import settle_products
from workflows.stages.config import SEARCH, KobeRun, Override, RunConfig
from workflows.stages.inputs import TrainRequest
from workflows.terminal import note, warn
from workflows.training.checkpoints import checkpoint_name, saved_checkpoints
from workflows.training.progress import log_epoch
from workflows.training.search_space import SETTLED, Configure, search_space
from workflows.training.tasks import build_task
from workflows.training.worker import Job


@dataclass
class Trial:
    run_id: str
    settings: dict[str, Any]
    epochs: int = 0
    merit: float | None = None  # of its best epoch: AUC, BLEU, or the loss negated
    error: str | None = None


def tune_and_register(request: TrainRequest, count: int) -> tuple[Trained, list[Trial]]:
    ranges = [each for each in request.overrides if each.key.startswith(SEARCH)]
    request = replace(request, overrides=[each for each in request.overrides if each not in ranges])
    search_space(ranges, partial(request.configure, request.preset, None))  # before Ray starts
    with set_up(request) as setup:
        configure = partial(request.configure, setup.preset, setup.inputs.parent)
        space = search_space(ranges, configure)
        params = {key: value for key, value in setup.params.items() if key not in space}
        params |= {each.key: str(each.value) for each in ranges}
        with setup.registry.runs.start(request.name, params, resumable=False) as run:
            plan = _Plan(Job(setup.config, setup.prepared, setup.runs_folder / run.id), configure)
            try:
                trials = _search(setup, plan, space, count, run)
                scored = {name: trial for name, trial in trials.items() if trial.merit is not None}
                if not scored:
                    errors = {trial.error for trial in trials.values()}
                    raise RunError(f"Every trial failed. One said: {errors.pop()}")
                name, best = max(scored.items(), key=lambda each: each[1].merit or 0.0)
                note(f"The best trial has {_listed(best.settings)}.")
                run.log_params({key: str(value) for key, value in best.settings.items()})
                return release(setup, plan.job(name, best.settings), run), list(trials.values())
            finally:
                plan.base.run_folder.remove()


@dataclass(frozen=True)
class _Plan:
    base: Job
    configure: Configure

    def job(self, trial: str, settings: dict[str, Any]) -> Job:
        config: RunConfig = self.configure([Override(key, value, "search") for key, value in settings.items()])
        if isinstance(config, KobeRun):
            config = settle_products(config, self.base.prepared)
        settled = {name: value for name, value in vars(self.base.config.model).items() if name in SETTLED}
        config = replace(config, model=replace(config.model, **settled))  # type: ignore[arg-type]
        return Job(config, self.base.prepared, self.base.run_folder / trial)


def _search(setup: Setup, plan: _Plan, space: dict[str, Any], count: int, run: Run) -> dict[str, Trial]:
    hardware = setup.hardware
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    os.environ.update(TUNE_DISABLE_SIGINT_HANDLER="1", TUNE_DISABLE_AUTO_CALLBACK_LOGGERS="1", RAY_AIR_NEW_OUTPUT="0")
    note(f"Trying {count} settings, {hardware.workers} at a time.")
    with ExitStack() as children:
        recorder = _Recorder(setup, run, children)
        tune.Tuner(
            tune.with_resources(partial(_train_trial, plan, hardware.cpus_per_worker), hardware.resources),
            param_space=space,
            tune_config=tune.TuneConfig(
                metric="merit",
                mode="max",
                num_samples=count,
                max_concurrent_trials=hardware.workers,
                search_alg=BasicVariantGenerator(random_state=setup.config.train.seed),
                scheduler=ASHAScheduler(max_t=10**6, grace_period=1, reduction_factor=2),
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name="tune",
                storage_path=plan.base.run_folder.path,
                storage_filesystem=plan.base.run_folder.filesystem,
                callbacks=[recorder],
                verbose=0,
            ),
        ).fit()
    return recorder.trials


def _train_trial(plan: _Plan, threads: int, settings: dict[str, Any]) -> None:
    """One worker for each trial: trials side by side use a cluster better than DDP within each would."""
    torch.set_num_threads(threads)
    try:
        job = plan.job(tune.get_context().get_trial_id(), settings)
        distributed = DistributedContext(best_device())
        sampler = BatchSampler(job.prepared.train, job.config.train.batch_size, job.config.train.seed)
        trainer = Trainer(build_task(job.config, job.prepared), sampler, job.config.train, distributed)
        trainer.run(lambda _: None, partial(_end_epoch, job, trainer))
    except (InputError, TrainingError) as error:
        tune.report({"merit": float("-inf"), "error": str(error)})


def _end_epoch(job: Job, trainer: Trainer) -> None:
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

    def __init__(self, setup: Setup, parent: Run, children: ExitStack) -> None:
        self._setup, self._parent, self._children = setup, parent, children
        self._runs: dict[str, Run] = {}
        self.trials: dict[str, Trial] = {}

    def __reduce__(self) -> tuple[type, tuple]:
        return tune.Callback, ()  # Tune saves its callbacks, and an MLflow client cannot be saved

    def on_trial_start(self, iteration: int, trials: list, trial: Any, **_: Any) -> None:
        settings = dict(trial.config)
        params = self._setup.params | {key: str(value) for key, value in settings.items()}
        name = f"{self._setup.request.name}-trial-{len(self.trials) + 1}"
        run = self._setup.registry.runs.start(name, params, resumable=False, parent=self._parent)
        self._runs[trial.trial_id] = self._children.enter_context(run)
        self.trials[trial.trial_id] = Trial(run.id, settings)

    def on_trial_result(self, iteration: int, trials: list, trial: Any, result: dict, **_: Any) -> None:
        record = self.trials[trial.trial_id]
        if "error" in result:
            record.error = result["error"]
            warn(f"The trial with {_listed(record.settings)} failed: {record.error}")
        else:
            record.epochs, record.merit = record.epochs + 1, result["merit"]
            log_epoch(self._runs[trial.trial_id], record.epochs, result["scores"])
            note(f"{_listed(record.settings)}, epoch {record.epochs}: {_listed(result['scores'])}")

    def on_trial_complete(self, iteration: int, trials: list, trial: Any, **_: Any) -> None:
        self._runs[trial.trial_id].end("FAILED" if self.trials[trial.trial_id].error else "FINISHED")

    def on_trial_error(self, iteration: int, trials: list, trial: Any, **_: Any) -> None:
        self.trials[trial.trial_id].error = last_line(trial.get_error() or RuntimeError("its worker was lost"))
        self.on_trial_complete(iteration, trials, trial)


def _listed(values: dict[str, Any]) -> str:
    return ", ".join(
        f"{name} {value:.4g}" if isinstance(value, float) else f"{name} {value}" for name, value in values.items()
    )
