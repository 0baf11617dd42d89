"""Parses ids, flags and prose from a table's text cells."""

import html
import re
from html.parser import HTMLParser

import polars as pl

from workflows.files.validation import Place, RowValidator

MAX_ID = 256

_YES = ("1", "true", "t", "yes", "y", "click", "clicked", "是")
_NO = ("0", "false", "f", "no", "n", "impression", "shown", "否")
_BLOCKS = "p|div|br|hr|li|ul|ol|dl|dt|dd|h[1-6]|table|thead|tbody|tr|td|th|blockquote|section|article|img|body|html"
_INLINE = "a|b|i|u|em|strong|span|font|sup|sub|small|meta|style|script|iframe"
_TAG = rf"(?i)</(?:{_BLOCKS}|{_INLINE})\s*>|<(?:{_BLOCKS}|meta)(?:\s[^<>]*)?/?>|<!--"
_ENTITY = r"&(?:[a-zA-Z]{2,8}\d?\d?|#\d{1,7}|#[xX][0-9a-fA-F]{1,6});"


def check_ids(
    rows: pl.DataFrame, column: str, validator: RowValidator, place: Place, optional: bool = False
) -> pl.DataFrame:
    """Rejects the rows whose id is missing, too long, or rounded by a spreadsheet, and returns the others."""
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


def parse_flags(rows: pl.DataFrame, column: str, validator: RowValidator, place: Place) -> pl.DataFrame:
    """Turns a column of words such as yes and no into booleans, and rejects the rows with any other word."""
    word = pl.col(column).fill_null("").str.to_lowercase().str.replace(r"^([01])(?:[.,]0+)?(?:e\+?0+)?$", "$1")
    rows = validator.reject(
        rows,
        place,
        ~word.is_in([*_YES, *_NO]),
        lambda row: f"{column} is {(row[column] or '')[:40]!r}. Write 1 or 0, true or false, or yes or no.",
    )
    return rows.with_columns(word.is_in(_YES))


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


def without_html(texts: pl.Series) -> pl.Series:
    """Removes HTML tags and decodes entities. Text that only looks like markup, such as `size <M>`, stays."""
    places = texts.str.contains(f"{_TAG}|{_ENTITY}").fill_null(False).arg_true()
    if not len(places):
        return texts
    return texts.clone().scatter(places, [_text_of(text) for text in texts.gather(places)])


def _text_of(markup: str) -> str:
    if not re.search(_TAG, markup):
        return re.sub(_ENTITY, lambda entity: html.unescape(entity.group()), markup)
    parser = _Prose()
    # The parser raises an error at a marked section (`<![`) that it does not know.
    parser.feed(re.sub(r"<!\[", "&lt;![", markup))
    parser.close()
    return "".join(parser.pieces)


class _Prose(HTMLParser):
    """An HTML parser that collects the visible text, with a space at each edge of a block."""

    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.handle_endtag(tag)

    def handle_endtag(self, tag: str) -> None:
        if re.fullmatch(_BLOCKS, tag):
            self.pieces.append(" ")

    def handle_data(self, data: str) -> None:
        if self.cdata_elem not in ("script", "style"):
            self.pieces.append(data)
