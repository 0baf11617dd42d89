"""Turns a finished run's checkpoint into a scored, registered version."""

import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import ray

from modeling.bundle import Bundle
from modeling.training.trainer import Progress
from serve.predictors import load_predictor
from serve.products.facts import KnowledgeUse
from serve.registry.runs import REPORT, Run
from serve.schemas import ModelId
from workflows import environment
from workflows.cluster.hardware import Hardware
from workflows.cluster.waiting import wait_for_room
from workflows.commands.setup import Setup
from workflows.errors import EXPECTED, RunError
from workflows.stages.bundling import make_bundle
from workflows.stages.config import flatten
from workflows.stages.inputs import Inputs, Resources
from workflows.stages.report.page import RunSummary, render
from workflows.stages.scores import Evaluation
from workflows.terminal import note, warn
from workflows.training.checkpoints import fetch_newest
from workflows.training.job import Job
from workflows.training.progress import log_epoch


@dataclass(frozen=True)
class Trained:
    """The outcome of `train` or `tune`: the registered version, its scores and the path of its report."""

    name: str
    version: int
    aliases: list[str]
    run_id: str
    metrics: dict[str, float]
    baselines: dict[str, dict[str, float]]
    feed: dict[str, Any] | None
    test_metrics: dict[str, float] | None
    epochs: int
    best_epoch: int
    last_loss: float | None
    resumed_from_step: int
    warnings: list[str]
    report: str


def register(setup: Setup, job: Job, run: Run, resumed_from_step: int = 0) -> Trained:
    """Bundles a finished job's best weights, scores them, registers them and writes the report."""
    scoring = _Scoring(job, setup.preset, setup.inputs, setup.resources)
    with tempfile.TemporaryDirectory(dir=environment.home(), prefix="bundle-") as scratch:
        bundle, progress = scoring.bundle(Path(scratch))
        note(f"Scoring the weights of epoch {progress.best_epoch}." if setup.trains else "Scoring the writer.")
        # A cluster's head node has no GPU, and decoding there could take longer than an epoch did.
        on_cluster = environment.ray_address() is not None
        evaluations = _score_on_a_worker(scoring, bundle, setup.hardware) if on_cluster else scoring.score(bundle)

        logged = run.history("train/epoch_loss")
        for epoch, metrics in enumerate(progress.curve, 1):
            if epoch not in logged:  # MLflow or the driver was down when this epoch ended.
                log_epoch(run, epoch, metrics)
        for prefix, evaluation in evaluations.items():
            _record(run, prefix, evaluation)
        run.log_json("config.json", asdict(job.config))
        version = setup.registry.register(setup.request.name, run, job.spec.record_scores(bundle, evaluations["final"]))

    warnings = setup.warnings + evaluations["final"].warnings
    summary = RunSummary(
        model=version.label,
        kind=version.kind,
        main_metric=job.spec.main_metric,
        row_name=job.spec.row_name,
        preset=setup.preset,
        run_id=run.id,
        # A search changes some of the settings that the run began with.
        settings=setup.params | {key: str(value) for key, value in flatten(job.config).items()},
        curve=progress.curve,
        losses=run.history("train/loss"),
        kept_epoch=progress.best_epoch,
        evaluations=evaluations,
        warnings=warnings,
    )
    return Trained(
        name=version.name,
        version=version.version,
        aliases=version.aliases,
        run_id=run.id,
        metrics=evaluations["final"].metrics,
        baselines=evaluations["final"].baselines,
        feed=evaluations["final"].feed,
        test_metrics=evaluations["test"].metrics if setup.inputs.test else None,
        epochs=progress.epochs,
        best_epoch=progress.best_epoch,
        last_loss=progress.last_loss if setup.trains else None,
        resumed_from_step=resumed_from_step,
        warnings=warnings,
        report=str(publish_report(summary, run)),
    )


def publish_report(summary: RunSummary, run: Run) -> Path:
    """Logs the report with the run, writes it under COPYDESK_HOME, and returns its path."""
    page = render(summary)
    path = environment.report_file(summary.model)
    run.log_text(REPORT, page)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page, encoding="utf-8")
    return path


@dataclass(frozen=True)
class _Scoring:
    """Bundles and scores a finished job. It can travel to a Ray worker."""

    job: Job
    preset: str
    inputs: Inputs
    resources: Resources

    def bundle(self, scratch: Path) -> tuple[Bundle, Progress]:
        job = self.job
        checkpoint = scratch / "checkpoint" if job.spec.presets[self.preset].trains else None
        progress = fetch_newest(job.run_folder, checkpoint) if checkpoint else Progress(finished=True)
        if progress is None or not progress.finished:
            raise RunError(f"The last checkpoint in {job.run_folder} is not whole. Check its free space.")
        bundle = make_bundle(
            spec=job.spec,
            folder=scratch / "bundle",
            checkpoint=checkpoint,
            preset=self.preset,
            config=job.config,
            prepared=job.prepared,
            inputs=self.inputs,
            resources=self.resources,
        )
        return bundle, progress

    def score(self, bundle: Bundle) -> dict[str, Evaluation]:
        # The bundle's own record of a knowledge server has no credentials, but the run's has.
        knowledge = KnowledgeUse(self.inputs.knowledge, required=True)
        identity = ModelId(name=bundle.kind, version=None)
        predictor = load_predictor(bundle.folder, identity, knowledge, use_gpu=self.resources.has_gpus)
        evaluations = {"final": self.job.spec.evaluate_validation(predictor, self.job.prepared)}
        if self.inputs.test:
            evaluations["test"] = self.job.spec.evaluate(predictor, self.inputs.test)
        return evaluations


def _score_on_a_worker(scoring: _Scoring, bundle: Bundle, hardware: Hardware) -> dict[str, Evaluation]:
    shared = scoring.job.run_folder / "bundle"
    shared.remove()  # A run that was resumed may have left one.
    shared.upload(bundle.folder)

    def attempt() -> dict[str, Evaluation] | Exception:
        try:
            with tempfile.TemporaryDirectory() as scratch:
                shared.download(Path(scratch))
                return scoring.score(Bundle.open(Path(scratch)))
        except EXPECTED as error:  # It is returned, so that the user sees one message and none of Ray's tracebacks.
            return error

    wait_for_room(hardware.cpus_per_worker, hardware.gpus, scoring.job.config.cluster.wait_minutes)
    task = ray.remote(attempt).options(num_cpus=hardware.cpus_per_worker, num_gpus=int(hardware.gpus))
    result = ray.get(task.remote())
    if isinstance(result, Exception):
        raise result
    return result


def _record(run: Run, prefix: str, evaluation: Evaluation) -> None:
    run.log_metrics(prefix, evaluation.metrics)
    for name, metrics in evaluation.baselines.items():
        run.log_metrics(f"{prefix}_baseline/{name}", metrics)
    if evaluation.feed:
        run.log_metrics(f"{prefix}_feed", evaluation.feed["metrics"])
        for name, metrics in evaluation.feed["baselines"].items():
            run.log_metrics(f"{prefix}_feed_baseline/{name}", metrics)
    run.log_json(f"{prefix}_evaluation.json", asdict(evaluation))
    for warning in evaluation.warnings:
        warn(warning)
