"""Tests what keeps a served feed fresh and alive, on a model that was made from articles alone."""

import statistics
from collections import Counter
from dataclasses import replace
from datetime import datetime

import pytest

from modeling.nrms.feed.model import FeedModel
from serve.db import tables
from tests.sites import HOUR
from tests.support import FILM, SPACE, TOPICS, fixtures, problem

READER = {"history": SPACE[:3]}


@pytest.fixture
def replica(start, day_zero_bundle):
    return start(day_zero_bundle)


def publish_stories(replica, count):
    stories = [{"id": f"story{number}", "title": f"Council item {number}"} for number in range(count)]
    replica.post("/v1/items", json={"items": stories}).raise_for_status()
    return {each["id"] for each in stories}


def log_of(replica):
    with replica.database.transaction() as connection:
        return connection.execute(tables.impressions.select().order_by(tables.impressions.c.time)).all()


def counts(replica, item):
    replica.newsroom.refresh()
    view = replica.newsroom.predictor.view
    return round(view.feed.state.clicks.at(view.ranker.catalogue.rows([item]), 0)[0, -1], 2)


def test_without_clicks_the_feed_is_fresh_and_follows_the_reader(replica, clock):
    items = replica.recommend(**READER, log=False)["items"]
    ages = [clock.now - datetime.fromisoformat(item["published_at"]).timestamp() for item in items]
    assert statistics.median(ages) < 7 * 24 * HOUR  # The catalogue's own median is 17 days.
    assert Counter(item["category"] for item in items).most_common(1)[0][0] == "space"


@pytest.mark.usefixtures("either_database")
def test_what_readers_click_becomes_popular_on_every_replica(start, day_zero_bundle):
    first, second = start(day_zero_bundle), start(day_zero_bundle)
    assert FILM[0] not in second.ids(log=False)
    clicks = [{"user": f"reader{number}", "item": FILM[0]} for number in range(12)]
    assert len(first.post("/v1/clicks/batch", json={"clicks": clicks}).json()["clicks"]) == 12
    second.newsroom.refresh()
    for replica in (second, start(day_zero_bundle)):
        assert replica.recommend(log=False)["items"][0].items() >= {"id": FILM[0], "source": "trending"}.items()


@pytest.mark.usefixtures("either_database")
def test_a_reader_counts_once_with_their_strongest_event_and_anonymous_clicks_count(replica, start, day_zero_bundle):
    for kind, total in (("view", 1), ("view", 1), ("cart", 3), ("read", 3), ("purchase", 5)):
        assert replica.click("ann", FILM[0], type=kind, value=19.5)["value"] == 19.5
        assert counts(replica, FILM[0]) == total

    impression = replica.recommend(pin=FILM[1:2])["impression_id"]
    anonymous = [{"item": FILM[1]}] * 3 + [{"item": FILM[1], "impression_id": impression}] * 2
    replica.post("/v1/clicks/batch", json={"clicks": anonymous}).raise_for_status()
    replica.post("/v1/clicks", json=anonymous[-1]).raise_for_status()
    assert [counts(each, item) for each in (replica, start(day_zero_bundle)) for item in FILM[:2]] == [5, 4, 5, 4]


def test_a_click_that_commits_late_is_still_counted(start, day_zero_bundle, clock, postgres, monkeypatch):
    monkeypatch.setenv("COPYDESK_DATABASE_URL", postgres.new_database())
    replica = start(day_zero_bundle)
    with replica.database.transaction() as slow:
        row = {"reader": "slow", "item": FILM[0], "time": clock(), "period": 0, "type": "click", "imported": False}
        slow.execute(tables.clicks.insert(), row)
        replica.click("quick", FILM[0])
        assert counts(replica, FILM[0]) == 1
    assert [counts(replica, FILM[0]) for _ in range(2)] == [2, 2]


def test_a_click_on_an_unknown_item_or_impression_is_kept(replica):
    (warning,) = replica.click("ann", "later", impression_id="lost")["warnings"]
    assert "lost is not known" in warning
    impression = replica.recommend(n=1)["impression_id"]
    assert "did not show later" in replica.click("bob", "later", impression_id=impression)["warnings"][0]
    replica.newsroom.refresh()
    replica.publish("later", "Published after its clicks")
    assert counts(replica, "later") == 2


