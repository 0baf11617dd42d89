"""Generates data of realistic size and shape. Its words follow Zipf's law, and its texts have no meaning."""

from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl
import rjieba

_ROWS_AT_ONCE = 100_000
_TRIPLES_PER_ABSTRACT = 17
_KINDS = ["一种产品", "一种材料", "一个地方", "一家公司", "某人演唱的歌曲", "一部小说", "汉语词语"]


class Generator:
    """A seeded writer of knowledge dumps, product files and click logs."""

    def __init__(self) -> None:
        self._chance = np.random.default_rng(0)
        common = b"".join(bytes([high, low]) for high in range(0xB0, 0xD7) for low in range(0xA1, 0xFF))
        self._characters = pl.Series(self._chance.permutation(list(common.decode("gb2312"))))

    def zipf(self, size: int, count: int) -> np.ndarray:
        """Draws `count` numbers below `size`, with the small ones more likely, as by Zipf's law."""
        weights = np.cumsum(1 / (np.arange(size) + 10))
        return weights.searchsorted(self._chance.random(count) * weights[-1])

    def _joined(self, parts: pl.Series, picks: np.ndarray, lengths: np.ndarray, separator: str = "") -> pl.Series:
        owners = pl.Series(np.repeat(np.arange(len(lengths)), lengths)).set_sorted()
        table = pl.DataFrame({"owner": owners, "part": parts.gather(picks)})
        return table.group_by("owner", maintain_order=True).agg("part")["part"].list.join(separator)

    def _texts(self, parts: pl.Series, count: int, fewest: int, most: int, separator: str = "") -> pl.Series:
        """Makes `count` texts, each of `fewest` to `most` parts that are drawn by Zipf's law."""
        lengths = self._chance.integers(fewest, most + 1, count)
        return self._joined(parts, self.zipf(len(parts), lengths.sum()), lengths, separator)

    def _evenly(self, parts: pl.Series, count: int, fewest: int, most: int) -> pl.Series:
        """Makes `count` texts, each of `fewest` to `most` parts that are drawn uniformly."""
        lengths = self._chance.integers(fewest, most + 1, count)
        return self._joined(parts, self._chance.integers(len(parts), size=lengths.sum()), lengths)

    @cached_property
    def words(self) -> pl.Series:
        """Returns random character pairs that the segmenter knows as words, then made-up brands that it does not."""
        pairs = " ".join(self._evenly(self._characters, 6_000_000, 2, 2))
        known = pl.Series([word for word in rjieba.cut(pairs, False) if len(word) == 2])
        return pl.concat([known, self._evenly(self._characters, 30_000, 3, 3)]).unique(maintain_order=True)

    @cached_property
    def _clauses(self) -> pl.Series:
        return self._texts(self.words, 300_000, 3, 7) + "，"

    def dump(self, path: Path, abstracts: int) -> None:
        """Writes a knowledge dump in which every word has 1 to 8 senses.

        The other names are any two characters, compounds and longer strings.
        """
        senses = self._chance.integers(1, 9, len(self.words))
        names = self.words.gather(np.repeat(np.arange(len(senses)), senses))
        names = (names + "（" + self._texts(self.words, len(names), 2, 2) + "）")[:abstracts]
        rest = abstracts - len(names)
        pairs = self._evenly(self._characters, rest // 2, 2, 2)
        compounds = self._texts(self.words, rest // 4, 2, 2)
        longer = self._evenly(self._characters, rest - len(pairs) - len(compounds), 3, 6)
        entities = pl.concat([names, pairs, compounds, longer]).shuffle(seed=0).alias("entity")
        with path.open("wb") as file:
            for part in entities.to_frame().iter_slices(_ROWS_AT_ONCE):
                name = part["entity"]
                count = len(part)
                kind = pl.Series(_KINDS).gather(self._chance.integers(len(_KINDS), size=count))
                clauses = self._evenly(self._clauses, count, 4, 18)
                card = name + "\tBaiduCARD\t" + name + "是<a>" + kind + "</a>，" + clauses
                other = "\n" + name + "\tBaiduTAG\t" + self._texts(self.words, count, 1, 3)
                _write(file, card + other.repeat_by(_TRIPLES_PER_ABSTRACT - 1).list.join(""))

    def products(self, stem: Path, count: int) -> None:
        """Writes products with titles of about 30 characters, all different, and descriptions of about 88."""
        with (
            stem.with_suffix(".title").open("wb") as titles,
            stem.with_suffix(".desc").open("wb") as descriptions,
            stem.with_suffix(".cond").open("wb") as conditions,
        ):
            for start in range(0, count, _ROWS_AT_ONCE):
                rows = min(_ROWS_AT_ONCE, count - start)
                _write(titles, self._texts(self.words, rows, 12, 16))
                _write(descriptions, self._evenly(self._clauses, rows, 5, 11))
                aspects = pl.Series(["a", "b", "c"]).gather(self.zipf(3, rows))
                _write(conditions, "<" + pl.Series(self.zipf(24, rows)).cast(pl.String) + "> <" + aspects + ">")

    def click_log(self, folder: Path, impressions: int, articles: int) -> None:
        """Writes a click log with the shape of MIND's.

        On average a title has 11 words, and an impression has 33 clicks of history and 37 candidates, 1.5 clicked.
        """
        folder.mkdir(exist_ok=True)
        ids = "N" + pl.Series(np.arange(articles)).cast(pl.String)
        words = self._evenly(pl.Series(list("abcdefghijklmnopqrstuvwxyz")), 60_000, 3, 9)
        with (folder / "news.tsv").open("wb") as file:
            _write(file, ids + "\tnews\t\t" + self._texts(words, articles, 6, 16, " ") + "\t\t\t[]\t[]")
        with (folder / "behaviors.tsv").open("wb") as file:
            for start in range(0, impressions, _ROWS_AT_ONCE):
                rows = min(_ROWS_AT_ONCE, impressions - start)
                number = pl.Series(np.arange(start, start + rows)).cast(pl.String)
                seconds = pl.Series(1_573_257_600 + self._chance.integers(6 * 86_400, size=rows))
                time = pl.from_epoch(seconds).dt.strftime("%-m/%-d/%Y %-I:%M:%S %p")
                lengths = self._chance.geometric(1 / 33, rows)
                history = self._joined(ids, self.zipf(articles, lengths.sum()), lengths, " ")
                shown = self._texts(ids + "-1", rows, 1, 2, " ") + " " + self._texts(ids + "-0", rows, 1, 70, " ")
                _write(file, number + "\tU" + number + "\t" + time + "\t" + history + "\t" + shown)


def _write(file: BinaryIO, lines: pl.Series) -> None:
    lines.to_frame().write_csv(file, include_header=False, quote_style="never")
