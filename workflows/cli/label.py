"""The `label` command."""

from dataclasses import asdict
from typing import Annotated

from typer import Option

from workflows.cli.options import AsJson, DataPath, reads_files
from workflows.cli.output import print_json, stdout_reserved
from workflows.files.options import ReadOptions


@reads_files
def label(
    data: DataPath,
    output: Annotated[str, Option(metavar="FILE", help=".csv, .xlsx or .jsonl.")],
    seeds: Annotated[
        str | None, Option(metavar="FILE", help="Your own aspects, each with seed words, in YAML.")
    ] = None,
    as_json: AsJson = False,
    *,
    read: ReadOptions,
) -> None:
    """Fill in a catalogue's missing aspects and user categories, from its descriptions."""
    from workflows.cluster.executor import parallel_reading
    from workflows.commands.label import label
    from workflows.products.labels.aspects import SEEDS, read_seeds
    from workflows.storage import Location

    with stdout_reserved(), parallel_reading(read) as context:
        target = Location.parse(output)
        labelled = label(data, target, read_seeds(Location.parse(seeds)) if seeds else SEEDS, context)

    if as_json:
        print_json({**asdict(labelled), "output": str(target)})
        return
    print(f"Wrote {labelled.rows:,} products to {target}.")
    for name, counts in labelled.added.items():
        added = ", ".join(f"{count:,} {value}" for value, count in counts.items())
        print(f"{name}: {added or 'none'} added.")
        if check := labelled.checks[name]:
            print(f"  Agreement with {check.rows:,} given: {check.agreement:.0%} (majority: {check.majority:.0%}).")
