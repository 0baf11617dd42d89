"""Compares a candidate recommender with the champion, on lists and on the feed."""

from copy import copy
from dataclasses import replace

from modeling.nrms.feed.events import Events
from modeling.nrms.texts import texts_of
from serve.news.recommender import Recommender
from serve.predictors import Predictor
from workflows.news.evaluation.feeds import score_feeds
from workflows.news.evaluation.labelled_log import LabelledLog
from workflows.news.evaluation.rankings import score_lists
from workflows.stages.comparison import Comparison

_MOST_FEEDS = 10_000


def compare_recommenders(candidate: Predictor, champion: Predictor, log: LabelledLog) -> list[Comparison]:
    """Compares whichever of the two metrics the log can give."""
    assert isinstance(candidate, Recommender)
    assert isinstance(champion, Recommender)
    sides = candidate, _with_counts_of(candidate, champion)
    lists = [score_lists(side, log) for side in sides]
    feeds = [score_feeds(log.replay(side, _MOST_FEEDS)) for side in sides]
    scored = ((lists, "auc", "auc"), (feeds, "hit_at_10", "feed_hit_at_10"))
    return [ours.compared_with(theirs, metric, name) for (ours, theirs), metric, name in scored if len(ours)]


def _with_counts_of(candidate: Recommender, champion: Recommender) -> Recommender:
    """Gives the champion the candidate's articles, clicks and showings, so that only their weights differ.

    A server would have kept the champion's counts up to date too.
    """
    ranker = champion.ranker
    vectors = ranker.articles.texts.peek(texts_of(candidate.snapshot.catalogue.articles, ranker.model.config))
    informed = copy(champion)
    informed.snapshot = replace(candidate.snapshot, vectors=vectors)
    if champion.stored_feed:
        events = candidate.stored_feed.events if candidate.stored_feed else Events()
        informed.stored_feed = champion.stored_feed._replace(events=events)
    return informed
