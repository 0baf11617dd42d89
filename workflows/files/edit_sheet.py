"""Copies a workbook with some cells of one sheet replaced.

The sheet's XML is edited directly, since openpyxl would drop charts, and the values that formulas last had.
"""

import posixpath
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any

from lxml import etree
from openpyxl.formula.translate import Translator
from openpyxl.utils import column_index_from_string, get_column_letter

from workflows.errors import RunError
from workflows.files.edit_delimited import Edit
from workflows.files.sheets import SheetTable
from workflows.storage import Location

# Excel rebuilds this list of formulas if it is missing, but calls the workbook damaged if it is out of date.
_FORMULA_LIST = "xl/calcChain.xml"
_RELATIONS = "xl/_rels/workbook.xml.rels"
_INDEXES = ("[Content_Types].xml", _RELATIONS)


def edit_sheet(table: SheetTable, edits: Iterable[Edit], output: Location) -> None:
    """Writes the edited copy. The edits come in the order of their rows, and each new cell is stored as text."""
    with table.stream.open() as file, zipfile.ZipFile(file) as book, tempfile.TemporaryFile() as scratch:
        member = _member_of(book, table.sheet)
        sheet = _parse(book, member)
        _apply(sheet, edits, table.place.file)

        with zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as copy:  # A zip archive needs a file that can seek.
            for name in book.namelist():
                if name == member:
                    copy.writestr(name, etree.tostring(sheet, encoding="UTF-8", standalone=True))
                elif name in _INDEXES:
                    copy.writestr(name, re.sub(rb"<[^<>]*calcChain[^<>]*/>", b"", book.read(name)))
                elif name != _FORMULA_LIST:
                    copy.writestr(name, book.read(name))
        scratch.seek(0)
        with output.create() as sink:
            shutil.copyfileobj(scratch, sink)


def _parse(book: zipfile.ZipFile, member: str) -> Any:
    with book.open(member) as file:
        return etree.parse(file, etree.XMLParser(resolve_entities=False))


def _member_of(book: zipfile.ZipFile, sheet: str) -> str:
    """Returns the name of the archive's file that holds a sheet."""
    (relation,) = _parse(book, "xl/workbook.xml").xpath(
        "//*[local-name()='sheet'][@name=$name]/@*[local-name()='id']", name=sheet
    )
    (target,) = _parse(book, _RELATIONS).xpath("//*[@Id=$id]/@Target", id=relation)
    return posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")


def _apply(sheet: Any, edits: Iterable[Edit], name: str) -> None:
    rows = _numbered(sheet.iterfind("{*}sheetData/{*}row"))
    for wanted, changes in edits:
        row = next((row for number, row in rows if number == wanted + 1), None)
        if row is None:
            raise RunError(f"{name} has changed since it was read. Run the command again.")
        for at, text in changes.items():
            cell = _cell(row, wanted + 1, at + 1)
            _unshare_formula(sheet, cell)
            _set_text(cell, text)


def _numbered(elements: Iterable[Any]) -> Iterator[tuple[int, Any]]:
    """Numbers a sheet's rows or a row's cells from 1. One that states no place follows the one before it."""
    number = 0
    for element in elements:
        place = element.get("r", str(number + 1))
        number = int(place) if place.isdigit() else column_index_from_string(place.rstrip("0123456789"))
        yield number, element


def _cell(row: Any, number: int, column: int) -> Any:
    """Finds a row's cell, or adds it, since empty cells are not stored."""
    cells = dict(_numbered(row.iterfind("{*}c")))
    if column not in cells:
        cells[column] = row.makeelement(etree.QName(row, "c"), r=f"{get_column_letter(column)}{number}")
        row.insert(sorted(cells).index(column), cells[column])
        row.attrib.pop("spans", None)
    return cells[column]


def _unshare_formula(sheet: Any, cell: Any) -> None:
    """Gives the cells that borrow this cell's formula their own copies, so that they outlast it."""
    formula = cell.find("{*}f[@t='shared'][@ref]")
    if formula is None:
        return
    translator = Translator(f"={formula.text}", cell.get("r"))
    for other in sheet.findall(f"{{*}}sheetData/{{*}}row/{{*}}c/{{*}}f[@si='{int(formula.get('si'))}']"):
        other.attrib.clear()
        other.text = translator.translate_formula(other.getparent().get("r")).removeprefix("=")


def _set_text(cell: Any, text: str) -> None:
    kept = {name: value for name, value in cell.items() if name in ("r", "s")}  # These are its place and its style.
    cell.clear()
    cell.attrib.update(kept | {"t": "inlineStr"})
    etree.SubElement(etree.SubElement(cell, etree.QName(cell, "is")), etree.QName(cell, "t")).text = text
