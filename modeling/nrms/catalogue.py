"""Articles as the model sees them. Outside ids become inside row numbers here, and only here."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from modeling.manifest import read_json, write_json
from modeling.rows import Ragged

UNKNOWN = -1


class Article(NamedTuple):
    id: str
    title: str
    category: str = ""
    abstract: str = ""
    published: float | None = None  # seconds since 1970, as every time is


@dataclass
class Catalogue:
    ids: list[str] = field(default_factory=list)
    titles: list[str] = field(default_factory=list)
    categories: list[str] = field(default_factory=list)
    abstracts: list[str] = field(default_factory=list)
    published: list[float | None] = field(default_factory=list)
    clicks: list[int] = field(default_factory=list)  # in the training data

    @classmethod
    def of(cls, articles: Iterable[Article]) -> "Catalogue":
        return cls().updated(articles)

    @classmethod
    def load(cls, path: Path) -> "Catalogue":
        stored = read_json(path)
        blank = {"categories": "", "abstracts": "", "published": None}  # format 1 has none of these
        return cls(**{name: [value] * len(stored["ids"]) for name, value in blank.items()} | stored)

    def save(self, path: Path) -> None:
        write_json(path, self._columns())

    def _columns(self) -> dict[str, list]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, row: int) -> Article:
        return Article(self.ids[row], self.titles[row], self.categories[row], self.abstracts[row], self.published[row])

    @property
    def articles(self) -> list[Article]:
        return list(map(Article, self.ids, self.titles, self.categories, self.abstracts, self.published))

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {article: row for row, article in enumerate(self.ids)}

    def rows(self, ids: Iterable[str]) -> np.ndarray:
        return np.array([self._rows.get(article, UNKNOWN) for article in ids], np.int64)

    def find(self, article: str) -> Article | None:
        return self[self._rows[article]] if article in self._rows else None

    def put(self, articles: Sequence[Article]) -> np.ndarray:
        """Add or replace these articles, and give their rows. Known ones keep their rows and their clicks."""
        rows = [self._rows.setdefault(article.id, len(self._rows)) for article in articles]
        added = [0] * (len(self._rows) - len(self))
        for column in self._columns().values():
            column.extend(added)
        for row, article in zip(rows, articles, strict=True):
            self.ids[row], self.titles[row], self.categories[row], self.abstracts[row], self.published[row] = article
        return np.array(rows, np.int64)

    def updated(self, articles: Iterable[Article]) -> "Catalogue":
        """A copy that has these articles too."""
        copy = Catalogue(**{name: list(column) for name, column in self._columns().items()})
        copy.put(list(articles))
        return copy


def tiebreaks(ids: Iterable[str]) -> np.ndarray:
    """Equal scores are ordered by a hash of the id: a log's own order often puts the clicks first."""
    return np.array([zlib.crc32(article.encode()) for article in ids], np.int64)


def usable_history(histories: Ragged, clicks: int) -> Ragged:
    """The newest clicks on known articles. Training and serving both cut histories here."""
    return histories.keep(histories.values != UNKNOWN).last(clicks)


def with_rows(column: np.ndarray, rows: np.ndarray, values: object, blank: float = 0) -> np.ndarray:
    """A column beside a catalogue, with these rows set. It grows if they are new."""
    if (missing := rows.max(initial=-1) + 1 - len(column)) > 0:
        column = np.concatenate([column, np.full(missing, blank, column.dtype)])
    column[rows] = values
    return column
