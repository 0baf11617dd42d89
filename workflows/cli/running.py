"""`serve` and `demo`."""

import time
from typing import Annotated

from typer import Option

from modeling.bundle import Kind
from serve.models import CHAMPION
from workflows import environment
from workflows.cli.options import AsJson, Int8, Knowledge
from workflows.cli.output import print_json, stdout_reserved
from workflows.console import note
from workflows.errors import InputError


def serve(
    nrms: Annotated[str | None, Option(metavar="MODEL", help="The model behind /v1/recommend.")] = None,
    kobe: Annotated[str | None, Option(metavar="MODEL", help="The model behind /v1/describe.")] = None,
    knowledge: Knowledge = None,
    int8: Int8 = False,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65535)] = 8000,
) -> None:
    """Answer HTTP requests until Ctrl-C. By default, with the champions named nrms and kobe."""
    given: dict[Kind, str | None] = {"nrms": nrms, "kobe": kobe}
    served = {kind: model for kind, model in given.items() if model} or _default_models()

    from workflows.serving import serving

    with stdout_reserved(), serving(served, host, port, knowledge, int8) as url:
        note(f"Serving {' and '.join(served.values())} at {url}. Try {url}/docs; stop with Ctrl-C.")
        while True:  # a wait without a timeout would sleep through Ctrl-C, since polars restarts system calls
            time.sleep(0.5)


def _default_models() -> dict[Kind, str]:
    versions = environment.models().registry().versions()
    if served := {v.kind: str(v.name) for v in versions if v.name == v.kind and CHAMPION in v.aliases}:
        return served
    raise InputError(
        "No model is registered as nrms or kobe. Give --nrms MODEL or --kobe MODEL; "
        "`copydesk models list` shows what there is."
    )


def demo(as_json: AsJson = False) -> None:
    """Train, register, serve and query both models on small, made-up data."""
    from workflows.demo.tour import print_tour, run_tour

    with stdout_reserved():
        tour = run_tour()
    if as_json:
        print_json(tour)
    else:
        print_tour(tour)
