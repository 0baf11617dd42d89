"""Lists the products whose text did not go into the shop's file, in a second file beside it."""

import json
import re
from collections.abc import Sequence
from typing import IO, Any

from workflows.errors import InputError
from workflows.files.output import write_table
from workflows.products.answers import Answer, extra_cells, reasons
from workflows.storage import Location

_ONLY_FACTS = "The model gave no fit text, so this only lists the facts."
_COLUMNS = ["id", "title", "line", "draft", "reasons"]


def review_file(output: Location) -> Location:
    """Names the review file of an output, as shop.review.csv for shop.csv."""
    path, label = (f"{each.rpartition('.')[0]}.review.csv" for each in (output.path, output.label))
    return Location(output.filesystem, path, label)


class ReviewList:
    """The products that are held back. They wait in the file `scratch`, since there may be millions."""

    def __init__(self, scratch: IO[bytes], extras: Sequence[str]) -> None:
        self._scratch = scratch
        self._extras = extras
        self.count = 0

    def add(self, product: dict[str, Any], answer: Answer) -> None:
        why = "\n".join(reasons(answer)) or (
            _ONLY_FACTS if answer.get("fallback") else "The text could not be verified."
        )
        cells = [product["id"], product["title"], str(product["row"] + 1), answer["description"], why]
        self._scratch.write(json.dumps(cells + extra_cells(answer, self._extras)).encode() + b"\n")
        self.count += 1

    def write(self, file: Location) -> None:
        """Writes the list, or removes the last run's if this one is empty."""
        self._scratch.seek(0)
        if self.count:
            if file.is_file() and not _is_review(file):
                raise InputError(f"{file} is not a list that copydesk wrote. Move it, or choose another --output.")
            write_table(file, [*_COLUMNS, *self._extras], map(json.loads, self._scratch))
        else:
            remove_review(file)


def remove_review(file: Location) -> None:
    """Removes an earlier run's review file. A file of that name with other columns is the user's own, and stays."""
    if file.is_file() and _is_review(file):
        file.remove()


def _is_review(file: Location) -> bool:
    return re.findall(r"\w+", file.read(0, 100).decode(errors="ignore"))[: len(_COLUMNS)] == _COLUMNS
