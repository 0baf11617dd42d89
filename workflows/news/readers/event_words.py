"""Decides which values of a log's event column are clicks, and which are showings."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from workflows.errors import InputError
from workflows.files.chunks import ChunkedFile
from workflows.files.options import ReadOptions
from workflows.files.validation import Place, RowValidator

# Each word for a click has the type of event that the server knows it by.
_CLICKS = {
    **dict.fromkeys(("click", "clicked", "tap", "open", "opened", "selectitem", "selectcontent", "点击"), "click"),
    **dict.fromkeys(("read", "阅读"), "read"),
    **dict.fromkeys(("cart", "addtocart", "addcart", "加购"), "cart"),
    **dict.fromkeys(("purchase", "transaction", "buy", "order", "购买"), "purchase"),
}
_VIEWS = frozenset(("view", "viewed", "pageview", "pv", "viewitem", "浏览"))
_SHOWINGS = {
    *("impression", "impressed", "imp", "shown", "show", "displayed", "exposure", "expose", "曝光", "展示"),
    *("viewitemlist", "notclicked", "noclick", "ignored", "skipped"),
}
_YES = frozenset(("1", "true", "t", "yes", "y", "是"))
_NO = frozenset(("0", "-1", "false", "f", "no", "n", "否"))
_SUBJECT = re.compile("^(article|item|product|story|news|content|post|rec|recommendation)(?=.)")
_MOST_WORDS = 1000


def words_of(values: pl.Series) -> pl.Series:
    """Spells `Add to cart` and `add_to_cart` as `addtocart`, 1.0 as `1`, and an empty value as `empty`."""
    words = values.fill_null("").str.to_lowercase().str.replace_all(r"(\p{L})[ _-]", "$1").str.strip_chars()
    return words.str.replace(r"^(-?\d)(?:[.,]0+)?(?:e\+?0+)?$", "$1").replace("", "empty")


def named_words(listed: str | None) -> frozenset[str]:
    return frozenset(words_of(pl.Series(listed.split(",")))) if listed else frozenset()


def _stem(word: str) -> str:
    return _SUBJECT.sub("", word)


def types_of(values: pl.Series) -> pl.Series:
    """Returns the type of click that each value names. Any other value is a plain click."""
    distinct = values.drop_nulls().unique()
    types = ["view" if stem in _VIEWS else _CLICKS.get(stem, "click") for stem in map(_stem, words_of(distinct))]
    return values.replace_strict(distinct, types, default="click", return_dtype=pl.String)


def are_flags(words: Iterable[str]) -> bool:
    return set(words) <= _YES | _NO


def any_is_showing(words: Iterable[str]) -> bool:
    return any(_stem(word) in _SHOWINGS for word in words)


def any_is_click(words: Iterable[str]) -> bool:
    return any(_stem(word) in _CLICKS.keys() | _VIEWS for word in words)


@dataclass(frozen=True)
class EventWords:
    """The meaning of each value of an event column."""

    clicked: frozenset[str]  # The user's own lists replace the usual words.
    shown: frozenset[str]
    views_are_clicks: bool

    @classmethod
    def for_column(cls, files: Sequence[ChunkedFile], options: ReadOptions) -> "EventWords":
        """Reads the column as far as is needed, and asks for --clicked and --shown if its values leave a doubt."""
        clicked = named_words(options.clicked)
        shown = named_words(options.shown)
        if clicked & shown:
            raise InputError(f"--clicked and --shown both have {min(clicked & shown)}. Leave it out of one.")

        counts = Counter[str]()
        for values in (values for file in files for values in file.column("clicked")):
            distinct = values.value_counts().head(_MOST_WORDS)
            for word, value, count in zip(words_of(distinct["clicked"]), *distinct, strict=True):
                counts[value if word != "empty" else word] += count
            found = set(words_of(pl.Series(list(counts), dtype=pl.String)))
            if (found and clicked | shown <= found and not _VIEWS & set(map(_stem, found))) or len(found) > _MOST_WORDS:
                break

        words = dict(zip(counts, words_of(pl.Series(list(counts), dtype=pl.String)), strict=True))
        stems = set(map(_stem, words.values()))
        # Beside purchases a view is a visit to a page. Beside clicks, or alone, it could as well be a showing.
        is_funnel = bool(stems & _CLICKS.keys()) or stems <= _VIEWS - {"view", "viewed"}
        is_plain = not stems & (_SHOWINGS | {stem for stem, kind in _CLICKS.items() if kind == "click"})
        meanings = cls(clicked, shown, views_are_clicks=is_funnel and is_plain and bool(stems & _VIEWS))

        listed = ", ".join(f"{value[:30]!r} ({count:,})" for value, count in counts.most_common(12))
        if absent := (clicked | shown) - set(words.values()) if not clicked & set(words.values()) else set():
            raise InputError(f"{files[0].name} has no event {min(absent)!r}. It has {listed}. Name some of those.")
        unclear = [value for value, word in words.items() if meanings._meaning(word) is None]
        is_common = sum(counts[value] for value in unclear) > counts.total() / 5
        if not clicked and (is_common or any(_stem(words[value]) in _VIEWS for value in unclear)):
            raise InputError(
                f"{files[0].name}: is {unclear[0][:30]!r} a click, or only a showing? The events are {listed}. "
                "Name the clicks with --clicked V,V and any showings with --shown V,V. Other events are left out."
            )
        return meanings

    def _meaning(self, word: str) -> bool | None:
        """Returns True for a click, False for a showing, and None for any other word."""
        if word in self.clicked | self.shown:
            return word in self.clicked
        stem = _stem(word)
        if not self.clicked and (word in _YES or stem in _CLICKS or (stem in _VIEWS and self.views_are_clicks)):
            return True
        return False if not self.shown and (word in _NO or stem in _SHOWINGS) else None

    def apply(self, rows: pl.DataFrame, validator: RowValidator, place: Place) -> pl.DataFrame:
        """Turns `clicked` into booleans and adds `kind`, the type of a click. Other events are left out, or are bad."""
        values = rows["clicked"].fill_null("")
        distinct = values.unique()
        meanings = pl.Series([self._meaning(word) for word in words_of(distinct)], dtype=pl.Boolean)
        table = pl.DataFrame({"clicked": distinct, "is_click": meanings, "kind": types_of(distinct)})
        rows = rows.with_columns(values).join(table, "clicked", "left", maintain_order="left")
        is_other = pl.col("is_click").is_null()
        if self.clicked:
            validator.doubt(rows, place, is_other, "neither --clicked nor --shown names the event, so it is left out.")
        else:
            validator.reject(rows, place, is_other, _unknown_event)
        return rows.filter(~is_other).with_columns(clicked="is_click").drop("is_click")


def _unknown_event(row: dict) -> str:
    value = row["clicked"][:40]
    blank = "" if value else " The word `empty` stands for this one."
    return f"clicked is {value!r}. Write 1 or 0, or name the values with --clicked V,V and --shown V,V.{blank}"
