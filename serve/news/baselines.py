"""The lists that a site could show without a model, as the arms of an experiment. Editors' rules apply to them too."""

from collections.abc import Sequence

import numpy as np

from modeling.nrms.candidates import Candidates
from modeling.nrms.ranker import Ranker
from serve.experiments.design import MOST_READ
from serve.news.ranking import Ranking, choose
from serve.news.rules import Rules


def rank_by(baseline: str, ranker: Ranker, candidates: Candidates, rules: Sequence[Rules]) -> list[Ranking]:
    """Ranks by popularity, or by the time of publication, where an article without one counts as the oldest."""
    if baseline == MOST_READ:
        scores = ranker.popularity(candidates)
    else:
        published = candidates.articles.published
        scores = np.nan_to_num(published if candidates.lists is None else published[candidates.lists.values])
    scored = candidates.with_scores(scores)
    return [Ranking(each, choose(each, its_rules)) for each, its_rules in zip(scored, rules, strict=True)]
