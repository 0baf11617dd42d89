"""Splits CSV and TSV into records with the `csv` module. A record that it refuses costs no other record."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import copy
from itertools import islice, tee
from typing import Any

from workflows.files import limits

# A record is its text and its cells. It has no cells if one of its quotes never closes.
Record = tuple[str, list[str] | None]


def records(lines: Iterable[str], delimiter: str) -> Iterator[Record]:
    """Yields the records that some lines hold. Each line must keep its line end."""
    csv.field_size_limit(limits.LINE_BYTES)
    (ahead,) = tee(lines, 1)  # Unlike a plain iterator, this can be copied to look ahead.
    while True:
        reader = _reader(copy(ahead), delimiter, strict=True)
        done = 0
        try:
            for cells in reader:
                count = reader.line_num - done
                if count > 1 and delimiter == "\t" and any("\t" in cell and "\n" in cell for cell in cells):
                    break  # TSV often has bare quotes, and two on different lines must not join those lines.
                yield "".join(islice(ahead, count)), cells
                done += count
            else:
                return
        except csv.Error:
            pass
        yield _irregular(ahead, reader.line_num - done, delimiter)


def _reader(lines: Iterable[str], delimiter: str, **dialect: Any) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, **dialect)


def _irregular(ahead: Iterator[str], lines_tried: int, delimiter: str) -> Record:
    """Takes the next record, whose quotes are not CSV's: they are escaped, or padded, or part of the text."""
    last = list(islice(copy(ahead), lines_tried))[-1]
    dialect: dict[str, Any] = {}
    if '\\"' in last:
        dialect = {"escapechar": "\\", "strict": True}
    elif lines_tried > 1 and delimiter != "\t" and re.search(f'" +([{delimiter}]|$)', last):
        dialect = {"strict": False}
    if dialect:
        reader = _reader(copy(ahead), delimiter, **dialect)
        with suppress(csv.Error):
            cells = next(reader)
            return "".join(islice(ahead, reader.line_num)), cells

    line = next(ahead)
    fields = re.findall(f'(?: *"((?:[^"]|"")*+)" *|([^{delimiter}]*))[{delimiter}]', line.rstrip("\r\n") + delimiter)
    if delimiter != "\t" and any(bare.lstrip().startswith('"') and bare.count('"') % 2 for _, bare in fields):
        return line, None
    return line, [quoted.replace('""', '"') or bare for quoted, bare in fields]
