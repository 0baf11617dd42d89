"""The `serve` command."""

import time
from typing import Annotated, NoReturn

from typer import Option

from modeling.bundle import Kind
from serve.registry.references import CHAMPION
from serve.runtime.scaling import CLUSTER_MAX_REPLICAS, Scaling
from workflows import environment
from workflows.cli.options import Int8, Knowledge
from workflows.cli.output import stdout_reserved
from workflows.cluster.log_lines import whole_log_lines
from workflows.errors import InputError
from workflows.terminal import note

DEFAULT_PORT = 8000


def serve(
    nrms: Annotated[str | None, Option(metavar="MODEL", help="The model behind /v1/recommend.")] = None,
    kobe: Annotated[str | None, Option(metavar="MODEL", help="The model behind /v1/describe.")] = None,
    knowledge: Knowledge = None,
    int8: Int8 = False,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65535, help="The port to listen on.")] = DEFAULT_PORT,
    allow_no_key: Annotated[
        bool, Option("--allow-no-key", help="Listen beyond loopback although COPYDESK_API_KEY is not set.")
    ] = False,
    min_replicas: Annotated[int, Option(min=1, help="The fewest replicas of each model.")] = 1,
    max_replicas: Annotated[
        int | None,
        Option(
            min=1,
            help=f"The most replicas of each model. Default: {CLUSTER_MAX_REPLICAS} on a cluster, else the fewest.",
        ),
    ] = None,
    cpu: Annotated[bool, Option("--cpu", help="Leave the GPUs to others.")] = False,
) -> None:
    """Answer HTTP requests until Ctrl-C. By default, with the champions named nrms and kobe."""
    from serve.db.engine import database_url, is_shared

    needs_database = bool(nrms or not kobe)
    on_cluster = bool(environment.ray_address()) and (not needs_database or is_shared(database_url(environment.home())))
    try:
        scaling = Scaling.of(min_replicas, max_replicas, on_cluster=on_cluster, use_gpus=not cpu)
    except ValueError as error:
        raise InputError(f"{error} Change --min-replicas or --max-replicas.") from None
    given: dict[Kind, str | None] = {"nrms": nrms, "kobe": kobe}
    served = {kind: model for kind, model in given.items() if model} or _default_models()

    from serve.deployment import Settings
    from workflows.commands.serve import serving

    settings = Settings(int8=int8, scaling=scaling, allow_no_key=allow_no_key)
    with whole_log_lines(), stdout_reserved(), serving(served, host, port, knowledge, settings, show_logs=True) as url:
        serve_until_interrupted(" and ".join(served.values()), url)


def serve_until_interrupted(models: str, url: str) -> NoReturn:
    """Says where the server is, and waits for Ctrl-C."""
    note(f"Serving {models}. The console is at {url} and the API at {url}/docs. Stop with Ctrl-C.")
    while True:  # A wait without a timeout would sleep through Ctrl-C, since polars restarts system calls.
        time.sleep(0.5)


def _default_models() -> dict[Kind, str]:
    versions = environment.models().registry().versions()
    if served := {v.kind: str(v.name) for v in versions if v.name == v.kind and CHAMPION in v.aliases}:
        return served
    raise InputError(
        "No model is registered as nrms or kobe. Give --nrms MODEL or --kobe MODEL; "
        "`copydesk models list` shows what there is."
    )
