"""Scores articles with a trained NRMS. Validation, evaluation, prediction and serving all call `Ranker.score`."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from modeling.nrms.activity import CLICKS, PERIOD_S, SHOWN, Activity, fade, period_of
from modeling.nrms.batches import pack_lists
from modeling.nrms.candidates import ArticleTable, Candidates, ScoredCandidates
from modeling.nrms.catalogue import UNKNOWN, Article, Catalogue, usable_history, with_rows
from modeling.nrms.model import Nrms
from modeling.nrms.signals import category_share, timed_signals
from modeling.nrms.texts import TextEncoder
from modeling.rows import Ragged

_USERS_AT_ONCE = 256
_PAIRS_AT_ONCE = 8192
# The most that training clicks are worth, in live clicks. They only order the articles that have no live ones.
_TRAINING_CLICKS_WORTH = 1e-3
# Clicks count as unreported once this many showings in two hours have had none.
_SILENT_SHOWINGS = 500
_SILENT_PERIODS = 7200 // PERIOD_S


@dataclass(frozen=True)
class CatalogueSnapshot:
    """The articles of a bundle or of prepared data, and what is known of them."""

    catalogue: Catalogue
    activity: Activity = field(default_factory=Activity.none)
    vectors: np.ndarray | None = None  # Only a frozen encoder's vectors are stored.


@dataclass(frozen=True)
class UserEmbeddings:
    """Each reader's vector, and the categories of the articles that they read."""

    vectors: np.ndarray
    categories: Ragged

    def __len__(self) -> int:
        return len(self.vectors)

    @property
    def cold(self) -> np.ndarray:
        """Tells which readers have no click on a known article."""
        return self.categories.lengths == 0

    @classmethod
    def concat(cls, parts: Sequence["UserEmbeddings"]) -> "UserEmbeddings":
        categories = Ragged.of(each for part in parts for each in part.categories.tolist())
        return cls(np.concatenate([part.vectors for part in parts]), categories)

    def take(self, readers: np.ndarray) -> "UserEmbeddings":
        return UserEmbeddings(self.vectors[readers], self.categories.take(readers))


