"""Saves one table in the many ways that people save tables."""

import csv
import gzip
import io
import json
import zipfile

import openpyxl
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from workflows.commands.specs import SPECS
from workflows.files.context import ReadContext
from workflows.files.options import ReadOptions


def opened(kind, path, answers=False, **options):
    return SPECS[kind].open_screened(str(path), ReadContext(ReadOptions(**options)), answers)


def read(kind, path, answers=False, **options):
    """Reads a file's rows as dictionaries, without the fields that they lack."""
    chunks = opened(kind, path, answers, **options).rows.chunks
    rows = pl.concat(chunk.read() for chunk in chunks).drop("row").to_dicts()
    return [{name: value for name, value in row.items() if value is not None} for row in rows]


def delimited(table, delimiter=",", quoting=csv.QUOTE_MINIMAL, ending="\n"):
    csv.writer(text := io.StringIO(), delimiter=delimiter, quoting=quoting, lineterminator=ending).writerows(table)
    return text.getvalue()


def objects(table):
    return [dict(zip(table[0], row, strict=True)) for row in table[1:]]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, table in sheets.items():
        sheet = book.create_sheet(name)
        for row in table:
            sheet.append(row)
    book.save(sink := io.BytesIO())
    return sink.getvalue()


def parquet(table):
    pq.write_table(pa.Table.from_pylist(objects(table)), sink := io.BytesIO(), row_group_size=2)
    return sink.getvalue()


def zipped(members):
    with zipfile.ZipFile(sink := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return sink.getvalue()


def _untidy(table):
    header = [f" {name.upper()} " for name in table[0]]
    return [["Export of March"], [], header, *(each for row in table[1:] for each in (row, [""] * len(row)))]


FORMATS = {
    "CSV": lambda table: delimited(table).encode(),
    "quoted CSV with CRLF": lambda table: delimited(table, quoting=csv.QUOTE_ALL, ending="\r\n").encode("utf-8-sig"),
    "semicolons": lambda table: delimited(table, ";").encode(),
    "TSV": lambda table: delimited(table, "\t").encode(),
    "UTF-16": lambda table: delimited(table, "\t", ending="\r\n").encode("utf-16"),
    "JSON Lines": lambda table: "\n".join(json.dumps(row) for row in objects(table)).encode(),
    "JSON": lambda table: json.dumps(objects(table), indent=1, ensure_ascii=False).encode(),
    "Parquet": parquet,
    "xlsx": lambda table: workbook(data=table),
}
SAVINGS = {
    **FORMATS,
    "UTF-16 without a mark": lambda table: delimited(table).encode("utf-16-be"),
    "GB18030": lambda table: delimited(table).encode("gb18030"),
    "carriage returns": lambda table: delimited(table, ending="\r", quoting=csv.QUOTE_ALL).encode(),
    "untidy CSV": lambda table: delimited(_untidy(table)).encode(),
    "Excel's hint": lambda table: f"sep=;\n{delimited(table, ';')}".encode(),
    "trailing commas": lambda table: delimited([[*row, "", ""] for row in table]).encode(),
    "joined files": lambda table: (delimited(table[:2]) + delimited(table[:1] + table[2:])).encode(),
    "wrapped JSON": lambda table: json.dumps({"tags": ["a"], "rows": objects(table), "count": 2}).encode("utf-8-sig"),
    "untidy xlsx": lambda table: workbook(notes=[["Ask before editing"]], data=_untidy(table)),
    "gzip": lambda table: gzip.compress(delimited(table).encode("gb18030")),
    "gzipped Parquet": lambda table: gzip.compress(parquet(table)),
}
