from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from serve.errors import RequestError
from serve.news.rerank import best
from serve.schemas import RecommendRequest
from tests.support import FILM, SPACE, TOPICS, ask, load

READER = {"history": SPACE[:4]}
SOME_IDS = st.lists(st.sampled_from([*SPACE[:8], *FILM[:4], "gone"]), max_size=4)


@pytest.fixture(scope="module", params=["one_stage_bundle", "pretrained_bundle"])
def model(request):
    return load(request.getfixturevalue(request.param))


def ids(answer):
    return [item.id for item in answer.items]


@given(st.lists(st.sampled_from([-np.inf, 0.0, 1.0, 2.0]), max_size=30), st.integers(0, 35))
def test_the_best_are_the_head_of_a_full_sort(scores, count):
    tiebreaks = np.random.default_rng(0).permutation(len(scores))
    expected = sorted((at for at, s in enumerate(scores) if s > -np.inf), key=lambda at: (-scores[at], tiebreaks[at]))
    assert best(np.array(scores), tiebreaks, count).tolist() == expected[:count]


@given(
    st.fixed_dictionaries(
        {
            "history": st.sampled_from([[], SPACE[:4]]),
            "n": st.sampled_from([1, 7, 400]),
            "categories": st.none() | st.lists(st.sampled_from(["space", "film", "weather", "none such"])),
            "exclude": SOME_IDS,
            "pin": SOME_IDS,
            "max_per_category": st.none() | st.integers(1, 3),
        }
    )
)
def test_controls_do_what_going_down_the_whole_ranking_would(model, body):
    if model.stored_feed:
        body["n"] = 400  # Its sources then offer the whole catalogue.
    expected = [each for each in dict.fromkeys(body["pin"]) if each in TOPICS and each not in body["exclude"]]
    for each in ids(ask(model, history=body["history"], n=1000)):
        wanted = body["categories"] is None or TOPICS[each] in body["categories"]
        has_room = Counter(map(TOPICS.get, expected))[TOPICS[each]] < (body["max_per_category"] or 1000)
        if wanted and has_room and each not in (*expected, *body["exclude"]):
            expected.append(each)
    answer = ask(model, **body)
    assert ids(answer) == expected[: body["n"]]
    assert [item.pinned for item in answer.items] == [each in body["pin"] for each in ids(answer)]


def test_controls_apply_to_candidates_and_their_own_categories(model):
    candidates = [*SPACE[4:7], *({"id": name, "title": "Lunar rover", "category": "wire"} for name in "ab")]
    answer = ask(model, **READER, candidates=candidates, pin=[FILM[0]], max_per_category=1)
    assert (answer.items[0].id, sorted(item.category for item in answer.items)) == (FILM[0], ["film", "space", "wire"])
    assert sorted(ids(ask(model, **READER, candidates=candidates, categories=["wire"]))) == ["a", "b"]


def test_more_diversity_gives_more_topics(model):
    answers = [ask(model, **READER, diversity=share) for share in (0, 0.9)]
    assert len(set(map(TOPICS.get, ids(answers[0])))) == 1 < len(set(map(TOPICS.get, ids(answers[1]))))
    assert answers[0].items[0] == answers[1].items[0]
    assert sorted(ids(ask(model, **READER, diversity=0.5, n=1000))) == sorted(set(TOPICS) - set(SPACE[:4]))


@pytest.mark.parametrize(
    ("title", "twin"),
    [
        ("Lunar rover maps a giant crater", "LUNAR ROVER maps giant crater!"),
        ("嫦娥探测器成功登月", "嫦娥探测器成功登月了"),
    ],
)
def test_any_diversity_keeps_near_identical_headlines_apart(model, title, twin):
    candidates = [{"id": "a", "title": title}, {"id": "twin", "title": twin}, *FILM[:1], "N2"]
    assert ids(ask(model, **READER, candidates=candidates, pin=["a"], diversity=0.01))[-1] == "twin"
    assert "twin" not in ids(ask(model, **READER, candidates=candidates, pin=["a"], diversity=0.01, n=3))


@pytest.mark.parametrize("which", ["pretrained_bundle", "nrms_bundle"])
def test_a_result_names_the_reads_without_which_it_would_score_lower(request, which):
    model, history = load(request.getfixturevalue(which)), [SPACE[0], FILM[0], "gone"]
    for item in ask(model, history=history, candidates=[SPACE[1], FILM[1]], explain=True).items:
        assert TOPICS[item.because[0].id] == item.category
        without = [each for each in history if each != item.because[0].id]
        assert ask(model, history=without, candidates=[item.id]).items[0].score < item.score
    assert [ask(model, n=1, explain=explain).items[0].because for explain in (True, False)] == [[], None]


def test_an_unrelated_read_is_no_reason_although_it_raises_the_score(day_zero_bundle):
    model = load(day_zero_bundle)
    films = FILM[:40]
    answer = ask(model, history=SPACE[:3], candidates=films, n=len(films), explain=True)
    alone = ask(model, history=SPACE[1:3], candidates=films, n=len(films))
    before = {item.id: item.score for item in alone.items}
    raised = [item for item in answer.items if item.score > before[item.id]]
    assert any(item.because == [] for item in raised)


def test_a_user_needs_a_server(model):
    with pytest.raises(RequestError, match="Give a history"):
        model.check(RecommendRequest(user="ann"))