class Ranker:
    """A model together with its articles and their activity."""

    def __init__(self, model: Nrms, encoder: TextEncoder, snapshot: CatalogueSnapshot) -> None:
        self.model = model
        self.catalogue = snapshot.catalogue
        self.articles = ArticleTable(snapshot.catalogue, model.config, encoder, snapshot.vectors)
        self._trained_activity = self._activity = snapshot.activity
        self._has_observed = False
        self._live_clicks: Activity | None = None

        # What every reader of the whole catalogue shares is computed once.
        self._context_period: int | None = None
        self._context_of_all = np.zeros(0, np.float32)
        self._popularity_period: int | None = None
        self._popularity_of_all: np.ndarray | None = None

    def put(self, articles: Sequence[Article]) -> np.ndarray:
        """Adds or replaces articles, and returns their rows."""
        rows = self.articles.put(articles)
        if self._context_period is not None:
            self._context_of_all = with_rows(self._context_of_all, rows, self._context_in(self._context_period, rows))
        self._popularity_of_all = None
        return rows

    def observe(self, activity: Activity) -> None:
        """Takes the showings and clicks since training, from a log or from a server's database."""
        self._activity = self._trained_activity.followed_by(activity)
        self._has_observed = True
        self._context_period = self._popularity_of_all = None

    def observe_live_clicks(self, clicks: Activity) -> None:
        """Takes the clicks that reached a server after its last `observe`.

        A server cannot see the future, so from then on the running period counts towards popularity too.
        """
        self._live_clicks = clicks
        self._popularity_of_all = None

    @torch.inference_mode()
    def embed_users(self, histories: Ragged) -> UserEmbeddings:
        """Encodes each history, which lists catalogue rows, oldest first."""
        articles, device = self.articles, self.model.device
        histories = usable_history(histories, self.model.config.history_clicks)
        articles.texts.encode(articles.slots[histories.values])

        vectors = np.empty((len(histories), articles.texts.encoder.size), np.float32)
        by_length = np.argsort(histories.lengths, kind="stable")
        for start in range(0, len(by_length), _USERS_AT_ONCE):
            readers = by_length[start : start + _USERS_AT_ONCE]
            part = histories.take(readers)
            read, places = np.unique(part.values, return_inverse=True)
            news_ND = torch.as_tensor(articles.vectors(read), device=device)
            vectors[readers] = self.model.user(news_ND, pack_lists(part.with_values(places), device)).cpu().numpy()
        return UserEmbeddings(vectors, histories.with_values(articles.categories[histories.values]))

    def score(self, users: UserEmbeddings, candidates: Candidates) -> list[ScoredCandidates]:
        """Scores each reader's candidates by content plus context, or by popularity if the reader is cold."""
        scored: dict[int, ScoredCandidates] = {}
        by_popularity = users.cold
        if candidates.lists is not None and by_popularity.any():
            by_popularity = by_popularity & ~self._hears_no_clicks(candidates.times)

        if len(warm := np.flatnonzero(~by_popularity)):
            offered = candidates.take(warm)
            scores = self.content_score(users.take(warm), offered)
            scores += self.context_score(offered)
            scored.update(zip(warm.tolist(), offered.with_scores(scores), strict=True))

        if len(cold := np.flatnonzero(by_popularity)):
            offered = candidates.take(cold)
            scored.update(zip(cold.tolist(), offered.with_scores(self.popularity(offered)), strict=True))

        return [scored[reader] for reader in range(len(users))]

    def _hears_no_clicks(self, times: np.ndarray) -> np.ndarray:
        """Tells when much has lately been shown and no click reported, as in a log without labels.

        What was once popular then says less than the model's exposure signal does.
        """
        if not self.model.config.exposure or (self._live_clicks is not None and len(self._live_clicks)):
            return np.zeros(len(times), bool)
        now = period_of(times)
        lately = self._activity.overall(now - _SILENT_PERIODS, now)
        return (lately[..., SHOWN] >= _SILENT_SHOWINGS) & (lately[..., CLICKS] == 0)

    def content_score(self, users: UserEmbeddings, candidates: Candidates) -> np.ndarray:
        """Scores how well each article suits its reader: the paper's uᵀr, and the category signal.

        Lists give one score for each entry, end to end. The whole catalogue gives readers × articles.
        """
        if candidates.lists is None:
            return self._content_score_of_all(users)

        articles, rows, readers = candidates.articles, candidates.lists.values, candidates.lists.owners
        articles.texts.encode(articles.slots[rows])
        scores = np.empty(len(rows), np.float32)
        for start in range(0, len(rows), _PAIRS_AT_ONCE):
            part = slice(start, start + _PAIRS_AT_ONCE)
            scores[part] = rowwise_dot(users.vectors[readers[part]], articles.vectors(rows[part]))
        if self.model.config.category:
            scores += self._weigh("category", category_share(users.categories, readers, articles.categories[rows]))
        return scores

    def _content_score_of_all(self, users: UserEmbeddings) -> np.ndarray:
        articles = self.articles
        scores = articles.texts.products(users.vectors).take(articles.slots, 1)
        if self.model.config.category:
            for reader, readers_scores in enumerate(scores):
                shares = category_share(users.categories, np.array(reader), np.arange(len(articles.codes)))
                readers_scores += self._weigh("category", shares)[articles.categories]
        return scores

    def context_score(self, candidates: Candidates) -> np.ndarray:
        """Scores how each article is doing at the time, by its age, exposure and click rate."""
        if candidates.lists is None:
            period = int(period_of(candidates.times[0]))
            if period != self._context_period:
                self._context_of_all = self._context_in(period, np.arange(len(self.articles)))
                self._context_period = period
            return self._context_of_all

        lists = candidates.lists
        rows = self._catalogue_rows(candidates.articles, lists.values)
        # An unknown article must not get the counts that all unknown ones share, so it gets a row that has none.
        rows = np.where(rows == UNKNOWN, len(self.articles), rows)
        return self._context(rows, candidates.articles.published[lists.values], candidates.times[lists.owners])

    def _context_in(self, period: int, rows: np.ndarray) -> np.ndarray:
        return self._context(rows, self.articles.published[rows], np.array([period * PERIOD_S]))

    def _context(self, rows: np.ndarray, published: np.ndarray, times: np.ndarray) -> np.ndarray:
        scores = np.zeros(len(rows), np.float32)
        for name, values in timed_signals(self.model.config, self._activity, rows, published, times).items():
            scores += self._weigh(name, values)
        return scores

    def _weigh(self, signal: str, values: np.ndarray) -> np.ndarray:
        return rowwise_dot(values, self.model.signals[signal].detach().cpu().numpy())

    def popularity(self, candidates: Candidates) -> np.ndarray:
        """Counts each article's clicks, which fade with age. Being published counts as one click.

        A ranker that has observed no activity knows only the clicks in the training data, and gives those.
        """
        if candidates.lists is None:
            period = int(period_of(candidates.times[0]))
            if self._popularity_of_all is None or period != self._popularity_period:
                self._popularity_period = period
                self._popularity_of_all = self._popularity(np.arange(len(self.articles)), candidates.times[:1])
            return self._popularity_of_all

        rows = self._catalogue_rows(candidates.articles, candidates.lists.values)
        return np.where(rows == UNKNOWN, 0.0, self._popularity(rows, candidates.times[candidates.lists.owners]))

    def _popularity(self, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
        training_clicks = self.articles.training_clicks
        if not self._has_observed:
            return training_clicks[rows]

        prior = training_clicks[rows] * (_TRAINING_CLICKS_WORTH / training_clicks.max(initial=1))
        scores = prior + np.nan_to_num(fade(times - self.articles.published[rows]))
        scores += self._activity.faded_clicks(rows, times)
        if self._live_clicks is not None:
            scores += self._live_clicks.faded_clicks(rows, times)
            scores += self._activity.running_clicks(rows, times) + self._live_clicks.running_clicks(rows, times)
        return scores

    def _catalogue_rows(self, articles: ArticleTable, rows: np.ndarray) -> np.ndarray:
        """Translates rows of a request's own table into the rows under which clicks are counted."""
        if articles is self.articles:
            return rows
        return self.catalogue.rows(articles.catalogue.ids)[rows]


def rowwise_dot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Multiplies row by row. Unlike a matrix product, it rounds a row the same wherever that row stands."""
    return (left * right).sum(-1)
