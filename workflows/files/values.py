"""Parses ids and prose from a table's text cells."""

from collections.abc import Sequence

import polars as pl

from workflows.files.markup import plain_text
from workflows.files.validation import Place, RowValidator

MAX_ID = 256
NULLS = ("null", "NULL", "Null", "nan", "NaN", "\\N", "<NA>", "#N/A", "N/A", "n/a", "undefined", "-")


def check_ids(
    rows: pl.DataFrame, column: str, validator: RowValidator, place: Place, optional: bool = False
) -> pl.DataFrame:
    """Rejects the rows whose id is missing, too long, or rounded by a spreadsheet, and returns the others."""
    rows = rows.with_columns(whole_numbers(pl.col(column)).alias(column))
    value = pl.col(column).fill_null("")
    if not optional:
        rows = validator.reject(rows, place, value == "", f"the {column} is empty. Fill it in or remove the line.")
    too_long = f"the {column} has more than {MAX_ID} characters. Check the columns."
    rows = validator.reject(rows, place, value.str.len_chars() > MAX_ID, too_long)
    return validator.reject(
        rows,
        place,
        value.str.contains(r"^\d(?:[.,]\d+)?[eE]\+\d\d$"),
        lambda row: f"the {column} {row[column]} is a number that has lost digits. Export that column as text.",
    )


def whole_numbers(ids: pl.Expr) -> pl.Expr:
    """Turns 101.0 into 101, since a column of integers with gaps is often saved as floats."""
    return pl.when(ids.str.ends_with(".0")).then(ids.str.replace(r"^(\d{1,15})\.0$", "$1")).otherwise(ids)


def id_lists(cells: pl.Series) -> pl.Series:
    """Splits each cell into ids, however it was written: `1 2`, `1|2`, `1,2` or `["1", "2"]`."""
    if cells.dtype != pl.String:
        return cells.fill_null([])
    if cells.str.contains_any(["  ", "\t", "\n", "\r", "\xa0", "\u3000", ",", ";", "|", "["]).any():
        return cells.fill_null("").str.extract_all(r"""[^\s,;|\[\]"']+""")
    return cells.replace("", None).str.split(" ").fill_null([])  # This is several times quicker than a pattern.


def without_placeholders(
    rows: pl.DataFrame, column: str, validator: RowValidator, place: Place, outcome: str, words: Sequence[str] = NULLS
) -> pl.DataFrame:
    """Empties the cells in which a database or a script wrote its word for nothing, and warns of them."""
    is_placeholder = pl.col(column).is_in(words)
    if not validator.doubt(rows, place, is_placeholder, f"the {column} is a placeholder, such as NULL. {outcome}"):
        return rows
    return rows.with_columns(pl.when(is_placeholder).then(pl.lit("")).otherwise(column).alias(column))


def prose(rows: pl.DataFrame, column: str, validator: RowValidator, place: Place) -> pl.DataFrame:
    """Makes a column's texts plain, and rejects the rows that have an object there, such as one text a language."""
    rows = rows.with_columns(one_line(plain_text(rows[column])))
    cause = f"the {column} is an object, not a text. Name one of its keys, as in --column {column}=NAME.KEY."
    return validator.reject(rows, place, pl.col(column).str.contains(r"""^\[?\{\s*["'][^"']*["']\s*:.*\}\]?$"""), cause)


def one_line(texts: pl.Series) -> pl.Series:
    """Replaces line breaks, control characters and runs of spaces with one space."""
    return composed(texts.str.replace_all(r"[\x00-\x20\xa0]{2,}|[\x00-\x1f\xa0]", " ").str.strip_chars())


def composed(texts: pl.Series) -> pl.Series:
    """Joins letters with their accents, since macOS may save é as an e and an accent.

    Few texts have any such mark, so only those are normalised.
    """
    places = texts.str.contains(r"[\p{M}\u1100-\u11ff]").fill_null(False).arg_true()
    if not len(places):
        return texts
    return texts.clone().scatter(places, texts.gather(places).str.normalize("NFC"))
