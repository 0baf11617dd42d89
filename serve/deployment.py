"""Builds the Ray Serve application, for `copydesk serve` or from the arguments in a Serve config."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import ray.serve
import urllib3
from pydantic import BaseModel, ConfigDict, ValidationError
from ray.exceptions import AuthenticationError
from ray.job_submission import JobSubmissionClient

from knowledge.address import Address
from modeling.bundle import Kind
from modeling.cpu.variables import FORGET_KERNELS
from serve.cluster.gpus import GpuSupply
from serve.db.engine import VARIABLE, database_url, is_shared
from serve.errors import DatabaseUrlError, UnknownModelError
from serve.http.key import ApiKey, require_protection
from serve.http.problems import RETRY_AFTER_S
from serve.http.public import PublicAccess
from serve.products.facts import KnowledgeUse
from serve.registry.references import Reference
from serve.registry.store import ModelStore
from serve.runtime.backends import CAPACITY
from serve.runtime.ingress import ADMISSION
from serve.runtime.reloading import ReplicaConfig
from serve.runtime.replicas import DescriberReplica, Gateway
from serve.runtime.scaling import Scaling
from serve.schemas import ModelId, explain

# Ray's limits lie beyond our own queues, whose refusals are problem details. They bound what cannot even reach those.
GATEWAY_LIMITS: dict[str, Any] = {
    "max_ongoing_requests": 1024,
    "max_queued_requests": 1024,
    "backpressure_config": {"retry_after_s": RETRY_AFTER_S},
}
_DESCRIBER_LIMITS: dict[str, Any] = {
    "max_ongoing_requests": 2 * CAPACITY["kobe"],
    "max_queued_requests": CAPACITY["kobe"],
}
_FINISH_WITHIN_S = 60
_LOCAL_DRAIN_S = 0.25


@dataclass(frozen=True)
class Settings:
    """The options of a server, apart from its models and its address."""

    int8: bool = False
    scaling: Scaling = field(default_factory=Scaling)
    allow_no_key: bool = False
    may_share_serve: bool = True  # On a cluster, someone else may have started Serve on another address.
    may_replace: bool = False  # `serve deploy` replaces the application that is running.


def actor_options(variables: Mapping[str, str] | None = None, gpus: float = 0) -> dict[str, Any]:
    """Returns Ray's options for a replica, which reserves no CPU and gets these environment variables."""
    return {"num_cpus": 0, "num_gpus": gpus, "runtime_env": {"env_vars": {**FORGET_KERNELS, **(variables or {})}}}


def application(
    models: ModelStore,
    served: Mapping[Kind, str],
    knowledge: KnowledgeUse,
    settings: Settings,
    gateway_variables: Mapping[str, str] | None = None,
) -> ray.serve.Application:
    """Builds the gateway, and a describer if KOBE is served. A model that is named by an alias follows that alias."""
    key, public = ApiKey.from_environment(), PublicAccess.from_environment()
    loopback_only = not (key or settings.allow_no_key)
    if loopback_only and settings.may_share_serve and (address := serve_address()):
        require_protection(address[0], key, settings.allow_no_key)

    gpus = replica_gpus(settings, len(served))
    configs, registered = _replica_configs(models, served, knowledge, settings.int8, use_gpu=gpus > 0)
    shared = {**settings.scaling.options(), "graceful_shutdown_timeout_s": _FINISH_WITHIN_S}
    if not settings.may_share_serve:  # No other node's router has to hear first that a replica is stopping.
        shared["graceful_shutdown_wait_loop_s"] = _LOCAL_DRAIN_S

    describer = ray.serve.deployment(
        DescriberReplica, name="kobe", ray_actor_options=actor_options(gpus=gpus), **_DESCRIBER_LIMITS, **shared
    )
    gateway_options = actor_options({**ADMISSION, **(gateway_variables or {})}, gpus if "nrms" in configs else 0)
    gateway = ray.serve.deployment(
        ray.serve.ingress()(Gateway), name="gateway", ray_actor_options=gateway_options, **GATEWAY_LIMITS, **shared
    )

    nrms = configs.get("nrms")
    kobe = describer.bind(configs["kobe"]) if "kobe" in configs else None
    return gateway.bind(nrms, kobe, database_url(models.home), models, registered, key, loopback_only, public)


