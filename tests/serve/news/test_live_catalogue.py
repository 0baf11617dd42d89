from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from modeling.nrms.pretrained import PretrainedEncoder
from tests.support import FILM, SPACE, load, problem

pytestmark = pytest.mark.usefixtures("either_database")

ROVER, SEQUEL = "Lunar rover maps a distant crater", "Horror sequel tops the film awards"


def scores(replica, **body):
    return {item["id"]: item["score"] for item in replica.recommend(history=SPACE[:5], n=1000, **body)["items"]}


def test_each_change_reaches_another_replica_and_survives_a_restart_and_another_model(start, nrms_bundle):
    writer, reader = start(), start()
    writer.publish("new", ROVER, category="space")
    assert ("new" in scores(writer), "new" in scores(reader)) == (True, False)
    reader.newsroom.refresh()
    assert (published := scores(reader)["new"]) == pytest.approx(scores(writer)["new"], abs=1e-5)

    writer.publish("new", SEQUEL, category="film")
    assert writer.delete(f"/v1/items/{FILM[0]}").json()["id"] == FILM[0]
    reader.newsroom.refresh()
    assert scores(reader)["new"] < published
    assert scores(start()) == pytest.approx(scores(reader), abs=1e-5)
    for replica in (reader, start(nrms_bundle)):
        assert replica.get("/v1/items/new").json()["title"] == SEQUEL
        assert ("new" in scores(replica), FILM[0] in scores(replica)) == (True, False)


def test_a_retracted_article_appears_nowhere_until_it_is_published_again(start):
    replica, gone = start(), SPACE[0]
    assert gone in {item["id"] for item in replica.get(f"/v1/items/{SPACE[1]}/similar?n=1000").json()["items"]}
    replica.delete(f"/v1/items/{gone}").raise_for_status()
    for body in ({"n": 1000}, {"pin": [gone]}, {"candidates": [gone, {"id": gone, "title": "Again"}, FILM[0]]}):
        assert gone not in replica.ids(**body) + replica.ids(history=SPACE[1:3], **body)
    assert replica.recommend(candidates=[gone])["unknown_ids"] == [gone]
    assert gone not in {item["id"] for item in replica.get(f"/v1/items/{SPACE[1]}/similar?n=1000").json()["items"]}
    answer = replica.recommend(history=[gone], explain=True, n=1)
    assert (answer["fallback"], answer["items"][0]["because"]) == (None, [])
    for response in (replica.get(f"/v1/items/{gone}"), replica.get(f"/v1/items/{gone}/similar")):
        assert problem(response) == (404, f"The item {gone} was retracted. Publish it with PUT /v1/items/{{id}}.")
    replica.publish(gone, "Back again")
    assert replica.ids(candidates=[gone]) == [gone]


def test_an_article_is_live_from_its_publication_to_its_expiry(start, clock):
    replica, begun = start(), clock.now
    times = {"published_at": begun + 10, "expires_at": datetime.fromtimestamp(begun + 20, UTC).isoformat()}
    replica.publish("brief", ROVER, **times)
    live = []
    for clock.now in (begun + 9, begun + 11, begun + 19, begun + 21):
        live.append("brief" in scores(replica))
    assert live == [False, True, True, False]


def test_an_edit_keeps_the_publication_time_and_an_item_can_be_put_back_as_it_came(start, clock):
    replica = start()
    first = replica.publish("a", "One", category="x", abstract="Long", expires_at="2100-01-01T08:00:00+08:00")
    assert first["expires_at"] == "2100-01-01T00:00:00Z"
    clock.now += 100
    assert replica.put("/v1/items/a", json=first).json() == first == replica.get("/v1/items/a").json()
    blank = dict.fromkeys(("category", "abstract", "expires_at"))
    assert replica.publish("a", "Two") == first | blank | {"title": "Two"}


def test_users_text_stays_text(start):
    replica, name, title = start(), '2026/05/it\'s "囍" %', "'); DROP TABLE newsroom_items; -- <script>😀 [CLS] :a %s"
    replica.post("/v1/items", json={"items": [{"id": name, "title": title}]}).raise_for_status()
    assert replica.get(f"/v1/items/{name.replace('%', '%25')}").json()["title"] == title
    assert start().recommend(history=[name], candidates=[name])["items"][0]["title"] == title


