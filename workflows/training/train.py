"""`copydesk train`: prepare, train, evaluate, register."""

import re
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

from knowledge.store import Store
from modeling.bundle import Bundle, Kind
from modeling.loop import Progress
from serve.models import NAME
from serve.predictors import load_predictor
from serve.registry import Registry, Run
from serve.schemas import ModelId
from workflows import environment
from workflows.config import KobeRun, flatten, resolve
from workflows.console import note, warn
from workflows.errors import InputError, RunError
from workflows.evaluation import Report, evaluate, evaluate_tables
from workflows.presets import pick_preset
from workflows.ray_session import ray_session
from workflows.training.bundling import make_bundle
from workflows.training.checkpoints import fetch_newest
from workflows.training.inputs import Inputs, TrainRequest
from workflows.training.launcher import choose_hardware, launch
from workflows.training.watcher import watch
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


def train(request: TrainRequest) -> Trained:
    kind = request.kind
    provisional = resolve(kind, request.preset or "tiny", request.overrides)
    cluster, inputs = provisional.cluster, Inputs.open(request, provisional)
    registry = environment.models().registry()
    _check_name(registry, request.name, kind)
    storage = environment.storage()
    with ray_session(min_cpus=cluster.workers or 1):
        hardware = choose_hardware(cluster)
        preset = request.preset or pick_preset(kind, inputs.train.rows.lines, hardware.gpus)
        if not request.preset:
            where = "on GPUs" if hardware.gpus else "without a GPU"
            note(f"Picked the preset {preset} for {inputs.train.rows.lines:,} rows {where}.")
        config, prepared = inputs.prepare(storage, resolve(kind, preset, request.overrides))
        params = {"kind": kind, "preset": preset, **flatten(config)}
        fingerprints = {f"fingerprint.{name}": value for name, value in prepared.summary.fingerprints.items()}
        with (
            registry.start_run(request.name, params | fingerprints, tags={}) as run,
            tempfile.TemporaryDirectory(dir=environment.home(), prefix="bundle-") as scratch,
        ):
            job = Job(config, prepared, storage / "runs" / run.id)
            mode = f" in {config.model.mode} mode" if isinstance(config, KobeRun) else ""
            note(f"Training {kind}{mode} on {sum(prepared.train.sizes):,} rows with {hardware}.")
            watch(launch(job, hardware), run, config.train.batch_size)
            bundle, progress = _bundle(job, inputs.store, Path(scratch))
            note(f"Scoring the weights of epoch {progress.best_epoch}.")
            predictor = load_predictor(bundle.folder, ModelId(name=request.name, version=None), inputs.knowledge)
            report = _record(run, "final", evaluate_tables(predictor, prepared.valid_as_read(), "the validation data"))
            tested = _record(run, "test", evaluate(predictor, inputs.test)) if inputs.test else None
            run.log_json("config.json", asdict(config))
            version = registry.register(request.name, run, bundle)
            job.run_folder.remove()
    return Trained(
        name=version.name,
        version=version.version,
        aliases=version.aliases,
        run_id=run.id,
        metrics=report.metrics,
        baselines=report.baselines,
        test_metrics=tested.metrics if tested else None,
        epochs=progress.epochs,
        best_epoch=progress.best_epoch,
        last_loss=progress.last_loss,
        resumed_from_step=0,
        warnings=prepared.summary.warnings + report.warnings,
    )


def _check_name(registry: Registry, name: str, kind: Kind) -> None:
    if not re.fullmatch(NAME, name):
        raise InputError(f"--name {name!r} will not do. Use up to 100 letters, digits, dots, dashes and underscores.")
    if other := next((version.kind for version in registry.versions(name) if version.kind != kind), None):
        raise InputError(f"{name} is the name of a {other} model. Give another --name.")


def _bundle(job: Job, store: Store | None, scratch: Path) -> tuple[Bundle, Progress]:
    progress = fetch_newest(job.run_folder, scratch / "checkpoint")
    if progress is None:
        raise RunError(f"Training left no whole checkpoint in {job.run_folder}. Check its free space, and train again.")
    return make_bundle(scratch / "bundle", scratch / "checkpoint", job.config, job.prepared, store), progress


def _record(run: Run, prefix: str, report: Report) -> Report:
    run.log_metrics(prefix, report.metrics)
    for name, metrics in report.baselines.items():
        run.log_metrics(f"{prefix}_baseline/{name}", metrics)
    run.log_json(f"{prefix}_report.json", asdict(report))
    for warning in report.warnings:
        warn(warning)
    return report
