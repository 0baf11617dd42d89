import json

import numpy as np
import pytest

from modeling.nrms.activity import Activity
from serve.db import tables
from tests.modeling.toys import scores_of
from tests.support import FILM, SPACE, TOPICS, evaluate, load, problem
from tests.workflows.saving import opened
from workflows.errors import InputError
from workflows.files.context import ReadContext
from workflows.news.readers.impressions import activity_in, impression_rows
from workflows.news.spec import NRMS

pytestmark = pytest.mark.usefixtures("either_database")


def logged(path="served"):
    return [row for chunk in opened("nrms", path).rows.chunks for row in chunk.read().iter_rows(named=True)]


def test_a_click_changes_the_next_answer_on_every_replica(start):
    first, second = start(), start()
    assert second.recommend(user="ann", log=False)["fallback"] == "popular"
    first.click("ann", FILM[0])
    answer = second.recommend(user="ann", n=3, log=False)
    assert (answer["fallback"], [TOPICS[item["id"]] for item in answer["items"]]) == (None, ["film"] * 3)
    assert answer["items"] == second.recommend(history=FILM[:1], n=3)["items"]
    assert second.ids(user="ann", history=SPACE[:1]) == second.ids(history=SPACE[:1])


def test_a_history_is_in_the_order_of_time_and_has_each_article_once(start, clock):
    replica = start()
    for item, ago in (("b", 20), ("a", 30), ("c", 40), ("c", 10), ("c", 10)):
        replica.click("ann", item, time=int(clock.now) - ago)
    assert replica.get("/v1/users/ann").json() == {"user": "ann", "history": ["a", "b", "c"]}
    assert replica.delete("/v1/users/ann").json()["clicks"] == 4


def test_the_fallback_is_what_is_recent_and_popular(start, clock, one_stage_bundle):
    replica = start(one_stage_bundle)
    for item, readers, hours_ago in ((FILM[0], "abc", 0), (FILM[1], "abcdefgh", 30), (FILM[2], "ab", 0)):
        for reader in readers:
            replica.click(reader, item, time=clock() - 3600 * hours_ago)
    for _ in range(9):
        replica.click("one keen reader", FILM[3], time=clock() - 3600)
    replica.publish("fresh", "Just in")
    replica.newsroom.refresh()
    expected = [FILM[0], FILM[2], "fresh", FILM[3], FILM[1]]
    assert replica.ids(n=5) == start(one_stage_bundle).ids(n=5) == replica.ids(candidates=expected[::-1]) == expected


def test_an_erased_reader_leaves_no_trace(start):
    replica = start()
    for user in ("ann-4711", "bob"):
        replica.click(user, SPACE[0], impression_id=replica.recommend(user=user)["impression_id"])
    replica.click("ann-4711", SPACE[1], impression_id=replica.recommend(history=SPACE[:1])["impression_id"])
    assert replica.delete("/v1/users/ann-4711").json() == {"user": "ann-4711", "clicks": 2, "impressions": 2}
    with replica.database.transaction() as connection:
        rows = str([connection.execute(table.select()).all() for table in tables.metadata.sorted_tables])
    log_of_impressions = [row for row in logged() if row["origin"] != "drawn"]
    assert ("ann-4711" in rows, "bob" in rows, len(log_of_impressions)) == (False, True, 1)
    if file := replica.database.file:
        assert not any(b"ann-4711" in path.read_bytes() for path in file.parent.glob(f"{file.name}*"))
    assert start().recommend(user="ann-4711")["fallback"] == "popular"


def test_the_log_has_what_was_shown_and_clicked_and_no_reader(start, clock):
    replica, shown = start(), [SPACE[1], {"id": "wire", "title": "From the wire"}, FILM[0]]
    replica.click("ann", SPACE[0])
    answers = [replica.recommend(user="ann", candidates=shown) for _ in range(3)]
    replica.click("ann", "wire", impression_id=answers[0]["impression_id"])
    replica.click("ann", FILM[0])  # This click belongs to the last impression that showed the article.
    clock.now += 3600
    replica.click("ann", SPACE[1])  # This click is too late for any impression.
    replica.publish(FILM[0], "Corrected")
    everything = logged()
    rows, alone = everything[:3], everything[3:]
    assert [(row["candidates"][0], row["labels"][0], row["origin"]) for row in alone] == [
        (SPACE[0], 1, "drawn"),
        (SPACE[1], 1, "drawn"),
    ]
    assert [row["impression"] for row in rows] == [answer["impression_id"] for answer in answers]
    assert [row["candidates"] for row in rows] == [[item["id"] for item in answer["items"]] for answer in answers]
    clicked = [[item for item, label in zip(row["candidates"], row["labels"], strict=True) if label] for row in rows]
    assert clicked == [["wire"], [], [FILM[0]]]
    assert {(row["user"], *row["history"]) for row in rows} == {("reader-0", SPACE[0])}
    titles = dict(opened("nrms", "served").articles.select("id", "title").rows())
    assert (titles.keys(), titles[FILM[0]]) == ({SPACE[0], SPACE[1], FILM[0], "wire"}, "Corrected")
    in_pieces = NRMS.open_screened("served:2", ReadContext(), chunk_lines=2).rows.chunks
    assert [row for chunk in in_pieces for row in chunk.read().iter_rows(named=True)] == everything
    with pytest.raises(InputError, match="has no impressions of the last 0 day"):
        logged("served:0")


