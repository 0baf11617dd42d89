"""Articles as the model sees them. Outside ids become inside row numbers here, and only here."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from modeling.manifest import read_json, write_json
from modeling.rows import Ragged

UNKNOWN = -1


@dataclass(frozen=True)
class Catalogue:
    ids: list[str]
    titles: list[str]
    clicks: list[int]  # in the training data

    @classmethod
    def unclicked(cls, ids: Sequence[str], titles: Sequence[str]) -> "Catalogue":
        return cls(list(ids), list(titles), [0] * len(ids))

    @classmethod
    def load(cls, path: Path) -> "Catalogue":
        return cls(**read_json(path))

    def save(self, path: Path) -> None:
        write_json(path, asdict(self))

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {article: row for row, article in enumerate(self.ids)}

    def rows(self, ids: Iterable[str]) -> np.ndarray:
        return np.array([self._rows.get(article, UNKNOWN) for article in ids], np.int64)

    @cached_property
    def tiebreaks(self) -> np.ndarray:
        return tiebreaks(self.ids)

    def updated(self, ids: Sequence[str], titles: Sequence[str]) -> "Catalogue":
        """With these articles added or retitled. Known articles keep their rows and their clicks."""
        merged = dict(zip(self.ids, self.titles, strict=True)) | dict(zip(ids, titles, strict=True))
        return Catalogue(list(merged), list(merged.values()), self.clicks + [0] * (len(merged) - len(self)))


def tiebreaks(ids: Iterable[str]) -> np.ndarray:
    """Equal scores are ordered by a hash of the id: a log's own order often puts the clicks first."""
    return np.array([zlib.crc32(article.encode()) for article in ids], np.int64)


def usable_history(histories: Ragged, clicks: int) -> Ragged:
    """The newest clicks on known articles. Training and serving both cut histories here."""
    return histories.keep(histories.values != UNKNOWN).last(clicks)
