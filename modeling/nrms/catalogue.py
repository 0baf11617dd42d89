"""Articles as the model sees them. Outside ids become inside row numbers here, and only here."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from modeling.manifest import read_json, write_json
from modeling.rows import Ragged

UNKNOWN = -1


class Article(NamedTuple):
    id: str
    title: str
    category: str = ""
    abstract: str = ""
    published: float | None = None  # Like every time, this is in seconds since 1970.
    expires: float | None = None
    url: str = ""
    image: str = ""
    tags: Sequence[str] = ()
    attributes: Mapping[str, Any] = {}


_DETAILS = Article._fields.index("expires")  # The fields from here on are details, which no model reads.
_NO_DETAILS = tuple(Article("", ""))[_DETAILS:]


@dataclass
class Catalogue:
    """The known articles as columns, with one row for each article."""

    ids: list[str] = field(default_factory=list)
    titles: list[str] = field(default_factory=list)
    categories: list[str] = field(default_factory=list)
    abstracts: list[str] = field(default_factory=list)
    published: list[float | None] = field(default_factory=list)
    clicks: list[int] = field(default_factory=list)  # These are the clicks in the training data.
    details: dict[str, tuple] = field(default_factory=dict)  # These are by id, for the articles that have any.

    @classmethod
    def of(cls, articles: Iterable[Article]) -> "Catalogue":
        return cls().updated(articles)

    @classmethod
    def load(cls, path: Path) -> "Catalogue":
        stored = read_json(path)
        blank = {"categories": "", "abstracts": "", "published": None}  # Format 1 has none of these columns.
        blank_columns = {name: [value] * len(stored["ids"]) for name, value in blank.items()}
        details = {
            article: Article("", "", **values | {"tags": tuple(values["tags"])})[_DETAILS:]
            for article, values in stored.pop("details", {}).items()
        }
        return cls(**(blank_columns | stored), details=details)

    def save(self, path: Path) -> None:
        names = Article._fields[_DETAILS:]
        details = {article: dict(zip(names, values, strict=True)) for article, values in self.details.items()}
        write_json(path, {**self._columns(), "details": details})

    def _columns(self) -> dict[str, list]:
        return {each.name: getattr(self, each.name) for each in fields(self) if each.name != "details"}

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, row: int) -> Article:
        texts = self.ids[row], self.titles[row], self.categories[row], self.abstracts[row]
        return Article(*texts, self.published[row], *self.details.get(self.ids[row], ()))

    @property
    def articles(self) -> list[Article]:
        return [self[row] for row in range(len(self))]

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {article: row for row, article in enumerate(self.ids)}

    def rows(self, ids: Iterable[str]) -> np.ndarray:
        """Returns the row of each id, or UNKNOWN for an id that is not in the catalogue."""
        return np.array([self._rows.get(article, UNKNOWN) for article in ids], np.int64)

    def find(self, article: str) -> Article | None:
        return self[self._rows[article]] if article in self._rows else None

    def put(self, articles: Sequence[Article]) -> np.ndarray:
        """Adds or replaces articles, and returns their rows. Known ones keep their rows and their clicks."""
        rows = [self._rows.setdefault(article.id, len(self._rows)) for article in articles]
        added = [0] * (len(self._rows) - len(self))
        for column in self._columns().values():
            column.extend(added)
        for row, article in zip(rows, articles, strict=True):
            self.ids[row], self.titles[row], self.categories[row], self.abstracts[row] = article[:4]
            self.published[row] = article.published
            if article[_DETAILS:] == _NO_DETAILS:
                self.details.pop(article.id, None)
            else:
                self.details[article.id] = article[_DETAILS:]
        return np.array(rows, np.int64)

    def updated(self, articles: Iterable[Article]) -> "Catalogue":
        """Returns a copy of the catalogue with these articles added or replaced."""
        copy = Catalogue(**{name: list(column) for name, column in self._columns().items()}, details=dict(self.details))
        copy.put(list(articles))
        return copy


def tiebreaks(ids: Iterable[str]) -> np.ndarray:
    """Hashes each id, to order equal scores by. A log's own order would not do, as it often puts the clicks first."""
    return np.array([zlib.crc32(article.encode()) for article in ids], np.int64)


def usable_history(histories: Ragged, clicks: int) -> Ragged:
    """Keeps each history's newest clicks on known articles. Training and serving both cut histories here."""
    return histories.keep(histories.values != UNKNOWN).last(clicks)


def with_rows(column: np.ndarray, rows: np.ndarray, values: object, blank: float = 0) -> np.ndarray:
    """Sets rows of an array that has an entry for each article, and returns it, or a longer copy if rows are new."""
    missing = rows.max(initial=-1) + 1 - len(column)
    if missing > 0:
        column = np.concatenate([column, np.full(missing, blank, column.dtype)])
    column[rows] = values
    return column
