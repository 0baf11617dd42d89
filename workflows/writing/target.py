"""Whether `--output` can be written."""

from collections.abc import Sequence

from workflows.errors import InputError
from workflows.intake.session import Intake
from workflows.storage import Location


def check_output(output: Location, endings: Sequence[str], data: str, intake: Intake) -> None:
    if not output.name.lower().endswith(tuple(endings)) or output.is_folder():
        raise InputError(f"Cannot write the answers to {output}. Give a file that ends in {' or '.join(endings)}.")
    if output.path in (each.file.path for each in intake.find(Location.parse(data))):
        raise InputError(f"{output} is part of the input. Give another --output.")
