"""Finds a set of products, and tells which format it is in."""

from collections.abc import Sequence
from dataclasses import dataclass

from workflows.errors import InputError
from workflows.files.context import ReadContext, Table
from workflows.files.paths import TABLE_ENDINGS
from workflows.files.streams import Stream
from workflows.products.readers import approved, taodescribe
from workflows.products.readers.tables import Source, open_tables
from workflows.stages.data import Data
from workflows.storage import Location


@dataclass(frozen=True)
class Products(Data):
    """Products whose chunks have the columns of `rows.PRODUCTS`."""

    sources: Sequence[Source] = ()  # Line-aligned files have none.

    @property
    def originals(self) -> list[Table]:
        """Lists the catalogue's tables as they came, with all their columns."""
        return [source.table for source in self.sources]


def open_products(path: str, context: ReadContext) -> Products:
    """Opens products of any format. A new format gets a module beside this one, and a branch here."""
    location = Location.parse(path)
    found = context.find(location)
    if aligned := taodescribe.open_aligned(location, found, context):
        format_name, rows = aligned
        return Products(format_name, rows)

    if path == approved.PATH and not (found or location.is_folder()):
        return Products(approved.NAME, approved.open_approved(context))

    tables = _tables(found)
    if not tables:
        raise InputError(
            f"There are no products at {location}: it does not exist, or holds no table. Give a catalogue (CSV, TSV, "
            "JSON, Parquet or xlsx), or the stem of STEM.title and STEM.desc."
        )
    if len(tables) > 1:
        context.say(f"Reading {len(tables):,} files as one, from {tables[0]} to {tables[-1]}.")
    format_name, rows, sources = open_tables(str(location), tables, context)
    return Products(format_name, rows, sources)


def _tables(found: list[Stream]) -> list[Stream]:
    """Picks the files that may be tables, since a folder may hold pictures too. A single file always counts."""
    if len(found) == 1:
        return found
    tables = [each for each in found if each.name.endswith(TABLE_ENDINGS) or "." not in each.name]
    return [each for each in tables if not each.name.endswith(".xml")] or tables  # A sitemap is no catalogue.
