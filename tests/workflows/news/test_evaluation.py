from itertools import combinations

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from modeling.nrms.activity import Activity, period_of
from modeling.nrms.candidates import Candidates
from modeling.nrms.texts import unit
from modeling.rows import Ragged
from tests.support import FILM, SPACE, evaluate, load, write, write_log
from tests.workflows.saving import opened
from workflows.news.demo_data import headlines
from workflows.news.evaluation.baselines import TfIdf
from workflows.news.evaluation.grouped_sums import GroupedSums
from workflows.news.evaluation.variety import Variety


def test_text_similarity_matches_scikit_learn():
    titles = [each.title for each in headlines()[:30]] + ["", "Striker striker STRIKER"]
    vectors = TfidfVectorizer(token_pattern=r"\w+", binary=True).fit_transform(titles).toarray()
    histories = [[0, 1, 2, 2, 31], [], [30]]
    expected = np.concatenate([vectors @ vectors[history].sum(0) for history in histories])
    assert TfIdf(titles).match(Ragged.of(histories), Ragged.of([range(32)] * 3)) == pytest.approx(expected)


@pytest.mark.parametrize("repeats", [1, 9])
def test_an_interval_is_as_wide_as_the_number_of_readers_warrants(repeats):
    values, sums = np.random.default_rng(0).normal(size=(900, 4)), GroupedSums()
    for _ in range(repeats):
        sums.add(np.arange(900) * 7919, values)
    low, high = sums.intervals()["auc"]
    assert low < sums.means()["auc"] < high
    assert high - low == pytest.approx(2 * 1.96 / 30, rel=0.12)


def test_variety_is_that_of_the_top_five(recommender):
    ranker = recommender.ranker_with([])  # Encoding a few articles of the shared one would change their rounding.
    variety = Variety(ranker)
    variety.add(Ragged.of([range(8), [0, -1]]), Ragged.of([range(1, 9), [1, 2]]))
    distances = [1 - a @ b for a, b in combinations(unit(ranker.articles.vectors(np.arange(5))), 2)]
    surprise = -np.log2((ranker.articles.training_clicks + 1) / (ranker.articles.training_clicks + 1).sum())
    expected = {"diversity": np.mean(distances), "novelty": surprise[[0, 1, 2, 3, 4, 0]].mean(), "coverage": 5 / 8}
    assert variety.summary() == pytest.approx(expected, abs=1e-5)


def test_slices_part_the_impressions_by_history_and_by_what_was_clicked(recommender, tmp_path):
    known = max(
        SPACE,
        key=lambda name: recommender.ranker.articles.training_clicks[recommender.ranker.catalogue.rows([name])[0]],
    )
    log = [
        ("", f"{known}-1 moon-0"),
        (" ".join(SPACE[:5]), f"moon-1 {FILM[0]}-0"),
        (" ".join(FILM[:6]), f"moon-1 {FILM[9]}-0"),
        (" ".join(SPACE[:21]), f"{known}-1 {FILM[0]}-0"),
        (SPACE[0], "moon-0"),
    ]
    report = evaluate(recommender, opened("nrms", write_log(tmp_path, log, {"moon": "Lunar rover maps a comet"})))
    assert {name: (each["impressions"], each["metrics"]["auc"]) for name, each in report.slices.items()} == {
        "cold_readers": (1, 1),
        "history_1_to_5": (1, 1),
        "history_6_to_20": (1, 0),
        "history_over_20": (1, 1),
        "new_articles": (2, 0.5),
        "known_articles": (2, 1),
    }
    assert (report.details["impressions"], report.details["left_out"]) == (4, 1)


def test_the_command_prints_all_of_it_and_says_when_the_model_is_no_good(cli, pretrained_bundle, made_up, tmp_path):
    printed = cli("evaluate", pretrained_bundle, "--data", made_up / "later_news").out
    assert all(word in printed for word in ("95%", "text_similarity", "cold_readers", "coverage", "clicks counted"))
    write(tmp_path / "news.tsv", (made_up / "news/news.tsv").read_text())
    behaviors = (made_up / "later_news/behaviors.tsv").read_text()
    write(tmp_path / "behaviors.tsv", behaviors.replace("-0", "-x").replace("-1", "-0").replace("-x", "-1"))
    assert "no better than chance" in cli("evaluate", pretrained_bundle, "--data", tmp_path).err


@pytest.mark.parametrize(("showings", "clicks", "by_signals"), [(499, 0, False), (500, 0, True), (500, 1, False)])
def test_a_cold_reader_is_ranked_by_signals_once_clicks_go_unreported(pretrained_bundle, showings, clicks, by_signals):
    ranker, now = load(pretrained_bundle).ranker, np.array([2e9])
    ranker.observe(Activity.of(np.array([0]), period_of(now) - 1, np.array([[showings, 1, 1, clicks]], float)))
    nobody, candidates = ranker.embed_users(Ragged.of([[]])), Candidates(ranker.articles, now, Ragged.of([[0, 1, 2]]))

    signals = ranker.content_score(nobody, candidates) + ranker.context_score(candidates)
    (scored,) = ranker.score(nobody, candidates)
    assert scored.scores == pytest.approx(signals if by_signals else ranker.popularity(candidates))
