"""The one ranking path: candidates, then scores, then reranking, then rules.

The server, `recommend`, `evaluate`, `predict` and `models promote` all rank through `rank`, or for a feed of two
stages through `feed.rank_feed`. Both end in `choose`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from modeling.nrms.candidates import Candidates, ScoredCandidates
from modeling.nrms.ranker import Ranker, UserEmbeddings
from serve.news.rerank import DIVERSE_POOL, best, rerank
from serve.news.rules import Page, Rules


@dataclass(frozen=True)
class Ranking:
    """One reader's candidates, and the places of the chosen ones in the order that they are shown."""

    candidates: ScoredCandidates
    places: list[int]
    # A feed of two stages says where each chosen article came from, and how likely it was to be shown.
    sources: Sequence[str] = ()
    probabilities: Sequence[float] = ()

    @property
    def rows(self) -> np.ndarray:
        return self.candidates.rows_at(np.array(self.places, np.int64))

    def ranks(self) -> np.ndarray:
        """Gives each candidate its 1-based rank. Those that were not chosen come last, as they were listed."""
        ranks = np.zeros(len(self.candidates), np.int64)
        ranks[self.places] = np.arange(len(self.places)) + 1
        ranks[ranks == 0] = np.arange(len(self.places), len(ranks)) + 1
        return ranks


def rank(ranker: Ranker, users: UserEmbeddings, candidates: Candidates, rules: Sequence[Rules]) -> list[Ranking]:
    """Ranks each reader's candidates under that reader's rules."""
    scored = ranker.score(users, candidates)
    return [Ranking(each, choose(each, its_rules)) for each, its_rules in zip(scored, rules, strict=True)]


def choose(candidates: ScoredCandidates, rules: Rules) -> list[int]:
    """Reranks one reader's scored candidates, and returns the places that the rules let through, in order."""
    count = rules.count or len(candidates)
    pins, allowed = rules.filter(candidates)
    scores = np.where(allowed, candidates.scores, -np.inf)
    if not (rules.max_per_category or rules.diversity):
        return (pins + best(scores, candidates.tiebreaks, count - len(pins)).tolist())[:count]

    page = Page(candidates, rules, pins)
    while len(page.places) < count:
        pool = best(scores, candidates.tiebreaks, max(count, DIVERSE_POOL))
        if not len(pool):
            break
        for place in rerank(candidates, pool, page.places, rules.diversity):
            page.offer(place)
            if len(page.places) == count:
                return page.places
        scores[pool] = -np.inf
        scores[np.isin(candidates.categories, rules.full_categories(candidates.categories[page.places]))] = -np.inf
    page.add_repeats()
    return page.places[:count]
