"""Finds a set of products, and tells which format it is in."""

from workflows.errors import InputError
from workflows.files.chunks import Dataset
from workflows.files.context import Table
from workflows.files.reading import Reading
from workflows.files.streams import Stream
from workflows.products.readers import taodescribe
from workflows.products.readers.tables import open_tables
from workflows.storage import Location

_TABLES = (".csv", ".tsv", ".tab", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".pq", ".xlsx", ".xls")


def open_products(location: Location, reading: Reading) -> tuple[str, Dataset, list[Table]]:
    found = reading.context.find(location)
    if aligned := taodescribe.open_aligned(location, found, reading):
        return *aligned, []
    if not (tables := _tables(found)):
        raise InputError(
            f"There are no products at {location}: it does not exist, or holds no table. Give a catalogue (CSV, TSV, "
            "JSON, Parquet or xlsx), or the stem of STEM.title and STEM.desc."
        )
    if len(tables) > 1:
        reading.context.say(f"Reading {len(tables):,} files as one, from {tables[0]} to {tables[-1]}.")
    return open_tables(str(location), tables, reading)


def _tables(found: list[Stream]) -> list[Stream]:
    """A folder may hold pictures too."""
    return found if len(found) == 1 else [each for each in found if each.name.endswith(_TABLES) or "." not in each.name]
