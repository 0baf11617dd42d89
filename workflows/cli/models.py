"""The `models` commands, which list, show, promote and roll back registered versions."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from modeling import bundle as files
from modeling.bundle import Bundle
from serve.registry.references import Reference
from workflows import environment
from workflows.cli.options import AsJson, Knowledge, Model, reads_files
from workflows.cli.output import print_json, print_table, stdout_reserved
from workflows.errors import RunError
from workflows.files.options import ReadOptions
from workflows.terminal import note

if TYPE_CHECKING:
    from serve.registry.client import Registry, Version

app = typer.Typer(help="List, inspect and release registered models.", no_args_is_help=True)


@app.command("list")
def list_models(as_json: AsJson = False) -> None:
    """List every registered version."""
    versions = environment.models().registry().versions()
    if as_json:
        print_json({"models": [asdict(version) for version in versions]})
    elif versions:
        rows = ((v.label, v.kind, ", ".join(v.aliases), v.created) for v in versions)
        print_table(["model", "kind", "aliases", "created"], rows)
    else:
        note("Nothing is registered yet. Run `copydesk train` or `copydesk demo`.")


@app.command()
def show(model: Model, as_json: AsJson = False) -> None:
    """Show a model's scores beside the baselines', its settings, and the paths of its report and its bundle."""
    models = environment.models()
    resolved = models.locate(model)
    bundle = Bundle.open(resolved.folder)
    facts: dict[str, Any] = {
        **resolved.identity.model_dump(),
        "kind": bundle.kind,
        "bundle": str(bundle.folder),
    }
    if resolved.identity.version is None:
        facts["config"] = bundle.json(files.CONFIG)
    else:
        registry = models.registry()
        version = registry.find(Reference(resolved.identity.name, alias=None, version=resolved.identity.version))
        run = registry.runs.record(version.run_id)
        facts |= asdict(version) | {"report": _report_file(registry, version)}
        facts |= {"metrics": run.scores, "baselines": run.baselines, "feed": run.feed}
        facts["params"] = dict(sorted(run.params.items()))
    if bundle.has(files.LABELS):
        facts |= bundle.json(files.LABELS)

    if as_json:
        print_json(facts)
    else:
        print_table(["", ""], _flat(facts))


@app.command()
@reads_files
def promote(
    model: Model,
    data: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="The data to compare on. Default: the candidate's validation data."),
    ] = None,
    knowledge: Knowledge = None,
    force: Annotated[bool, typer.Option("--force", help="Promote without comparing.")] = False,
    as_json: AsJson = False,
    *,
    read: ReadOptions,
) -> None:
    """Make a version the champion, unless it is shown to be worse than the champion on the same data."""
    from workflows.cluster.executor import parallel_reading
    from workflows.commands.promote import promote

    with stdout_reserved(), parallel_reading(read) as context:
        result = promote(model, data, knowledge, force, context)

    compared = ""
    if result.comparisons:
        compared = f" Beside version {result.champion_before}, its {', and its '.join(map(str, result.comparisons))}."
    if result.note:
        note(result.note)
    if as_json:
        print_json(asdict(result))
    elif result.promoted:
        print(f"{result.name}/{result.version} is the champion.{compared}")
    if not result.promoted:
        raise RunError(f"{result.name}/{result.version} was not promoted.{compared} Add --force to promote it anyway.")


@app.command()
def rollback(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A registered model's name.")], as_json: AsJson = False
) -> None:
    """Give the champion alias back to the version that had it before the last promotion."""
    version = environment.models().registry().rollback(Reference.parse(name).name)
    if as_json:
        print_json(asdict(version))
    else:
        print(f"{version.label} is the champion again.")


def _report_file(registry: "Registry", version: "Version") -> str | None:
    """Returns the path of a version's report, and fetches one that was written on another machine."""
    path = environment.report_file(version.label)
    is_there = path.exists() and version.run_id in path.read_text(encoding="utf-8")  # It may be another registry's.
    if not is_there and (page := registry.runs.report(version.run_id)):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, encoding="utf-8")
        is_there = True
    return str(path) if is_there else None


def _flat(facts: dict[str, Any], prefix: str = "") -> list[tuple[str, Any]]:
    """Turns nested dictionaries into rows of a dotted name and a value."""
    rows = []
    for name, value in facts.items():
        if isinstance(value, dict):
            rows += _flat(value, f"{prefix}{name}.")
        else:
            rows.append((prefix + name, ", ".join(value) if isinstance(value, list) else value))
    return rows
