"""The `review` commands, which fill the review queue and export what editors approve."""

from typing import Annotated

import typer
from typer import Option

from workflows import environment
from workflows.cli.options import AsJson, Catalogue, DataPath, Int8, Knowledge, Model, reads_files
from workflows.cli.output import print_json, stdout_reserved
from workflows.files.options import ReadOptions

app = typer.Typer(help="Write descriptions for editors to review, and export those they approve.", no_args_is_help=True)


@app.command()
def write(
    model: Model,
    audiences: Annotated[
        list[str] | None, Option("--audience", metavar="NAME", help="Also write for this user category. Repeatable.")
    ] = None,
    approve_ok: Annotated[bool, Option("--approve-ok", help="Approve each new text whose status is ok.")] = False,
    again: Annotated[bool, Option("--again", help="Write new drafts in place of the rejected ones.")] = False,
    follow: Annotated[bool, Option("--follow", help="Keep writing as the catalogue changes, until Ctrl-C.")] = False,
    nrms: Catalogue = None,
    knowledge: Knowledge = None,
    int8: Int8 = False,
    as_json: AsJson = False,
) -> None:
    """Write a text for each item that lacks one, and send back to the queue those whose facts have changed."""
    from serve.db.descriptions import DescriptionStore
    from workflows.commands.review_write import QueueWriter, WriteFlags

    with environment.database() as database:
        store = DescriptionStore(database)
        with stdout_reserved():
            writer = QueueWriter(store, WriteFlags(model, nrms, knowledge, int8, audiences or [], approve_ok, again))
            writer.write_all()
        counts, totals = writer.drafter.counts, store.totals()
        if as_json:
            print_json({**counts, "totals": totals})
        else:
            print("Wrote {written:,} texts, sent {returned:,} back and approved {approved:,}.".format(**counts))
            print(f"{totals['pending']:,} wait on the console's Review page.", flush=True)
        if follow:
            writer.follow()


@app.command()
@reads_files
def export(
    data: DataPath,
    output: Annotated[str, Option(metavar="FILE", help="The copy, in the same format.")],
    audience: Annotated[str, Option(metavar="NAME", help="Take this audience's texts where they are approved.")] = "",
    nrms: Catalogue = None,
    as_json: AsJson = False,
    *,
    read: ReadOptions,
) -> None:
    """Put the approved texts into a copy of the shop's export, ready to be imported again."""
    from serve.db.descriptions import DescriptionStore
    from workflows.commands.review_export import export_approved
    from workflows.files.context import ReadContext
    from workflows.storage import Location

    with stdout_reserved(), environment.database() as database:
        store = DescriptionStore(database)
        result = export_approved(store, data, Location.parse(output), audience, nrms, ReadContext(read))
    if as_json:
        print_json(result)
    else:
        print("Wrote {output}, with {exported:,} approved texts.".format(**result))
        if result["held_back"]:
            print("{held_back:,} products are as they were. {review_file} says why.".format(**result))
