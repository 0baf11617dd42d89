"""Turns a request's controls into the rules that its answer keeps to."""

from dataclasses import replace

import numpy as np

from modeling.nrms.candidates import ArticleTable
from serve.news.rules import Rules
from serve.schemas import Controls, RecommendRequest

FEED_ITEMS = 10


def rules_of(controls: Controls, articles: ArticleTable, is_live: np.ndarray, now: float) -> Rules:
    return Rules(
        is_live=is_live,
        is_wanted=_wanted(articles, controls, now),
        exclude=controls.exclude,
        max_per_category=controls.max_per_category,
        diversity=controls.diversity,
    )


def request_rules(
    request: RecommendRequest, articles: ArticleTable, is_live: np.ndarray, now: float, read: np.ndarray | None = None
) -> Rules:
    count = request.n or (FEED_ITEMS if request.candidates is None else None)
    return replace(rules_of(request, articles, is_live, now), count=count, read=read, pin=request.pin)


def _wanted(articles: ArticleTable, controls: Controls, now: float) -> np.ndarray | None:
    """Tells, for each row, whether the article passes a request's filters. Returns None if there are none."""
    masks = []
    if controls.categories is not None:
        masks.append(articles.in_categories(controls.categories))
    if controls.exclude_categories:
        masks.append(~articles.in_categories(controls.exclude_categories))
    if controls.tags is not None:
        masks.append(articles.with_tags(controls.tags))
    if controls.exclude_tags:
        masks.append(~articles.with_tags(controls.exclude_tags))
    if controls.max_age_hours:
        masks.append(articles.published >= now - 3600 * controls.max_age_hours)
    return np.logical_and.reduce(masks) if masks else None


def filter_warnings(articles: ArticleTable, controls: Controls) -> list[str]:
    """Names the filters that no article can meet, which are most likely mistakes."""
    unknown = {
        "category": [
            name for name in (*(controls.categories or ()), *controls.exclude_categories) if name not in articles.codes
        ],
        "tag": [name for name in (*(controls.tags or ()), *controls.exclude_tags) if not articles.tagged.get(name)],
    }
    warnings = [f"No article has the {kind} {', '.join(names[:10])}." for kind, names in unknown.items() if names]
    if controls.max_age_hours and np.isnan(articles.published).all():
        warnings.append("No article has a published_at, so max_age_hours leaves none.")
    return warnings
