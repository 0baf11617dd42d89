"""`copydesk serve`: runs the Ray Serve application for as long as a block lasts."""

import gc
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from modeling.bundle import Kind
from serve.db.engine import VARIABLE
from serve.deployment import Settings, application, replica_gpus
from serve.http.key import ApiKey, require_protection
from serve.http.public import PublicAccess
from serve.products.facts import KnowledgeUse
from workflows import environment
from workflows.cluster.ports import require_free
from workflows.cluster.preflight import check_nodes, model_requirements
from workflows.cluster.ray_serve import deployed, serve_session
from workflows.cluster.session import ray_session
from workflows.cluster.waiting import wait_for_room
from workflows.commands.find import find_model
from workflows.commands.specs import SPECS
from workflows.errors import InputError
from workflows.stages.findings import enforce
from workflows.stages.handle import ModelHandle
from workflows.terminal import warn


@contextmanager
def serving(
    served: Mapping[Kind, str],
    host: str,
    port: int,
    knowledge: str | None = None,
    settings: Settings | None = None,
    show_logs: bool = False,
) -> Iterator[str]:
    """Starts the server, and yields its URL once every model is loaded."""
    settings = replace(settings or Settings(), may_share_serve=environment.ray_address() is not None)
    require_protection(host, ApiKey.from_environment(), settings.allow_no_key)
    PublicAccess.from_environment()  # A wrong setting is refused before anything is loaded.
    if (knowledge or settings.int8) and not any(SPECS[kind].takes_knowledge for kind in served):
        flag = "--knowledge" if knowledge else "--int8"
        raise InputError(f"{flag} is for a KOBE model. Give --kobe MODEL too, or leave it out.")

    use = KnowledgeUse()
    requirements = []
    for kind, model in served.items():
        takes_knowledge = SPECS[kind].takes_knowledge
        found = find_model(model, kind, knowledge if takes_knowledge else None, batch=False)
        requirements += model_requirements(found)
        _try_out(found, warms_up=takes_knowledge)
        if takes_knowledge:
            use = found.knowledge
    if "nrms" in served:  # Only the recommender cannot do without the database.
        _check_database()

    require_free(host, port)
    with ray_session(show_logs=show_logs):
        enforce(check_nodes(requirements))
        if gpus := replica_gpus(settings, len(served)):
            wait_for_room(cpus=0, gpus=gpus)
        with serve_session(host, port) as ingress:
            require_protection(ingress.host, ApiKey.from_environment(), settings.allow_no_key)
            with deployed(application(environment.models(), served, use, settings, ingress.variables)):
                yield ingress.url


def _try_out(model: ModelHandle, warms_up: bool) -> None:
    """Loads a model, so that a mistake is one line and not a replica's traceback. This process does not keep it."""
    predictor = replace(model, use_gpu=False).load()
    if warms_up:
        for warning in predictor.warm_up():
            warn(warning)
    del predictor
    gc.collect()


def _check_database() -> None:
    with environment.database() as database:
        if database.file and environment.ray_address():
            warn(
                f"The catalogue and the clicks go to {database}, which a replica on another node will not see. "
                f"Set {VARIABLE} to a PostgreSQL database."
            )
