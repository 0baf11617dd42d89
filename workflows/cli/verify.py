"""The `verify` command."""

from typing import Annotated

from typer import Option

from workflows.cli.options import AsJson, DataPath, Knowledge, Model, reads_files
from workflows.cli.output import print_json, print_statuses, stdout_reserved
from workflows.files.options import ReadOptions


@reads_files
def verify(
    model: Model,
    data: DataPath,
    output: Annotated[str, Option(metavar="FILE", help="A .jsonl, with a line for each row.")],
    knowledge: Knowledge = None,
    as_json: AsJson = False,
    *,
    read: ReadOptions,
) -> None:
    """Check a catalogue's own descriptions against its rows, with a KOBE model's word lists and knowledge."""
    from workflows.cluster.executor import parallel_reading
    from workflows.commands.find import find_model
    from workflows.commands.verify import verify
    from workflows.storage import Location

    target = Location.parse(output)
    with stdout_reserved(), parallel_reading(read) as context:
        statuses = verify(find_model(model, "kobe", knowledge, batch=True), data, target, context)
    if as_json:
        print_json({"rows": sum(statuses.values()), "output": str(target), "statuses": statuses})
    else:
        print(f"Wrote {target}.")
        print_statuses(statuses)
