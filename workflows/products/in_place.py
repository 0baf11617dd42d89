"""Puts each text that is ok into the shop's own columns, in a copy of its file that the shop can import again."""

import heapq
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from workflows.errors import InputError
from workflows.files.columns import plain
from workflows.files.context import is_positional
from workflows.files.delimited import DelimitedTable
from workflows.files.edit_delimited import Edit, edit_delimited
from workflows.files.edit_sheet import edit_sheet
from workflows.files.sheets import SheetTable
from workflows.products.answers import Answer, Described
from workflows.products.cell_formats import as_html, as_plain
from workflows.products.readers.discovery import Products
from workflows.products.readers.filled import FilledRows
from workflows.products.readers.tables import Source
from workflows.products.review import ReviewList, review_file
from workflows.storage import Location
from workflows.terminal import note, warn

_TEXT_ENDINGS = (".csv", ".tsv", ".txt")
IN_PLACE_ENDINGS = (*_TEXT_ENDINGS, ".xlsx")

# These are the plain names of Shopify's and Magento's columns, and of Yoast's and Rank Math's for WooCommerce.
_SEO_COLUMNS = {
    "seo_title": "(seo|meta|metayoastwpseo|metarankmath)title",
    "meta_description": "(seo|meta|metarankmath)description|metayoastwpseometadesc",
}


@dataclass(frozen=True)
class InPlace:
    """A shop's file, and the columns of it that are to be written."""

    source: Source
    output: Location
    columns: dict[int, str]  # This maps each column's position to the field of an answer that goes there.
    extras: Sequence[str]
    only_empty: bool

    @classmethod
    def plan(cls, data: Products, output: Location, extras: Sequence[str], only_empty: bool) -> "InPlace":
        """Finds the columns, or raises an error if this catalogue cannot be given back as this output."""
        source = _only_source(data, output)
        columns = {source.columns["description"]: "description"}
        for field in (each for each in extras if each in _SEO_COLUMNS):
            names = enumerate(map(plain, source.table.header))
            found = [at for at, name in names if re.fullmatch(_SEO_COLUMNS[field], name) and at not in columns]
            columns |= dict.fromkeys(found, field)
            if not found:
                warn(
                    f"{source.table.place.file} has no column for the {field}, so that is not written. "
                    "Export the shop's SEO columns too, or leave out --seo."
                )
        return cls(source, output, columns, extras, only_empty)

    def write(self, described: Iterable[Described]) -> int:
        """Writes the copy and then the review file, and returns how many products that lists."""
        table = self.source.table
        with tempfile.TemporaryFile() as scratch:
            held_back = ReviewList(scratch, self.extras)
            edits = self._edits(described, held_back)
            if isinstance(table, SheetTable):
                edit_sheet(table, edits, self.output)
            else:
                assert isinstance(table, DelimitedTable)
                edit_delimited(table, edits, self.output, for_excel=not self.source.platform)
                if table.is_recoded:
                    note(f"{self.output} is in UTF-8, which {table.place.file} is not.")
            held_back.write(review_file(self.output))
        return held_back.count

    def _edits(self, described: Iterable[Described], held_back: ReviewList) -> Iterator[Edit]:
        """Yields the edits in the order of their rows, though a variant may lie far below its product."""
        filled = {at: FilledRows.of_column(self.source.table, at) if self.only_empty else () for at in self.columns}
        described_rows = filled[self.source.columns["description"]]
        waiting: list[Edit] = []
        replaced = 0
        for product, answer in described:
            cells = self._cells(answer) if answer["status"] == "ok" and not answer.get("fallback") else {}
            if self.source.columns["description"] not in cells:
                held_back.add(product, answer)
                continue
            replaced += bool(product["description"]) and not self.only_empty
            for row in self.source.targets.get(product["row"], [product["row"]]):
                if row not in described_rows:
                    heapq.heappush(waiting, (row, {at: cell for at, cell in cells.items() if row not in filled[at]}))
            while waiting and waiting[0][0] <= product["row"]:
                yield heapq.heappop(waiting)
        if replaced:
            note(f"{replaced:,} description(s) are replaced. The copy lacks any fact that only the old text had.")
        yield from sorted(waiting)

    def _cells(self, answer: Answer) -> dict[int, str]:
        """Formats an answer for its columns. A field that is empty leaves its cell as it was."""
        cells = {}
        for at, field in self.columns.items():
            if field == "description":
                formatted = as_html if self._takes_html(at) else as_plain
                cells[at] = formatted(answer[field], answer.get("bullets", ()))
            else:
                cells[at] = as_plain(answer[field] or "")
        return {at: cell for at, cell in cells.items() if cell}

    def _takes_html(self, at: int) -> bool:
        platform = self.source.platform
        return "html" in plain(self.source.table.header[at]) or bool(platform and platform.takes_html)


def _only_source(data: Products, output: Location) -> Source:
    if len(data.sources) > 1:
        raise InputError(f"--in-place gives one file back, and {data.rows.label} holds several. Give one at a time.")
    if not data.sources or not isinstance(data.sources[0].table, DelimitedTable | SheetTable):
        raise InputError(
            f"--in-place takes CSV, TSV or xlsx, which {data.rows.label} is not. Export one of those, or leave it out."
        )
    source = data.sources[0]
    name = source.table.place.file
    if "description" not in source.columns or is_positional(source.table):
        raise InputError(
            f"{name} has no description column for --in-place to fill. Add one named description, "
            "name yours with --column description=NAME, or leave out --in-place."
        )
    endings = (".xlsx",) if isinstance(source.table, SheetTable) else _TEXT_ENDINGS
    if not output.name.lower().endswith(endings):
        raise InputError(
            f"--in-place keeps the format of {name}. Give an --output that ends in {' or '.join(endings)}."
        )
    return source
