"""One reader's feed in two stages: candidates from several sources, their scores, the rules, and exploration."""

from dataclasses import dataclass, field

import numpy as np

from modeling.nrms.candidates import ScoredCandidates
from modeling.nrms.feed.features import Reader
from modeling.nrms.feed.ranker import FeedRanker
from serve.news import exploration
from serve.news.interests import neglected_category
from serve.news.ranking import Ranking, choose
from serve.news.repeats import are_held_back, are_rewrites, without_repeats
from serve.news.rules import Rules

_FEWEST_FREE_PLACES = 5  # A feed with fewer places that are not pinned keeps to the reader's strongest interest.
_PLACES_SEEN = 10  # Few readers look beyond this many places.


@dataclass
class _Page:
    """The rows of a feed in order, with what is known of each by its row."""

    rows: list[int]
    sources: dict[int, str]
    scores: dict[int, float] = field(default_factory=dict)
    probabilities: dict[int, float] = field(default_factory=dict)


def rank_feed(feed: FeedRanker, reader: Reader, rules: Rules, now: float, seed: int | None) -> Ranking:
    """Ranks the catalogue for one reader. Without a `seed` it does not explore."""
    articles = feed.articles
    pins, allowed = rules.filter(ScoredCandidates(articles, None, np.broadcast_to(0.0, len(articles))))
    page = _fill(feed, reader, rules, pins, allowed, now)
    if feed.config.second_interest and len(page.rows) == rules.count and rules.count - len(pins) >= _FEWEST_FREE_PLACES:
        place = max(len(pins), min(rules.count, _PLACES_SEEN) // 2)
        _add_second_interest(page, feed, reader, allowed, now, place)
    if seed is not None and len(page.rows) == rules.count and exploration.place_in(rules.count) >= len(pins):
        _explore(page, feed, reader, rules, allowed, now, np.random.default_rng(seed))

    rows = page.rows
    return Ranking(
        ScoredCandidates(articles, np.array(rows, np.int64), np.array([page.scores[row] for row in rows])),
        places=list(range(len(rows))),
        sources=[page.sources[row] for row in rows],
        probabilities=[page.probabilities.get(row, 1.0) for row in rows],
    )


def _fill(feed: FeedRanker, reader: Reader, rules: Rules, pins: list[int], allowed: np.ndarray, now: float) -> _Page:
    """Chooses the best articles. A cap on categories can use up a pool, and the next one is of those with room."""
    articles = feed.articles
    page = _Page(pins, dict.fromkeys(pins, "pin"))
    while True:
        pool = feed.pool(reader, allowed, now, rules.count or len(articles), also=page.rows)
        candidates = ScoredCandidates(
            articles, pool.rows, without_repeats(feed.score(reader, pool), feed, reader, pool)
        )
        places = choose(candidates, rules)
        page.rows = pool.rows[places].tolist()
        page.scores = dict(zip(page.rows, candidates.scores[places].tolist(), strict=True))
        page.sources |= pool.sources_of([row for row in page.rows if row not in page.sources])
        if len(places) == rules.count or not rules.max_per_category:
            return page

        allowed = allowed & ~np.isin(articles.categories, rules.full_categories(articles.categories[page.rows]))
        allowed[pool.rows] = False
        if not allowed.any():
            return page


def _add_second_interest(
    page: _Page, feed: FeedRanker, reader: Reader, allowed: np.ndarray, now: float, place: int
) -> None:
    """Inserts the best article of a followed category that the page lacks, which pushes the last article off it."""
    categories = feed.articles.categories
    category = neglected_category(feed, reader, page.rows[:-1])  # The last article is the one that would give way.
    if category in (None, categories[page.rows[-1]]):
        return
    pool = feed.pool(reader, allowed & (categories == category), now)
    if not len(places := np.flatnonzero(~are_held_back(feed, reader, pool.rows))):
        return
    scores = feed.score(reader, pool)[places]
    best = int(pool.rows[places[scores.argmax()]])
    page.rows = [*page.rows[:place], best, *page.rows[place:-1]]
    page.sources[best], page.scores[best] = "interest", float(scores.max())


def _explore(
    page: _Page,
    feed: FeedRanker,
    reader: Reader,
    rules: Rules,
    allowed: np.ndarray,
    now: float,
    chance: np.random.Generator,
) -> None:
    """By chance puts a new story on the page, which pushes the last article off it."""
    if not (rate := exploration.rate_in(len(page.rows), feed.config)):
        return
    categories = feed.articles.categories
    if not len(stories := exploration.untried_stories(feed, allowed, now)):
        return
    stories = stories[~np.isin(stories, [*page.rows, *reader.passed_over])]
    stories = stories[~np.isin(categories[stories], rules.full_categories(categories[page.rows[:-1]]))]
    stories = stories[: exploration.STORIES]
    stories = stories[~are_rewrites(feed, reader, stories)]
    if not len(stories):
        return
    if chance.random() >= rate:
        page.probabilities[page.rows[-1]] = 1 - rate
        return

    chances = exploration.chances_of(feed, stories)
    drawn = chance.choice(len(stories), p=chances)
    story = int(stories[drawn])
    page.rows.pop()
    page.rows.insert(exploration.place_in(len(page.rows) + 1), story)
    page.sources[story] = "explore"
    page.probabilities[story] = rate * float(chances[drawn])
    page.scores[story] = float(feed.score(reader, feed.pool(reader, None, now, also=[story]))[0])
