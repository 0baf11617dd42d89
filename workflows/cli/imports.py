"""The `import` commands, which fill the server's database."""

from typing import Annotated

import typer

from workflows.cli.options import AsJson, Catalogue, reads_files
from workflows.cli.output import print_json, stdout_reserved
from workflows.files.options import ReadOptions

app = typer.Typer(help="Load a catalogue or readers' clicks into the server's database.", no_args_is_help=True)

InputPath = Annotated[str, typer.Argument(metavar="PATH", help="A file, a folder, a glob or a stem.")]


@app.command()
@reads_files
def articles(path: InputPath, as_json: AsJson = False, *, read: ReadOptions) -> None:
    """Publish a table of articles or products. A running server follows at once."""
    from workflows.commands.imports import import_articles
    from workflows.files.context import ReadContext

    with stdout_reserved():
        counts = import_articles(path, ReadContext(read))
    _print_counts(counts, "articles", as_json)


@app.command()
@reads_files
def products(path: InputPath, nrms: Catalogue = None, as_json: AsJson = False, *, read: ReadOptions) -> None:
    """Publish the titles and facts in a shop's export, for `review write` to describe."""
    from workflows.commands.imports import import_products
    from workflows.files.context import ReadContext

    with stdout_reserved():
        counts = import_products(path, nrms, ReadContext(read))
    _print_counts(counts, "products", as_json)


def _print_counts(counts: dict[str, int], noun: str, as_json: bool) -> None:
    if as_json:
        print_json(counts)
    else:
        print("Added {added:,} {} and changed {changed:,}. {unchanged:,} were the same.".format(noun, **counts))
        if counts["retracted"]:
            print(f"{counts['retracted']:,} stay retracted. Bring one back with PUT /v1/items/{{id}}.")


@app.command()
@reads_files
def events(path: InputPath, as_json: AsJson = False, *, read: ReadOptions) -> None:
    """Add a log's clicks to its readers' histories, and to what is popular."""
    from workflows.cluster.executor import parallel_reading
    from workflows.commands.imports import import_events

    with stdout_reserved(), parallel_reading(read) as context:
        counts = import_events(path, context)
    if as_json:
        print_json(counts)
    else:
        print("Added {added:,} of the log's {clicks:,} clicks.".format(**counts))
