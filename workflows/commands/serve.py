"""`copydesk serve`: runs the Ray Serve application for as long as a block lasts."""

import logging
import socket
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace

import ray.serve

from modeling.bundle import Kind
from serve.db.engine import VARIABLE, Database, database_url
from serve.deployment import Settings, application
from serve.http.key import ApiKey, require_protection
from serve.products.facts import KnowledgeUse
from workflows import environment
from workflows.cluster.preflight import check_nodes, model_requirements
from workflows.cluster.session import ray_session
from workflows.commands.find import find_model
from workflows.commands.specs import SPECS
from workflows.errors import InputError, RunError
from workflows.stages.findings import enforce
from workflows.terminal import warn

QUIET = {"log_level": "WARNING", "enable_access_log": False}

_APPLICATION = "copydesk"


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
    if (knowledge or settings.int8) and not any(SPECS[kind].takes_knowledge for kind in served):
        flag = "--knowledge" if knowledge else "--int8"
        raise InputError(f"{flag} is for a KOBE model. Give --kobe MODEL too, or leave it out.")

    # Each model is loaded here first, so that a mistake is one line and not a replica's traceback.
    use = KnowledgeUse()
    requirements = []
    for kind, model in served.items():
        takes_knowledge = SPECS[kind].takes_knowledge
        found = find_model(model, kind, knowledge if takes_knowledge else None, batch=False)
        requirements += model_requirements(found)
        predictor = found.load()
        if takes_knowledge:
            use = found.knowledge
            for warning in predictor.warm_up():
                warn(warning)
    if "nrms" in served:  # Only the recommender cannot do without the database.
        _check_database()

    require_free(host, port)
    with ray_session(show_logs=show_logs):
        enforce(check_nodes(requirements))
        logging.getLogger("ray.serve").disabled = True
        direct = environment.ray_address() is None and settings.scaling.max_replicas == 1
        variables = start_serve(host, port, direct)
        built = application(environment.models(), served, use, settings, variables)
        try:
            try:
                ray.serve.run(built, name=_APPLICATION, logging_config=QUIET)
            except RuntimeError as error:
                raise RunError(f"The models did not start: {error}") from error
            yield f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        finally:
            ray.serve.delete(_APPLICATION)  # This lets the requests in flight finish.


def start_serve(host: str, port: int, direct: bool) -> dict[str, str]:
    """Starts Ray Serve, and returns the environment variables that the gateway needs.

    If `direct`, the gateway takes the port itself. Serve's proxy costs more than a recommendation does, and with one
    gateway it has nothing to balance.
    """
    variables = {}
    if direct:
        variables = {
            "RAY_SERVE_ENABLE_DIRECT_INGRESS": "1",
            "RAY_SERVE_DIRECT_INGRESS_MIN_HTTP_PORT": str(port),
            "RAY_SERVE_DIRECT_INGRESS_MAX_HTTP_PORT": str(port + 1),
            "RAY_SERVE_DIRECT_INGRESS_MIN_DRAINING_PERIOD_S": "0",
            "RAY_SERVE_PORT_QUARANTINE_S": "0",  # A restarted gateway needs the same port.
            "RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD": "0",
            "RAY_SERVE_FREEZE_GC_ON_STARTUP": "1",
        }
    ray.serve.start(
        http_options={"host": host, "port": free_port() if direct else port},
        controller_options={"runtime_env": {"env_vars": variables}} if direct else None,
        logging_config=QUIET,
    )
    return variables


def _check_database() -> None:
    with closing(Database.open(database_url(environment.home()))) as database:
        if database.file and environment.ray_address():
            warn(
                f"The catalogue and the clicks go to {database}, which a replica on another node will not see. "
                f"Set {VARIABLE} to a PostgreSQL database."
            )


def require_free(host: str, port: int) -> None:
    """Raises InputError if a local server could not listen at this address."""
    if environment.ray_address():  # The cluster's proxy may already be listening there.
        return
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise InputError(f"Cannot listen on {host}:{port}: {error.strerror}. Give another --port or --host.") from None


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
