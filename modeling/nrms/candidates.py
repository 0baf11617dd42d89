"""The articles that a ranking chooses from, before and after they are scored."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modeling.nrms.catalogue import UNKNOWN, Article, Catalogue, tiebreaks, with_rows
from modeling.nrms.config import NrmsConfig
from modeling.nrms.signals import category_codes
from modeling.nrms.texts import TextEncoder, TextVectors, texts_of
from modeling.rows import Ragged

_SPARE_SLOTS = 100


class ArticleTable:
    """A catalogue with the arrays that ranking reads. Each array has one entry for each row of the catalogue."""

    def __init__(
        self,
        catalogue: Catalogue,
        config: NrmsConfig,
        encoder: TextEncoder,
        vectors: np.ndarray | None = None,
        codes: Mapping[str, int] | None = None,
    ) -> None:
        """Takes the articles' `vectors` and the categories' `codes` where they are already known."""
        self.catalogue = catalogue
        self.texts = TextVectors(encoder)
        self.codes = dict(codes or {})
        self._config = config
        self.tagged: dict[str, set[int]] = {}  # These are the rows that have each tag.

        self.slots = np.zeros(0, np.int64)  # Where each article's vector is in `texts`.
        self.tiebreaks = np.zeros(0, np.int64)
        self.categories = np.zeros(0, np.int64)
        self.published = np.zeros(0)
        self.training_clicks = np.zeros(0, np.float32)
        self._fill(np.arange(len(catalogue)), catalogue.articles, vectors)

    def __len__(self) -> int:
        return len(self.slots)

    def put(self, articles: Sequence[Article]) -> np.ndarray:
        """Adds or replaces articles, and returns their rows."""
        for row in self.catalogue.rows(article.id for article in articles).tolist():
            for tag in () if row == UNKNOWN else self.catalogue[row].tags:
                self.tagged[tag].discard(row)
        rows = self.catalogue.put(articles)
        self._fill(rows, articles, None)
        if len(self.texts) > len(self) * 5 // 4 + _SPARE_SLOTS:  # Each edited headline has left its vector behind.
            used, self.slots = np.unique(self.slots, return_inverse=True)
            self.texts = self.texts.only(used)
        return rows

    def _fill(self, rows: np.ndarray, articles: Sequence[Article], vectors: np.ndarray | None) -> None:
        slots = self.texts.add(texts_of(articles, self._config), vectors)
        categories = category_codes((article.category for article in articles), self.codes)
        published = np.array([article.published for article in articles], float)
        clicks = [self.catalogue.clicks[row] for row in rows.tolist()]

        for row, article in zip(rows.tolist(), articles, strict=True):
            for tag in article.tags:
                self.tagged.setdefault(tag, set()).add(row)
        self.slots = with_rows(self.slots, rows, slots)
        self.tiebreaks = with_rows(self.tiebreaks, rows, tiebreaks(article.id for article in articles))
        self.categories = with_rows(self.categories, rows, categories)
        self.published = with_rows(self.published, rows, published)
        self.training_clicks = with_rows(self.training_clicks, rows, clicks)

    def in_categories(self, names: Iterable[str]) -> np.ndarray:
        """Tells, for each row, whether the article is in one of these categories."""
        is_named = np.zeros(len(self.codes), bool)
        is_named[[self.codes[name] for name in names if name in self.codes]] = True
        return is_named[self.categories]

    def with_tags(self, tags: Iterable[str]) -> np.ndarray:
        """Tells, for each row, whether the article has one of these tags."""
        has_one = np.zeros(len(self), bool)
        for tag in set(tags):
            has_one[list(self.tagged.get(tag, ()))] = True
        return has_one

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        return self.texts.take(self.slots[rows])

    def temporary(self, articles: Sequence[Article]) -> "ArticleTable":
        """Makes a table of one request's articles. It reuses this table's vectors, and adds nothing to them."""
        vectors = self.texts.peek(texts_of(articles, self._config))
        return ArticleTable(Catalogue.of(articles), self._config, self.texts.encoder, vectors, self.codes)


@dataclass(frozen=True)
class Candidates:
    """For each of some readers, the articles to choose from and the time of the request."""

    articles: ArticleTable
    times: np.ndarray
    lists: Ragged | None = None  # Each reader's rows of `articles`. None offers the whole catalogue, at one time.

    def take(self, readers: np.ndarray) -> "Candidates":
        lists = None if self.lists is None else self.lists.take(readers)
        return Candidates(self.articles, self.times[readers], lists)

    def with_scores(self, scores: np.ndarray) -> list["ScoredCandidates"]:
        """Gives each reader their own scores. An article that is not known scores -inf."""
        if self.lists is None:
            by_reader = np.broadcast_to(scores, (len(self.times), len(self.articles)))
            return [ScoredCandidates(self.articles, None, each) for each in by_reader]

        lists = self.lists
        masked = lists.with_values(np.where(lists.values == UNKNOWN, -np.inf, scores))
        return [ScoredCandidates(self.articles, lists[reader], masked[reader]) for reader in range(len(lists))]


@dataclass(frozen=True)
class ScoredCandidates:
    """One reader's candidates with their scores. A place is an index into `scores`."""

    articles: ArticleTable
    rows: np.ndarray | None  # The row of `articles` at each place. With None, places are rows.
    scores: np.ndarray

    def __len__(self) -> int:
        return len(self.scores)

    def by_place(self, column: np.ndarray) -> np.ndarray:
        """Turns an array with an entry for each row into one with an entry for each place."""
        return column if self.rows is None else column[self.rows]

    def rows_at(self, places: np.ndarray) -> np.ndarray:
        return places if self.rows is None else self.rows[places]

    def places_of(self, rows: np.ndarray) -> np.ndarray:
        """Finds the places of those of these rows that are candidates, in the order given."""
        rows = rows[rows != UNKNOWN]
        if self.rows is None or not len(rows):
            return rows
        places = {row: place for place, row in enumerate(self.rows.tolist())}
        return np.array([places[row] for row in rows.tolist() if row in places], np.int64)

    @cached_property
    def categories(self) -> np.ndarray:
        return self.by_place(self.articles.categories)

    @cached_property
    def tiebreaks(self) -> np.ndarray:
        return self.by_place(self.articles.tiebreaks)

    def article(self, place: int) -> Article:
        return self.articles.catalogue[place if self.rows is None else self.rows[place]]

    def vectors(self, places: np.ndarray) -> np.ndarray:
        return self.articles.vectors(self.rows_at(places))
