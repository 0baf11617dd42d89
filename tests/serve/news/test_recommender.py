import pytest

from serve.schemas import RecommendRequest
from tests.support import FILM, SPACE, TOPICS, ask, evaluate, load, train_without_ray, write_log
from tests.workflows.saving import opened


def ids(answer):
    return [item.id for item in answer.items]


def scores(answer):
    return {item.id: item.score for item in answer.items}


def test_planted_interests_are_learnt(recommender, made_up):
    report = evaluate(recommender, opened("nrms", made_up / "later_news"))
    assert report.metrics["auc"] > 0.9
    assert all(report.baselines[name]["auc"] < 0.6 for name in ("random", "popularity"))
    assert report.warnings == []


def test_chinese_titles_are_learnt(tmp_path):
    topics = {"球": ["足球联赛", "篮球决赛", "球队夺冠"], "股": ["股市上涨", "基金下跌", "银行降息"]}
    titles = {f"{topic}{at}": title for topic, each in topics.items() for at, title in enumerate(each)}
    pairs = [("球", "股"), ("股", "球")] * 100
    log = [
        (f"{liked}{at % 3}", f"{other}{at % 3}-0 {liked}{(at + 1) % 3}-1") for at, (liked, other) in enumerate(pairs)
    ]
    bundle = train_without_ray(tmp_path, "nrms", write_log(tmp_path / "log", log, titles))
    candidates = [{"id": "money", "title": "股市下跌"}, {"id": "sport", "title": "足球决赛"}]
    assert ids(ask(load(bundle), history=["球0"], candidates=candidates)) == ["sport", "money"]
    assert ids(ask(load(bundle), history=["股0"], candidates=candidates)) == ["money", "sport"]


def test_the_catalogue_is_ranked_without_what_was_read(recommender):
    read = ids(ask(recommender, history=SPACE[:3], n=4))
    answer = ask(recommender, history=read)
    assert [TOPICS[article] for article in ids(answer)] == ["space"] * 10
    assert [item.score for item in answer.items] == sorted(scores(answer).values(), reverse=True)
    assert sorted(ids(ask(recommender, history=read, n=1000))) == sorted(set(TOPICS) - set(read))


def test_candidates_score_as_they_do_in_a_catalogue_without_a_feed(one_stage_bundle):
    recommender = load(one_stage_bundle)
    best = ask(recommender, history=SPACE[:3])
    assert scores(ask(recommender, history=SPACE[:3], candidates=ids(best)[::-1])) == pytest.approx(
        scores(best), abs=1e-5
    )


def test_an_article_is_returned_once(recommender):
    candidates = [FILM[0], SPACE[5], FILM[0], {"id": SPACE[5], "title": "Lunar rover"}]
    assert ids(ask(recommender, history=SPACE[:3], candidates=candidates)) == [SPACE[5], FILM[0]]


def test_unknown_ids_are_reported_and_change_nothing(recommender):
    answer = ask(recommender, history=["gone", SPACE[0], "gone"], candidates=["new", FILM[0]])
    assert answer.unknown_ids == ["gone", "new"]
    assert answer.items == ask(recommender, history=[SPACE[0]], candidates=[FILM[0]]).items
    assert ask(recommender, history=SPACE[:1], candidates=[]).items == []


@pytest.mark.parametrize("history", [[], ["gone"]])
def test_a_reader_without_history_gets_what_is_popular(one_stage_bundle, history):
    recommender = load(one_stage_bundle)
    answer = ask(recommender, history=history, n=1000)
    assert answer.fallback == "popular"
    assert sum(scores(answer).values()) == 1800  # This is the number of training clicks.
    assert ids(ask(recommender, history=history, candidates=ids(answer)[::-1])) == ids(answer)


def test_an_edited_headline_gets_a_new_vector(recommender):
    before = ask(recommender, history=SPACE[:3], candidates=[FILM[0], SPACE[9]])
    edited = ask(recommender, history=SPACE[:3], candidates=[{"id": FILM[0], "title": before.items[0].title}])
    assert scores(edited)[FILM[0]] == pytest.approx(scores(before)[SPACE[9]], abs=1e-5)
    assert ask(recommender, history=SPACE[:3], candidates=[FILM[0], SPACE[9]]) == before


def test_only_the_newest_clicks_count(recommender):
    def rank(history):
        return ask(recommender, history=history, candidates=[FILM[-1], SPACE[-1]]).items

    assert rank(FILM[:60] + SPACE[:50]) == rank(SPACE[:50])


def test_answers_do_not_depend_on_batch_companions(recommender):
    requests = [
        RecommendRequest(history=SPACE[:2]),
        RecommendRequest(),
        RecommendRequest(history=FILM[:40], candidates=SPACE[:5]),
        RecommendRequest(history=FILM[:7], n=3),
    ]
    for request, together in zip(requests, recommender.answer(requests), strict=True):
        (alone,) = recommender.answer([request])
        assert ids(together) == ids(alone)
        assert scores(together) == pytest.approx(scores(alone), abs=1e-5)