def test_a_batch_with_one_bad_click_stores_none(replica, clock):
    clicks = [{"user": "ann", "item": FILM[0]}, {"user": "ann", "item": FILM[1], "time": clock.now + HOUR}]
    assert problem(replica.post("/v1/clicks/batch", json={"clicks": clicks}))[0] == 422
    assert replica.get("/v1/users/ann").json()["history"] == []


def test_new_stories_get_their_chance_and_the_log_says_how_likely_that_was(replica, monkeypatch):
    seeds = iter(range(1000))
    monkeypatch.setattr("secrets.randbits", lambda _: next(seeds))
    stories = publish_stories(replica, 40)
    answers = [replica.recommend(**READER, placement="home")["items"] for _ in range(200)]
    assert len({item["id"] for items in answers for item in items} & stories) >= 30

    explored = [[place for place, item in enumerate(items) if item["source"] == "explore"] for items in answers]
    assert set(map(tuple, explored)) == {(), (9,)}
    assert 60 < sum(map(len, explored)) < 100
    for items, row in zip(answers, log_of(replica), strict=True):
        assert list(zip(row.shown, row.sources, strict=True)) == [(item["id"], item["source"]) for item in items]
        assert (row.placement, row.first_position, row.probabilities[:9]) == ("home", 1, [1] * 9)
        assert 0 < row.probabilities[9] < 0.4 if row.sources[9] == "explore" else row.probabilities[9] == 0.6
    assert len({tuple(replica.ids(**READER, log=False)) for _ in range(10)}) == 1


def test_exploration_keeps_to_the_filters_and_ends_once_a_story_has_had_its_showings(start, pretrained_bundle):
    replica = start(pretrained_bundle)
    replica.publish("story", "Council item", category="local")
    filtered = [replica.ids(**READER, exclude_categories=["local"]) for _ in range(20)]
    assert not any("story" in ids for ids in filtered)
    assert sum("story" in replica.ids(**READER) for _ in range(160)) == 30


@pytest.mark.usefixtures("either_database")
def test_what_a_reader_passes_over_three_times_sinks_for_them_alone(start):
    replica = start()

    def most_showings(user):
        return max(Counter(item for _ in range(8) for item in replica.ids(**READER, user=user, n=5)).values())

    feed = replica.newsroom.predictor.view.feed
    feed.model = FeedModel(HOUR, {"similarity.mean": 0.2})  # The rule alone must do it.
    first = replica.ids(**READER, log=False)
    assert most_showings("ann") == 3
    assert replica.ids(**READER, user="bob") == first
    feed.config = replace(feed.config, sink_after=0)
    assert most_showings("cat") == 8


@pytest.mark.usefixtures("either_database")
def test_pages_never_repeat_and_their_positions_count_on(replica):
    seen, after = [], None
    for _ in range(5):
        page = replica.recommend(**READER, n=100, pin=FILM[:1], after=after)
        seen += [item["id"] for item in page["items"]]
        after = page["impression_id"]
    assert sorted(seen) == sorted(set(TOPICS) - set(READER["history"]))
    assert [row.first_position for row in log_of(replica)] == [1, 101, 201, 301, 401]
    assert "not known, so this is a first page" in replica.recommend(after="lost")["warnings"][0]


def test_a_second_interest_gets_one_place_unless_it_is_slight_or_filtered_out(replica):
    feed = replica.newsroom.predictor.view.feed
    feed.model = FeedModel(HOUR, {"similarity.mean": 1.0})  # Only the rule can bring in the weaker interest.

    def films(history, **controls):
        items = replica.recommend(history=history, log=False, **controls)["items"]
        assert len(items) == 10
        return [item["source"] for item in items if item["category"] == "film"]

    both = [*SPACE[:7], *FILM[:2]]
    assert films(both) == ["interest"]
    assert films([*SPACE[:9], FILM[0]]) == []
    assert films(both, exclude_categories=["film"]) == []
    feed.config = replace(feed.config, second_interest=False)
    assert films(both) == []


def test_a_second_interest_brings_back_no_rewrite(replica):
    replica.publish("story", "Council approves the new harbour bridge", category="local")
    replica.publish("rewrite", "Council approves new harbour bridge", category="local")
    assert "rewrite" not in replica.ids(history=[*SPACE[:3], "story"])


def test_a_rewrite_of_a_story_that_was_read_is_held_back(replica):
    replica.publish("story", "Lunar rover maps a giant crater near the icy comet", category="space")
    replica.publish("rewrite", "Lunar rover maps giant crater near icy comet", category="space")
    assert "rewrite" not in replica.ids(history=["story"], n=100)
    assert "rewrite" in replica.ids(history=["story"], n=1000)[-20:]
    assert "rewrite" in replica.ids(**READER)


