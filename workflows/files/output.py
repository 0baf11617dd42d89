"""Writes a command's output as CSV, xlsx or JSON Lines. No cell becomes a formula."""

import csv
import io
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

from workflows import environment
from workflows.errors import InputError
from workflows.files.context import ReadContext
from workflows.files.delimited import FORMULA
from workflows.storage import Location

Row = Sequence[str | None]

_FORMULA = re.compile(rf"{FORMULA}|[\t\r]")
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?", re.ASCII)
# A spreadsheet shows such a number exactly as it was written.
_EXACT_NUMBER = re.compile(r"(0|-?[1-9]\d{0,9})(\.\d{0,4}[1-9])?", re.ASCII)
_XLSX_ROWS = 2**20
_XLSX_CHARACTERS = 2**15 - 1


def write_table(output: Location, header: Sequence[str], rows: Iterable[Row]) -> None:
    """Writes a table in the format that the file's ending names. The file is written whole or not at all."""
    ending = output.name.lower().rpartition(".")[2]
    write = {"csv": _csv, "xlsx": _xlsx, "jsonl": _json_lines}[ending]
    with output.create() as file:
        write(file, header, rows)


def _csv(file: BinaryIO, header: Sequence[str], rows: Iterable[Row]) -> None:
    file.write(b"\xef\xbb\xbf")  # Without this mark, Excel would not take the file for UTF-8.
    for row in chain([header], rows):
        safe = (f"'{cell}" if cell and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell for cell in row)
        line = io.StringIO()
        # Every cell is quoted, since a spreadsheet that splits at semicolons would split a bare one.
        csv.writer(line, quoting=csv.QUOTE_ALL).writerow(safe)
        file.write(line.getvalue().encode())


def _json_lines(file: BinaryIO, header: Sequence[str], rows: Iterable[Row]) -> None:
    for row in rows:
        file.write(f"{json.dumps(dict(zip(header, row, strict=True)), ensure_ascii=False)}\n".encode())


def _xlsx(file: BinaryIO, header: Sequence[str], rows: Iterable[Row]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(text: str | None) -> Any:
        if not text:
            return None
        if _EXACT_NUMBER.fullmatch(text):
            return json.loads(text)
        made = WriteOnlyCell(sheet, _NOT_IN_XML.sub(" ", text))
        made.data_type = "s"
        return made

    with tempfile.TemporaryFile() as scratch:  # A zip archive needs a file that can seek.
        try:
            for number, row in enumerate(chain([header], rows), 1):
                if number > _XLSX_ROWS or any(len(text or "") > _XLSX_CHARACTERS for text in row):
                    raise InputError(f"Row {number:,} is past what xlsx can hold. Give an --output that ends in .csv.")
                sheet.append(list(map(cell, row)))
        finally:
            book.save(scratch)
        scratch.seek(0)
        shutil.copyfileobj(scratch, file)


def check_output(output: Location, endings: Sequence[str], data: str, context: ReadContext) -> None:
    """Raises an error if the output has the wrong ending, is a folder, is one of the input files or would be lost."""
    if not output.name.lower().endswith(tuple(endings)) or output.is_folder():
        raise InputError(f"Cannot write the answers to {output}. Give a file that ends in {' or '.join(endings)}.")
    if is_input(output, data, context):
        raise InputError(f"{output} is part of the input. Give another --output.")
    if output.is_local and environment.ends_with_the_job(Path(output.path)):
        raise InputError(f"{output} is in this job's working folder, which Ray deletes. Give a place such as s3://.")


def is_input(file: Location, data: str, context: ReadContext) -> bool:
    """Tells whether a file is one of those that `data` names, even by way of a link."""
    return _real_path(file) in (_real_path(each.file) for each in context.find(Location.parse(data)))


def _real_path(file: Location) -> str:
    return os.path.realpath(file.path) if file.is_local else file.path
