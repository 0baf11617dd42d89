"""`models`: the registry."""

from dataclasses import asdict
from typing import Any

import typer

from modeling import bundle as files
from modeling.bundle import Bundle
from serve.models import Reference
from workflows import environment
from workflows.cli.options import AsJson, Model
from workflows.cli.output import print_json, print_table
from workflows.console import note

app = typer.Typer(help="List and inspect registered models.", no_args_is_help=True)


@app.command("list")
def list_models(as_json: AsJson = False) -> None:
    """List every registered version."""
    versions = environment.models().registry().versions()
    if as_json:
        print_json({"models": [asdict(version) for version in versions]})
    elif versions:
        rows = ((f"{v.name}/{v.version}", v.kind, ", ".join(v.aliases), v.created) for v in versions)
        print_table(["model", "kind", "aliases", "created"], rows)
    else:
        note("Nothing is registered yet. Run `copydesk train` or `copydesk demo`.")


@app.command()
def show(model: Model, as_json: AsJson = False) -> None:
    """Show a model's scores, settings and bundle folder."""
    models = environment.models()
    located = models.locate(model)
    bundle = Bundle.open(located.folder)
    facts: dict[str, Any] = {
        **located.identity.model_dump(),
        "kind": bundle.kind,
        "bundle": str(bundle.folder),
    }
    if located.identity.version is None:
        facts["config"] = bundle.json(files.CONFIG)
    else:
        registry = models.registry()
        version = registry.find(Reference(located.identity.name, None, located.identity.version))
        facts |= asdict(version) | registry.details(version)
    if bundle.has(files.LABELS):
        facts |= bundle.json(files.LABELS)
    if as_json:
        print_json(facts)
    else:
        print_table(["", ""], _flat(facts))


def _flat(facts: dict[str, Any], prefix: str = "") -> list[tuple[str, Any]]:
    rows = []
    for name, value in facts.items():
        if isinstance(value, dict):
            rows += _flat(value, f"{prefix}{name}.")
        else:
            rows.append((prefix + name, ", ".join(value) if isinstance(value, list) else value))
    return rows