def replica_gpus(settings: Settings, models: int) -> float:
    """Returns the share of a GPU that each replica of so many models gets."""
    if not (settings.scaling.use_gpus and ray.is_initialized()):
        return 0
    supply = GpuSupply.of_cluster(may_autoscale=settings.may_share_serve)
    if settings.may_replace and ray.serve.status().applications:  # The replicas that are replaced free their GPUs.
        supply = replace(supply, free=supply.up)
    return settings.scaling.gpu_share(models, supply.usable)


def _replica_configs(
    models: ModelStore, served: Mapping[Kind, str], knowledge: KnowledgeUse, int8: bool, use_gpu: bool
) -> tuple[dict[Kind, ReplicaConfig], list[ModelId]]:
    """Returns each served model's config, and the versions of those that are in the registry."""
    configs: dict[Kind, ReplicaConfig] = {}
    registered = []
    for kind, model in served.items():
        resolved = models.locate(model).require(kind)
        is_registered = resolved.identity.version is not None
        followed = model if is_registered and Reference.parse(model).alias else resolved.reference
        configs[kind] = ReplicaConfig(
            kind=kind,
            models=models,
            model=followed,
            start_with=resolved.reference,
            knowledge=knowledge,
            int8=int8,
            use_gpu=use_gpu,
        )
        if is_registered:
            registered.append(resolved.identity)
    return configs, registered


def serve_address() -> tuple[str, int] | None:
    """Asks Serve's REST API where it listens, since on a cluster whoever started Serve chose that.

    Returns None where there is no dashboard to ask.
    """
    if not ray.is_initialized():
        return None
    token = os.environ.get("RAY_AUTH_TOKEN")
    try:
        dashboard = JobSubmissionClient(ray.get_runtime_context().gcs_address).get_address()
        url = f"{dashboard}/api/serve/applications/"
        reply = urllib3.request("GET", url, headers={"Authorization": f"Bearer {token}"} if token else {}, timeout=10)
        options = reply.json()["http_options"]
        return options["host"] or "", options["port"]
    except (OSError, RuntimeError, ValueError, KeyError, TypeError, AuthenticationError, urllib3.exceptions.HTTPError):
        return None


class _Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid")

    nrms: str | None = None
    kobe: str | None = None
    knowledge: str | None = None
    int8: bool = False
    min_replicas: int = 1
    max_replicas: int | None = None
    cpu: bool = False
    allow_no_key: bool = False


def build(arguments: dict[str, Any]) -> ray.serve.Application:
    """Builds the application for `serve deploy`, whose `args` are `copydesk serve`'s flags without host and port."""
    try:
        given = _Arguments(**arguments)
    except ValidationError as error:
        known = ", ".join(_Arguments.model_fields)
        raise UnknownModelError(f"In args, {explain(error.errors())}. The args are {known}.") from None

    asked: dict[Kind, str | None] = {"nrms": given.nrms, "kobe": given.kobe}
    if not (served := {kind: model for kind, model in asked.items() if model}):
        raise UnknownModelError("The args name no model. Give nrms, kobe or both.")

    knowledge = KnowledgeUse(Address.parse(given.knowledge) if given.knowledge else None)
    models = ModelStore.from_environment()
    can_spread = "nrms" not in served or is_shared(database_url(models.home))
    scaling = Scaling.of(given.min_replicas, given.max_replicas, on_cluster=can_spread, use_gpus=not given.cpu)
    if scaling.max_replicas > 1 and not can_spread:
        raise DatabaseUrlError(
            "On SQLite, each node would have its own catalogue and clicks. For more than one replica, set "
            f"{VARIABLE} to a PostgreSQL database on the cluster's nodes."
        )
    settings = Settings(int8=given.int8, scaling=scaling, allow_no_key=given.allow_no_key, may_replace=True)
    return application(models, served, knowledge, settings)
