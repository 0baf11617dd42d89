"""From a finished run's checkpoint to a scored, registered version."""

import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import ray

from modeling.bundle import Bundle
from modeling.training.trainer import Progress
from serve.predictors import load_predictor
from serve.registry.runs import Run
from serve.schemas import ModelId
from workflows import environment
from workflows.commands.evaluate import evaluate, evaluate_tables
from workflows.commands.setup import Setup
from workflows.errors import EXPECTED, RunError
from workflows.stages.config import flatten
from workflows.stages.inputs import Inputs
from workflows.stages.report.page import RunSummary, render
from workflows.stages.scores import Evaluation
from workflows.terminal import note, warn
from workflows.training.bundling import make_bundle
from workflows.training.checkpoints import fetch_newest
from workflows.training.progress import log_epoch
from workflows.training.worker import Job


@dataclass(frozen=True)
class Trained:
    name: str
    version: int
    aliases: list[str]
    run_id: str
    metrics: dict[str, float]
    baselines: dict[str, dict[str, float]]
    test_metrics: dict[str, float] | None
    epochs: int
    best_epoch: int
    last_loss: float
    resumed_from_step: int
    warnings: list[str]
    report: str


def release(setup: Setup, job: Job, run: Run, resumed_from_step: int = 0) -> Trained:
    inputs, preset = setup.inputs, setup.preset
    with tempfile.TemporaryDirectory(dir=environment.home(), prefix="bundle-") as scratch:
        bundle, progress = _bundle(job, preset, inputs, Path(scratch))
        note(f"Scoring the weights of epoch {progress.best_epoch}.")
        if environment.ray_address() is None:
            evaluations = _score(bundle, job, inputs)
        else:  # a head node has no GPU, and decoding there could take longer than an epoch did
            evaluations = _on_a_worker(
                lambda folder: _score(_bundle(job, preset, inputs, folder)[0], job, inputs), setup
            )
        logged = run.history("train/epoch_loss")
        for epoch, metrics in enumerate(progress.curve, 1):
            if epoch not in logged:  # MLflow was away, or the driver was
                log_epoch(run, epoch, metrics)
        for prefix, evaluation in evaluations.items():
            _record(run, prefix, evaluation)
        run.log_json("config.json", asdict(job.config))
        version = setup.registry.register(setup.request.name, run, bundle)
    warnings = setup.warnings + evaluations["final"].warnings
    settings = setup.params | {key: str(value) for key, value in flatten(job.config).items()}  # a search changes some
    about = (f"{version.name}/{version.version}", version.kind, preset, run.id, settings)
    learning = (progress.curve, run.history("train/loss"), progress.best_epoch)
    report = _publish(RunSummary(*about, *learning, evaluations, warnings), run)
    return Trained(
        name=version.name,
        version=version.version,
        aliases=version.aliases,
        run_id=run.id,
        metrics=evaluations["final"].metrics,
        baselines=evaluations["final"].baselines,
        test_metrics=evaluations["test"].metrics if inputs.test else None,
        epochs=progress.epochs,
        best_epoch=progress.best_epoch,
        last_loss=progress.last_loss,
        resumed_from_step=resumed_from_step,
        warnings=warnings,
        report=str(report),
    )


def _publish(summary: RunSummary, run: Run) -> Path:
    page, path = render(summary), environment.home() / "reports" / f"{summary.model}.html"
    run.log_text("report.html", page)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page, encoding="utf-8")
    return path


def _bundle(job: Job, preset: str, inputs: Inputs, scratch: Path) -> tuple[Bundle, Progress]:
    progress = fetch_newest(job.run_folder, scratch / "checkpoint")
    if progress is None or not progress.finished:
        raise RunError(f"The last checkpoint in {job.run_folder} is not whole. Check its free space.")
    return make_bundle(
        scratch / "bundle", scratch / "checkpoint", preset, job.config, job.prepared, inputs.store
    ), progress


def _score(bundle: Bundle, job: Job, inputs: Inputs) -> dict[str, Evaluation]:
    predictor = load_predictor(bundle.folder, ModelId(name=bundle.kind, version=None), inputs.knowledge)
    evaluations = {"final": evaluate_tables(predictor, job.prepared.valid_as_read, "the validation data")}
    return evaluations | ({"test": evaluate(predictor, inputs.test)} if inputs.test else {})


def _on_a_worker(work: Callable[[Path], dict[str, Evaluation]], setup: Setup) -> dict[str, Evaluation]:
    def attempt() -> dict[str, Evaluation] | Exception:
        try:
            with tempfile.TemporaryDirectory() as scratch:
                return work(Path(scratch))
        except EXPECTED as error:
            return error

    task = ray.remote(attempt).options(num_cpus=setup.hardware.cpus_per_worker, num_gpus=int(setup.hardware.gpus))
    if isinstance(result := ray.get(task.remote()), Exception):
        raise result
    return result


def _record(run: Run, prefix: str, evaluation: Evaluation) -> None:
    run.log_metrics(prefix, evaluation.metrics)
    for name, metrics in evaluation.baselines.items():
        run.log_metrics(f"{prefix}_baseline/{name}", metrics)
    run.log_json(f"{prefix}_evaluation.json", asdict(evaluation))
    for warning in evaluation.warnings:
        warn(warning)
