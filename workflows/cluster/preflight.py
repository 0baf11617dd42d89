"""Finds what would make a job hang or fail on a cluster, before it starts. `doctor` prints the same checks."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import ray

from knowledge.address import Address
from knowledge.connection import RetryPolicy
from knowledge.open import StoreLocation, check_store
from modeling.manifest import MANIFEST
from serve.cluster.nodes import ask_nodes, live_nodes
from workflows import environment
from workflows.errors import EXPECTED, RunError
from workflows.stages.findings import Finding
from workflows.stages.handle import ModelHandle
from workflows.storage import Location

_BRIEF_RETRIES = RetryPolicy(tries=2, timeout_s=10)
_SHARE_IT = "Put it on shared storage, such as s3://, or on a disk that every node mounts at that path."


@dataclass(frozen=True)
class NodeRequirement:
    """Something that every node must be able to do."""

    name: str
    attempt: Callable[[], Any]
    remedy: str


def readable_file(name: str, file: Location, remedy: str = _SHARE_IT) -> NodeRequirement:
    return NodeRequirement(f"{name} {file}", partial(file.read, 0, 1), remedy)


def reachable_knowledge(place: StoreLocation) -> NodeRequirement:
    if isinstance(place, Address):
        return NodeRequirement(
            f"the knowledge at {place}",
            lambda: check_store(place, _BRIEF_RETRIES),
            "Let every node reach that server.",
        )
    remedy = "Load the dump into a server with `copydesk index`, and give --knowledge URL."
    return readable_file("the embedded knowledge store", Location.parse(place), remedy)


def loadable_model(reference: str) -> NodeRequirement:
    """Returns the requirement that a node reaches a model's folder, or else the registry that holds it."""
    if Path(reference).is_absolute():
        return readable_file("the bundle", Location.parse(reference) / MANIFEST, "Give a registered model instead.")

    models = environment.models()
    remedy = "Run `mlflow server` where every node reaches it, and set MLFLOW_TRACKING_URI."
    if database := models.database:
        return readable_file("MLflow's SQLite file", Location.parse(database), remedy)
    return NodeRequirement("the MLflow server", lambda: models.registry().versions(reference.partition("/")[0]), remedy)


def model_requirements(model: ModelHandle) -> list[NodeRequirement]:
    """Lists what a worker must reach to load a model. A knowledge server that is down only degrades a request."""
    requirements = [loadable_model(model.reference)]
    place = model.knowledge.place
    if place and (model.knowledge.required or isinstance(place, Path)):
        requirements.append(reachable_knowledge(place))
    return requirements


@contextmanager
def shared_storage() -> Iterator[NodeRequirement]:
    """Writes a file to the storage, and yields the requirement that the other nodes can read it."""
    storage = environment.storage()
    marker = storage / f".check-{uuid.uuid4().hex}"
    try:
        marker.write(b"x")
    except OSError as error:
        raise RunError(
            f"Cannot write to the storage {storage}: {error}. Check COPYDESK_STORAGE and its credentials."
        ) from None
    try:
        remedy = "Set COPYDESK_STORAGE to shared storage, such as s3://BUCKET/copydesk."
        yield NodeRequirement(f"the storage {storage}", marker.read, remedy)
    finally:
        with suppress(OSError):
            marker.remove()


def check_nodes(requirements: Sequence[NodeRequirement]) -> list[Finding]:
    """Tries each requirement on every other node. A local path passes if those nodes really do see it."""
    others = [node for node in live_nodes() if node.id != ray.get_runtime_context().get_node_id()]
    answers = ask_nodes(partial(_attempt_all, requirements), others)
    findings = [
        Finding("nodes", "fail", f"The node {node.name} cannot run copydesk: {last_line(answer)} Install it there.")
        for node, answer in answers.items()
        if isinstance(answer, Exception)
    ]

    for at, requirement in enumerate(requirements):
        failed = [(node, answer[at]) for node, answer in answers.items() if isinstance(answer, list) and answer[at]]
        if failed:
            node, reason = failed[0]
            problem = f"{len(failed)} node(s) cannot reach {requirement.name}. {node.name} says: {reason}."
            findings.append(Finding("nodes", "fail", f"{problem} {requirement.remedy}"))
        elif others:
            findings.append(Finding("nodes", "pass", f"Every node reaches {requirement.name}."))
    return findings


def _attempt_all(requirements: Sequence[NodeRequirement]) -> list[str | None]:
    """Returns, for each requirement, why it fails on this node, or None if it is met."""

    def failure(requirement: NodeRequirement) -> str | None:
        try:
            requirement.attempt()
        except (*EXPECTED, OSError) as error:
            return str(error).partition(". ")[0]
        return None

    return list(map(failure, requirements))


def check_gpus() -> list[Finding]:
    """Multiplies a tensor on each GPU of each node, which fails if the driver and torch do not suit each other."""
    answers = ask_nodes(_try_gpus, [node for node in live_nodes() if node.gpus], own_process=True)
    remedy = "Check its driver, and that torch is a CUDA build. PyPI's needs driver 580 or later."
    return [
        Finding("gpus", "fail", f"The node {node.name} cannot compute on its GPUs: {last_line(answer)}. {remedy}")
        if isinstance(answer, Exception)
        else Finding("gpus", "pass", f"The node {node.name} computes on {', '.join(answer)}.")
        for node, answer in answers.items()
    ]


def _try_gpus() -> list[str]:
    import torch

    numbers = range(max(torch.cuda.device_count(), 1))
    for number in numbers:
        matrix = torch.ones(8, 8, device=f"cuda:{number}")
        (matrix @ matrix).sum().item()
    return list(map(torch.cuda.get_device_name, numbers))


def check_job_folder() -> list[Finding]:
    """Fails if a new model would be registered in a job's working folder."""
    models = environment.models()
    if models.database and any(map(environment.ends_with_the_job, (models.database, models.home))):
        message = (
            "The model would be kept in this job's working folder, which Ray deletes. Run `mlflow server` where every "
            "node reaches it, and set MLFLOW_TRACKING_URI. On one node, a COPYDESK_HOME that lasts will also do."
        )
        return [Finding("mlflow", "fail", message)]
    return []


def check_local_state(autoscales: bool) -> list[Finding]:
    """Warns of state on the driver's disk that works today, but is a trap on a cluster."""
    findings = []
    if environment.models().database and (autoscales or len(live_nodes()) > 1):
        message = "MLflow is a SQLite file that belongs to this node. Run `mlflow server`, and set MLFLOW_TRACKING_URI."
        findings.append(Finding("mlflow", "warn", message))
    if autoscales and (storage := environment.storage()).is_local:
        message = f"The storage {storage} is a local path, and nodes that join later may not see it. {_SHARE_IT}"
        findings.append(Finding("storage", "warn", message))
    return findings


def last_line(error: BaseException) -> str:
    """Returns an error's last line. Ray's errors carry a worker's whole traceback, which ends in the cause."""
    return next((line.strip() for line in reversed(str(error).splitlines()) if line.strip()), type(error).__name__)