def test_a_bulk_write_is_all_or_nothing(start):
    replica, good = start(), [{"id": f"a{number}", "title": f"Title {number}"} for number in range(3)]
    for bad, named in (({"id": "b"}, "items.3.title"), (good[0], "a0 comes 2 times")):
        status, detail = problem(replica.post("/v1/items", json={"items": [*good, bad]}))
        assert (status, named in detail, replica.get("/v1/items/a1").status_code) == (422, True, 404)
    assert [item["id"] for item in replica.post("/v1/items", json={"items": good}).json()["items"]] == [
        "a0",
        "a1",
        "a2",
    ]
    assert replica.get("/v1/models").json()["models"][0]["articles"] == 483


def test_no_write_is_missed_while_replicas_write_follow_and_answer_at_once(start):
    first, second = replicas = start(), start()

    def work(number):
        replica = replicas[number % 2]
        replica.publish(f"a{number}", f"Lunar rover {number}")
        replica.newsroom.refresh()
        return f"a{number}" in scores(replica)

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(work, range(30)))
    for replica in replicas:
        replica.newsroom.refresh()
    assert scores(first) == pytest.approx(scores(second), abs=1e-5)
    assert len(scores(first)) == 480 - 5 + 30


def test_a_text_is_encoded_once_for_all_replicas(start, monkeypatch):
    start().publish("new", ROVER)
    encoded, tokens = [], PretrainedEncoder.tokens
    monkeypatch.setattr(PretrainedEncoder, "tokens", lambda self, texts: encoded.extend(texts) or tokens(self, texts))

    assert "new" in scores(start())
    assert encoded == ["A headline that is new"]  # Only the warm-up's own text is encoded.


def test_similar_articles_share_the_topic(start):
    replica = start()
    replica.publish("new", ROVER)
    items = replica.get("/v1/items/new/similar?n=5").json()["items"]
    assert [item["category"] for item in items] == ["space"] * 5
    assert 1 > items[0]["score"] > items[-1]["score"] > 0
    assert items[0]["title"].startswith("Lunar rover")


def test_search_finds_live_articles_by_every_word_and_takes_no_pattern(start):
    replica = start()

    def found(query):
        return [item["id"] for item in replica.get("/v1/items", params={"q": query}).json()["items"]]

    for name in ("kept", "clicked", "retracted"):
        replica.publish(name, "Über 100% 的 Zeppelin", category="airships")
    replica.publish("embargoed", "Zeppelin", published_at="2999-01-01T00:00:00Z")
    replica.delete("/v1/items/retracted")
    replica.click("ann", "clicked")
    replica.newsroom.refresh()
    assert found("zeppelin") == found("AIRSHIPS üBER") == found("的 %") == ["clicked", "kept"]
    assert found("zeppelin rover") == found(".*") == []
    assert len(found("")) == 20


def test_an_article_that_is_retracted_while_a_new_version_loads_is_never_served_by_it(start, nrms_bundle, monkeypatch):
    replica, new_version = start(), load(nrms_bundle)
    warm_up = new_version.warm_up

    def warm_up_while_an_editor_retracts():
        assert SPACE[9] in scores(replica)
        replica.delete(f"/v1/items/{SPACE[9]}").raise_for_status()
        return warm_up()

    monkeypatch.setattr(new_version, "warm_up", warm_up_while_an_editor_retracts)
    replica.newsroom.install(new_version)

    assert replica.newsroom.predictor.view is new_version.view
    assert SPACE[9] not in scores(replica)


def test_a_version_that_fails_to_start_leaves_the_old_one_following_the_catalogue(start, nrms_bundle, monkeypatch):
    replica, broken = start(), load(nrms_bundle)
    monkeypatch.setattr(broken, "warm_up", lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        replica.newsroom.install(broken)

    replica.publish("new", ROVER)
    assert "new" in scores(replica)
