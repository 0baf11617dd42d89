"""The steps that `train` and `tune` take before any training: checking, joining Ray and preparing the data."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from modeling.bundle import Kind
from modeling.cpu.variables import prepare_running_process
from serve.registry.client import Registry
from serve.registry.references import NAME
from workflows import environment
from workflows.cluster.executor import RayExecutor, parallel_reading
from workflows.cluster.hardware import Hardware, choose_hardware, fit_to_batch, hardware_without_ray
from workflows.cluster.preflight import (
    NodeRequirement,
    check_job_folder,
    check_local_state,
    check_nodes,
    reachable_knowledge,
    readable_file,
    shared_storage,
)
from workflows.cluster.session import ray_session, stop_on_sigterm
from workflows.commands.request import TrainRequest
from workflows.errors import InputError
from workflows.stages.config import RunConfig, flatten, with_settings
from workflows.stages.findings import enforce, messages
from workflows.stages.inputs import Inputs, Resources
from workflows.stages.prepared import Prepared
from workflows.storage import Location
from workflows.terminal import note
from workflows.training.job import Job

_CHUNKS_PREPARED_BY_DRIVER = 2


@dataclass(frozen=True)
class Setup:
    """A request that is ready to train, with its hardware, its final config and its prepared data."""

    request: TrainRequest
    registry: Registry
    inputs: Inputs
    hardware: Hardware
    resources: Resources
    preset: str
    config: RunConfig
    prepared: Prepared
    warnings: list[str]

    @property
    def runs_folder(self) -> Location:
        return self.resources.storage / "runs"

    @property
    def trains(self) -> bool:
        return self.request.spec.presets[self.preset].trains

    def job(self, run_id: str) -> Job:
        return Job(self.request.spec, self.config, self.prepared, self.runs_folder / run_id)

    @property
    def params(self) -> dict[str, str]:
        """Returns the params that MLflow records of the run, and that a resumed run must match."""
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
    """Checks the request, joins Ray if need be, and prepares the data. A Ray session lasts until the block ends."""
    spec = request.spec
    enforce(check_job_folder())
    registry = environment.models().registry()
    check_name(registry, request.name, request.kind)
    cluster = spec.resolve("tiny", [each for each in request.overrides if each.key.startswith("cluster.")]).cluster
    min_cpus = cluster.workers or 1
    alone = None if request.searched else hardware_without_ray(cluster)
    stop_on_sigterm()

    with ExitStack() as stack:
        context = stack.enter_context(parallel_reading(request.read, min_cpus))
        is_open = not (request.preset or request.init or request.searched or request.more_data)
        if is_open and (untrained := spec.untrained_preset(request.data, request.overrides, context)):
            note(f"Picked the preset {untrained}, which needs no training.")
            request = replace(request, preset=untrained)
        inputs = request.open(context)
        storage = stack.enter_context(shared_storage())
        if alone:
            hardware = alone
            prepare_running_process()
        else:
            stack.enter_context(ray_session(min_cpus))
            hardware = choose_hardware(cluster)
            enforce(check_nodes([storage, *_requirements(inputs)]) + check_local_state(hardware.autoscales))

        # On a cluster the driver is a small head node, so it does none of the work itself.
        executor = RayExecutor(serial_up_to=0 if environment.ray_address() else _CHUNKS_PREPARED_BY_DRIVER)
        resources = Resources(environment.storage(), stack.enter_context(executor), hardware.gpus, bool(alone))
        preset = _preset(request, inputs, hardware.gpus)
        config, prepared = request.prepare(preset, inputs, resources)
        executor.close()  # A Ray that was started only for preparing would take time from training.
        if spec.presets[preset].trains and not request.searched:  # Each of a search's trials has one worker.
            hardware, batch_size = fit_to_batch(hardware, cluster, config.train.batch_size)
            config = with_settings(config, {"train.batch_size": batch_size})

        size = [] if inputs.parent else [spec.check_size(preset, prepared.summary.rows)]
        enforce(size)
        yield Setup(
            request=request,
            registry=registry,
            inputs=inputs,
            hardware=hardware,
            resources=resources,
            preset=preset,
            config=config,
            prepared=prepared,
            warnings=inputs.context.all_warnings() + prepared.summary.warnings + messages(size, "warn"),
        )


def _requirements(inputs: Inputs) -> list[NodeRequirement]:
    """Lists what Ray's workers will read."""
    first_chunks = [data.rows.chunks[0] for data in (*inputs.splits, inputs.test) if data and data.rows.chunks]
    requirements = [readable_file("the data", chunk.parts[0].file) for chunk in first_chunks]
    if inputs.knowledge:
        requirements.append(reachable_knowledge(inputs.knowledge))
    return requirements


def _preset(request: TrainRequest, inputs: Inputs, has_gpus: bool) -> str:
    """Returns the preset that was asked for, or else the parent's, or else one that suits the data."""
    if request.preset:
        return request.preset
    if inputs.parent:
        return inputs.parent.preset
    preset = request.spec.usable_preset(inputs.train, request.overrides, has_gpus)
    hardware = "on GPUs" if has_gpus else "without a GPU"
    note(f"Picked the preset {preset} for {inputs.train.rows.lines:,} rows {hardware}.")
    return preset


def check_name(registry: Registry, name: str, kind: Kind) -> None:
    if not re.fullmatch(NAME, name):
        raise InputError(f"--name {name!r} will not do. Use up to 100 letters, digits, dots, dashes and underscores.")
    if other := next((version.kind for version in registry.versions(name) if version.kind != kind), None):
        raise InputError(f"{name} is the name of a {other} model. Give another --name.")