def test_replaying_the_log_gives_the_scores_that_were_served(start, clock, pretrained_bundle):
    replicas, chance, served = (start(), start()), np.random.default_rng(0), []
    for number in range(4):
        replicas[0].publish(f"new{number}", f"Lunar rover {number}", published_at=clock.now - 9000 * number)
    pool = [*SPACE[5:9], *FILM[:4], "new0", "new1", "new2", "new3"]
    for number in range(24):
        for replica in (*replicas, *replicas):
            replica.newsroom.refresh()
        replica, candidates = replicas[number % 2], chance.choice(pool, chance.integers(2, 9), replace=False).tolist()
        answer = replica.recommend(history=SPACE[: 1 + number % 5], candidates=candidates)
        served += [item["score"] for item in answer["items"]]
        replica.click(f"reader{number}", candidates[0], impression_id=answer["impression_id"])
        clock.now += 3
        replica.newsroom.refresh()
        clock.now += 597 * (number % 2)

    data = opened("nrms", "served")
    (impressions,) = (chunk.read() for chunk in data.rows.chunks)
    ranker = load(pretrained_bundle).ranker_with(data.catalogue.records)
    rows = impression_rows(impressions, ranker.catalogue)

    def replayed(activity):
        ranker.observe(activity)
        return scores_of(ranker, rows.lists["history"], rows.lists["candidates"], rows.numbers["time"]).values.tolist()

    assert replayed(activity_in(ranker.catalogue, impressions, ranker.model.config, with_clicks=True)) == pytest.approx(
        served, abs=1e-5
    )
    assert replayed(Activity.none()) != pytest.approx(served, abs=1e-3)


@pytest.mark.parametrize(
    ("method", "path", "body", "named"),
    [
        ("POST", "clicks", {"user": "a"}, "body.item"),
        ("POST", "clicks", {"user": "a\x00", "item": "b"}, "body.user"),
        ("POST", "clicks", {"user": "a", "item": "b", "time": "2999-01-01T00:00:00"}, "in the future"),
        ("PUT", "items/a", {"title": "a\x00"}, "body.title"),
        ("PUT", "items/a", {"title": " "}, "body.title"),
        ("PUT", "items/a", {"title": "a", "id": "b"}, "the path has a"),
        ("PUT", "items/a", {"title": "a", "published_at": "0001-01-01T00:00:00+05:00"}, "published_at"),
        ("PUT", "items/a", {"title": "a", "published_at": 9, "expires_at": 8}, "before published_at"),
        ("GET", "items/a%00", None, "control character"),
        ("GET", "items/N1/similar?n=0", None, "query.n"),
        ("DELETE", "users/", None, "path.user"),
    ],
    ids=range(11),
)
@pytest.mark.parametrize("either_database", ["SQLite"], indirect=True)
def test_bad_input_gets_a_422_that_names_the_place(start, method, path, body, named):
    status, detail = problem(start().request(method, f"/v1/{path}", json=body))
    assert (status, named in detail) == (422, True)


def test_a_preview_is_not_logged(start):
    replica = start()
    requests = [{"user": "ann", "log": False}, {"user": "ann"}]
    preview, real = replica.post("/v1/recommend/batch", json={"requests": requests}).json()["results"]
    assert (preview["impression_id"], bool(real["impression_id"]), preview["items"]) == (None, True, real["items"])
    assert replica.recommend(user="ann", log=False)["impression_id"] is None
    assert replica.delete("/v1/users/ann").json()["impressions"] == 1


@pytest.mark.parametrize("either_database", ["SQLite"], indirect=True)
@pytest.mark.parametrize("model", ["pretrained_bundle", "nrms_bundle"])
def test_evaluate_and_predict_rank_a_cold_reader_as_the_server_does(start, clock, cli, request, tmp_path, model):
    bundle = request.getfixturevalue(model)
    replica, pool = start(bundle), [*SPACE[:6], *FILM[:6]]
    for hours in (9, 1, 30):
        pool.append(replica.publish(f"new{hours}", "Just in", published_at=clock.now - 3600 * hours)["id"])
    answer = replica.recommend(candidates=pool)
    replica.click("ann", answer["items"][0]["id"], impression_id=answer["impression_id"])
    assert [item["id"] for item in answer["items"][:3]] == ["new1", "new9", "new30"]

    # The log lists an answer's articles in the order in which the server ranked them.
    assert cli("predict", bundle, "--data", "served", "--output", tmp_path / "ranks.txt").code == 0
    assert json.loads((tmp_path / "ranks.txt").read_text().split()[1]) == list(range(1, len(pool) + 1))
    assert evaluate(load(bundle), opened("nrms", "served")).slices["cold_readers"]["metrics"]["mrr"] == 1
