"""Everything that `train` and `tune` do before any training: check, join Ray, prepare."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from modeling import hub
from modeling.bundle import Kind
from modeling.errors import PretrainedError
from serve.registry.client import Registry
from serve.registry.references import NAME
from workflows import environment
from workflows.cluster.hardware import Hardware, choose_hardware
from workflows.cluster.preflight import check_local_state, check_nodes, shared_storage
from workflows.cluster.session import ray_session
from workflows.errors import InputError
from workflows.files.context import ReadContext
from workflows.news.encoder import encoder_for
from workflows.stages.config import NrmsRun, RunConfig, flatten, resolve
from workflows.stages.findings import enforce, messages
from workflows.stages.inputs import Inputs, TrainRequest
from workflows.stages.prepared import Prepared
from workflows.stages.presets import CPU_STEPS, enough_data, pick_preset
from workflows.storage import Location
from workflows.terminal import note, warn


@dataclass(frozen=True)
class Setup:
    request: TrainRequest
    registry: Registry
    inputs: Inputs
    hardware: Hardware
    preset: str
    config: RunConfig
    prepared: Prepared
    runs_folder: Location
    warnings: list[str]

    @property
    def params(self) -> dict[str, str]:
        """What MLflow records of the run, and what a resumed run must match."""
        params = {
            "kind": self.request.kind,
            "preset": self.preset,
            "init": self.inputs.parent and self.inputs.parent.reference,
            **flatten(self.config),
            **{f"fingerprint.{name}": value for name, value in self.prepared.summary.fingerprints.items()},
            "prepared": self.prepared.key,
        }
        return {key: str(value) for key, value in params.items()}


@contextmanager
def set_up(request: TrainRequest) -> Iterator[Setup]:
    registry = environment.models().registry()
    _check_name(registry, request.name, request.kind)
    cluster = resolve(
        request.kind, "tiny", [each for each in request.overrides if each.key.startswith("cluster.")]
    ).cluster
    with ExitStack() as stack:
        inputs = Inputs.open(request, stack.enter_context(ReadContext(request.read, min_cpus=cluster.workers or 1)))
        storage_requirement = stack.enter_context(shared_storage())
        stack.enter_context(ray_session(min_cpus=cluster.workers or 1))
        hardware = choose_hardware(cluster)
        enforce(check_nodes([storage_requirement, *inputs.requirements]) + check_local_state(hardware.autoscales))
        preset = (
            request.preset or (inputs.parent and inputs.parent.preset) or picked_preset(request, inputs, hardware.gpus)
        )
        storage = environment.storage()
        config = _within_reach(request.configure(preset, inputs.parent), request, hardware.gpus)
        config, prepared = inputs.prepare(storage, config, hardware.gpus)
        enforce(size := [] if inputs.parent else [enough_data(request.kind, preset, inputs.train.rows.lines)])
        warnings = prepared.summary.warnings + messages(size, "warn")
        yield Setup(request, registry, inputs, hardware, preset, config, prepared, storage / "runs", warnings)


def _within_reach(config: RunConfig, request: TrainRequest, has_gpus: bool) -> RunConfig:
    asked = {each.key for each in request.overrides} & {"train.epochs", "train.max_steps"}
    if isinstance(config, NrmsRun) or not config.model.backbone or has_gpus or asked:
        return config
    note(f"Without a GPU, training stops after {CPU_STEPS} steps. Give --epochs to train for longer.")
    return replace(config, train=replace(config.train, max_steps=CPU_STEPS))


def picked_preset(request: TrainRequest, inputs: Inputs, has_gpus: bool) -> str:
    rows = inputs.train.rows.lines
    preset = pick_preset(request.kind, rows, has_gpus, request.kind == "nrms" and not _has_encoder(request, inputs))
    note(f"Picked the preset {preset} for {rows:,} rows {'on GPUs' if has_gpus else 'without a GPU'}.")
    return preset


def _has_encoder(request: TrainRequest, inputs: Inputs) -> bool:
    """An encoder that was asked for must load. One that nobody asked for may be out of reach."""
    config = request.configure("pretrained", None)
    assert isinstance(config, NrmsRun)
    if config.model.encoder != "auto" or config.data.word_vectors:
        return config.model.encoder not in (None, "auto")
    try:
        hub.locate(encoder_for(inputs.train.articles["title"].to_list()))
    except PretrainedError as error:
        warn(f"{error} Training from scratch instead, which needs far more clicks.")
        return False
    return True


def _check_name(registry: Registry, name: str, kind: Kind) -> None:
    if not re.fullmatch(NAME, name):
        raise InputError(f"--name {name!r} will not do. Use up to 100 letters, digits, dots, dashes and underscores.")
    if other := next((version.kind for version in registry.versions(name) if version.kind != kind), None):
        raise InputError(f"{name} is the name of a {other} model. Give another --name.")
