"""`copydesk verify`: checks a catalogue's own descriptions against its rows."""

from collections import Counter

from workflows.errors import InputError
from workflows.files.context import ReadContext
from workflows.files.output import check_output
from workflows.products.spec import KOBE
from workflows.products.verify import Verification
from workflows.stages.handle import ModelHandle
from workflows.storage import Location


def verify(model: ModelHandle, path: str, output: Location, context: ReadContext) -> dict[str, int]:
    """Writes a line for each row, whole or not at all, and returns how many rows have each status."""
    check_output(output, (".jsonl",), path, context)
    data = KOBE.open_screened(path, context, needs_answers=False)
    if not data.rows.lines:
        raise InputError(f"{data.rows.label} has no rows. Give a file that holds data.")

    statuses = Counter({"ok": 0, "review": 0, "none": 0})
    with output.create() as file:
        for lines, found in context.executor.map(Verification(model), data.rows.chunks, "Verifying", stateful=True):
            file.write(lines)
            statuses.update(found)
    if statuses["none"] == statuses.total():
        context.warn(f"No row of {data.rows.label} has a description. Name its column with --column description=NAME.")
    return dict(statuses)