@pytest.mark.parametrize("stored", fixtures("format-[12]/nrms*/"), ids=str)
def test_a_released_bundle_neither_explores_nor_sinks_nor_holds_back(start, stored):
    replica = start(stored)
    publish_stories(replica, 20)
    replica.publish("twin", replica.get(f"/v1/items/{SPACE[0]}").json()["title"], category="space")
    loads = {tuple(replica.ids(history=SPACE[:1], user="ann")) for _ in range(12)}
    assert len(loads) == 1
    assert "twin" in replica.ids(history=SPACE[:1], n=100)


def test_filters_by_age_tag_and_category(replica, clock):
    replica.publish("a", "Lunar rover", tags=["moon", "paid"], category="space", published_at=clock.now - 2 * HOUR)
    replica.publish("b", "Mars orbiter", tags=["moon"], category="wire", published_at=clock.now - 900 * HOUR)
    assert sorted(replica.ids(tags=["moon"])) == ["a", "b"]
    assert (
        replica.ids(tags=["moon"], exclude_tags=["paid"])
        == replica.ids(tags=["moon"], exclude_categories=["space"])
        == ["b"]
    )
    assert replica.ids(tags=["moon"], max_age_hours=3) == replica.ids(candidates=["a", "b"], max_age_hours=3) == ["a"]
    assert replica.ids(tags=["moon"], max_age_hours=1, pin=["b"]) == ["b"]
    assert replica.recommend(categories=["spcae"], exclude_tags=["mon"])["warnings"] == [
        "No article has the category spcae.",
        "No article has the tag mon.",
    ]
    replica.patch("/v1/items/a", json={"tags": None})
    assert replica.ids(tags=["moon"]) == ["b"]


def test_a_cap_on_categories_is_filled_from_beyond_the_first_pool(replica, clock):
    replica.publish("rare", "Quasar", category="rare", published_at=clock.now - 10**8)
    assert "rare" in replica.ids(max_per_category=1)
    assert len(replica.ids(max_per_category=1)) == 7


@pytest.mark.usefixtures("either_database")
def test_patch_changes_only_what_it_names(replica, start, day_zero_bundle):
    details = {"url": "https://x.example/a", "image": "a.png", "tags": ["t"], "attributes": {"price": 9.5, "new": True}}
    before = replica.publish("a", "Lunar rover", category="space", **details)
    assert before.items() >= details.items()
    after = replica.patch("/v1/items/a", json={"title": "Mars rover", "image": None}).json()
    assert after == before | {"title": "Mars rover", "image": None} == start(day_zero_bundle).get("/v1/items/a").json()
    (item,) = replica.recommend(tags=["t"])["items"]
    assert (item["url"], item["attributes"], item["published_at"]) == (
        details["url"],
        details["attributes"],
        before["published_at"],
    )

    assert replica.patch(f"/v1/items/{FILM[0]}", json={"tags": ["x"]}).json()["category"] == "film"
    assert problem(replica.patch("/v1/items/nothing", json={"title": "x"}))[0] == 404
    for body in ({"title": None}, {"expires_at": "2001-01-01T00:00:00Z"}, {"id": "b"}):
        assert problem(replica.patch("/v1/items/a", json=body))[0] == 422


def test_similar_takes_the_filters_warns_of_unknown_ones_and_is_logged(replica):
    address = f"/v1/items/{SPACE[0]}/similar"
    answer = replica.get(f"{address}?n=4&categories=film&categories=flim&user=ann&placement=side&colour=red").json()
    assert [item["category"] for item in answer["items"]] == ["film"] * 4
    assert [warning[:29] for warning in answer["warnings"]] == [
        "No article has the category f",
        "There is no parameter colour.",
    ]
    assert replica.get(f"{address}?log=false").json()["impression_id"] is None
    (row,) = log_of(replica)
    assert (row.id, row.kind, row.reader, row.placement) == (answer["impression_id"], "similar", "ann", "side")


def test_a_titled_candidate_with_a_future_time_is_embargoed(replica, clock):
    candidates = [
        {"id": name, "title": "Budget", "published_at": clock.now + lead} for name, lead in (("soon", 60), ("out", -60))
    ]
    answer = replica.recommend(**READER, candidates=candidates, pin=["soon"])
    assert ([item["id"] for item in answer["items"]], answer["unknown_ids"]) == (["out"], ["soon"])
