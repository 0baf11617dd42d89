"""CN-DBpedia's triples."""

import io
from collections.abc import Iterator

from knowledge.entries import Entry
from workflows.errors import InputError
from workflows.readers.lines import decode
from workflows.storage import Location


def read_entries(file: Location) -> Iterator[Entry]:
    with io.BufferedReader(file.open()) as lines:
        for number, line in enumerate(lines):
            if line.strip():
                parts = decode(line, str(file), number).rstrip("\r\n").split("\t", 2)
                if len(parts) != 3:
                    raise InputError(
                        f"{file}, line {number + 1}: found {len(parts)} tab-separated field(s), expected 3 "
                        "(entity, predicate, value). Fix or remove the line."
                    )
                if parts[1] == "BaiduCARD":
                    yield Entry(parts[0], parts[2])
