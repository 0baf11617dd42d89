"""Writes that meet each other, or an answer that is under way, on two replicas."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import quote

import pytest
import sqlalchemy as sa

from serve.db import engine, impression_log, tables
from serve.db.engine import Database, database_url
from serve.news.schemas import Click, ItemFields
from serve.schemas import RecommendRequest
from tests.support import SPACE, problem

pytestmark = pytest.mark.usefixtures("either_database")

TRIES = 200


def at_once(*tasks):
    barrier = threading.Barrier(len(tasks))

    def run(task):
        barrier.wait()
        return task()

    with ThreadPoolExecutor(len(tasks)) as pool:
        return list(pool.map(run, tasks))


def count(replica, table):
    with replica.database.transaction() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(table))


def test_an_answer_in_flight_does_not_bring_an_erased_reader_back(start, one_stage_bundle):
    answering, erasing = (start(one_stage_bundle).newsroom for _ in range(2))
    for number in range(TRIES):
        request = RecommendRequest(user=f"reader{number}", candidates=SPACE[:2])
        at_once(
            lambda request=request: (answering.predictor.answer([request]), answering.log.write()),
            lambda request=request: erasing.erase(request.user),
        )
    replica = start(one_stage_bundle)
    assert count(replica, tables.impressions) == 0
    replica.recommend(user="reader0")
    assert count(replica, tables.impressions) == 1


def test_a_second_put_at_the_same_time_keeps_the_embargo(start, clock, one_stage_bundle):
    first, second = (start(one_stage_bundle).newsroom.catalogue for _ in range(2))
    embargoed, plain = ItemFields(title="Budget", published_at=int(clock.now) + 3600), ItemFields(title="Budget")
    for name in map(str, range(TRIES)):
        at_once(lambda name=name: first.publish({name: embargoed}), lambda name=name: second.publish({name: plain}))
        assert first.item(name).published_at == embargoed.published_at


def test_a_click_or_a_next_page_that_comes_before_its_impression_joins_it(start, one_stage_bundle):
    first, second = start(one_stage_bundle), start(one_stage_bundle)
    first.logs_at_once = second.logs_at_once = False
    for _ in range(TRIES):
        page = first.recommend(candidates=SPACE[:4], n=2)
        named, shown = page["impression_id"], [item["id"] for item in page["items"]]
        following, (click,), _ = at_once(
            lambda named=named: second.recommend(candidates=SPACE[:4], after=named, log=False),
            lambda named=named, shown=shown: second.newsroom.record([Click(item=shown[0], impression_id=named)]),
            first.newsroom.log.write,
        )
        assert {item["id"] for item in following["items"]} == set(SPACE[:4]) - set(shown)
        assert following["warnings"] == click.warnings == []


def test_a_next_page_of_an_impression_that_never_comes_is_a_first_page(start, monkeypatch):
    monkeypatch.setattr(impression_log, "STORED_WITHIN_S", 0.2)
    (warning,) = start().recommend(after=impression_log.new_id())["warnings"]
    assert "so this is a first page" in warning


@pytest.mark.parametrize("user", ["a\nb", "a\n", "\x1b[0m", "a/b\r"])
def test_whoever_can_click_can_be_erased(start, user):
    replica = start()
    replica.click(user, SPACE[0])
    assert replica.delete(f"/v1/users/{quote(user)}").json() == {"user": user, "clicks": 1, "impressions": 0}


@pytest.mark.parametrize("either_database", ["SQLite"], indirect=True)
def test_erasure_is_not_acknowledged_while_the_journal_holds_the_reader(start, home, monkeypatch):
    monkeypatch.setattr(engine, "_WAIT_S", 0.2)
    replica = start()
    with closing(Database(database_url(home))) as other, other.transaction() as reading:
        replica.click("ann-4711", SPACE[0])
        reading.exec_driver_sql("BEGIN")
        reading.execute(tables.clicks.select()).all()
        status, detail = problem(replica.delete("/v1/users/ann-4711"))
        assert (status, "still holds them" in detail) == (503, True)
    assert replica.delete("/v1/users/ann-4711").status_code == 200
    assert not any(b"ann-4711" in path.read_bytes() for path in home.glob("newsroom.db*"))


def test_edited_headlines_leave_no_vectors_behind(start):
    replica = start()
    articles = replica.newsroom.catalogue.view.ranker.articles
    names = [f"live{number}" for number in range(50)]
    for edit in range(2 + len(articles) // 10):
        items = [{"id": name, "title": f"Mars {name} update {edit}"} for name in names]
        replica.post("/v1/items", json={"items": items}).raise_for_status()
    assert (count(replica, tables.vectors), len(articles.texts) < 2 * len(articles)) == (50, True)
    request = {"history": SPACE[:2], "candidates": [*names, *SPACE[2:9]], "log": False}
    scores = [{item["id"]: item["score"] for item in each.recommend(**request)["items"]} for each in (replica, start())]
    assert scores[0] == pytest.approx(scores[1], abs=1e-3)
