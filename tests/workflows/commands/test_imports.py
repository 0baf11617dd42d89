"""Tests starting from articles alone, filling the database, and retraining without losing anything."""

import json
import time
from contextlib import closing

import polars as pl
import pytest

from modeling import bundle as files
from modeling.nrms.catalogue import Catalogue
from modeling.nrms.stored import load_feed
from serve.db import tables
from tests.serve.replicas import Replica
from tests.sites import HOUR, clicks_on, dated_articles, write_table
from tests.support import FILM, SPACE, ask, load, train_without_ray, write, write_log
from tests.workflows.saving import opened
from workflows.files.context import ReadContext
from workflows.files.options import ReadOptions
from workflows.news.spec import NRMS

pytestmark = pytest.mark.usefixtures("empty_registry")

ARTICLES = dated_articles(120, time.time() - 130 * HOUR, HOUR)


@pytest.fixture
def replica(nrms_bundle):
    with closing((started := Replica(nrms_bundle)).database):
        yield started


def everything_in(database):
    with database.transaction() as connection:
        return [connection.execute(table.select()).all() for table in (tables.items, tables.revision, tables.clicks)]


def test_a_files_details_and_dates_reach_a_model_of_articles_alone(cli, tmp_path):
    path = write(
        tmp_path / "stock.csv",
        "id,title,published_at,Expires,Link,Image URL,Tags,attributes",
        'a,Lunar rover,2024-01-01,,https://x.example/a,a.png,"moon, rover|paid","{""price"": 9.5}"',
        'b,Lunar probe,,2999-01-01,,,"[""a, b""]",',
        "expired,Lunar comet,2024-01-01,2024-02-01,,,,",
        "embargoed,Lunar crater,2999-01-01,,,,,",
    )
    trained = cli("train", "nrms", "--articles", path, "--preset", "tiny", "--json").json()
    assert (trained["version"], trained["aliases"], trained["metrics"]) == (1, ["champion"], {})
    assert "1 article(s) have no published_at" in trained["warnings"][0]

    items = {item["id"]: item for item in cli("recommend", "nrms", "--json").json()["items"]}
    assert {name: item["tags"] for name, item in items.items()} == {"a": ["moon", "rover", "paid"], "b": ["a, b"]}
    assert items["a"].items() >= {"url": "https://x.example/a", "image": "a.png", "attributes": {"price": 9.5}}.items()
    assert items["a"]["published_at"] == "2024-01-01T00:00:00Z"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["nrms"], "--articles PATH"),
        (["kobe", "--articles", "a.csv"], "Give --data"),
        (["nrms", "--articles", "a.csv", "--init", "nrms"], "--init needs --data"),
        (["kobe", "--data", "a", "--data", "b"], "KOBE takes one --data"),
    ],
)
def test_train_says_what_it_lacks(cli, arguments, said):
    outcome = cli("train", *arguments)
    assert outcome.code == 2
    assert said in outcome.err


def test_an_import_works_at_once_and_a_second_one_changes_nothing(cli, replica, tmp_path):
    events = clicks_on(ARTICLES, 80, 10 * HOUR)
    paths = write_table(tmp_path / "a/stories.csv", ARTICLES), write_table(tmp_path / "b/log.csv", events)

    def import_both():
        return [
            cli("import", what, path, "--json").json() for what, path in zip(("articles", "events"), paths, strict=True)
        ]

    assert [counts["added"] for counts in import_both()] == [120, 80]
    assert replica.get("/v1/users/u1").json()["history"] == [each["item"] for each in events if each["user"] == "u1"]
    assert replica.recommend(user="u1")["fallback"] is None

    replica.delete("/v1/items/N1").raise_for_status()
    before = everything_in(replica.database)
    articles, clicks = import_both()
    assert articles == {"rows": 120, "added": 0, "changed": 0, "unchanged": 119, "retracted": 1}
    assert clicks["added"] == 0
    assert everything_in(replica.database) == before


def test_minds_histories_and_a_shops_typed_events_are_imported(cli, replica, tmp_path):
    log = write_log(tmp_path / "mind", [("N3 N2", "N4-1 N5-0"), ("N3 N2", "N6-0 N7-1")], {"N4": "x"})
    cli("import", "events", log, "--json").json()
    assert replica.get("/v1/users/U1").json()["history"] == ["N3", "N2", "N4", "N7"]

    shop = write(
        tmp_path / "shop/orders.csv",
        "user,item,time,event,price",
        "ann,N1,2024-01-01,view,",
        "ann,N1,2024-01-01,Purchase,9.5",
        "ann,N2,2999-01-01,cart,1",
    )
    assert cli("import", "events", shop, "--json").json() == {"clicks": 3, "added": 2, "in_the_future": 1}
    assert [(row.type, row.value) for row in everything_in(replica.database)[-1][-2:]] == [
        ("view", None),
        ("purchase", 9.5),
    ]


def test_a_bad_row_stops_an_import_before_anything_is_stored(cli, replica, tmp_path):
    outcome = cli(
        "import", "events", write(tmp_path / "events.csv", "user,item,time", "ann,N1,2024-01-01", "bob,,2024-01-01")
    )
    assert outcome.code == 2
    assert "line 3" in outcome.err
    assert everything_in(replica.database)[-1] == []


def use_the_site(replica):
    """Makes a log that also has a one-off, a draft headline, and an embargoed and a retracted article."""
    replica.publish("moon", "Lunar rover maps a comet", url="https://x.example/moon")
    replica.publish("embargoed", "Budget leak", published_at=time.time() + HOUR)
    drafted = [{"id": SPACE[9], "title": "DRAFT"}, {"id": "preview", "title": "DRAFT"}]
    for number in range(12):
        shown = {"history": SPACE[:1], "candidates": [SPACE[9], FILM[0], {"id": "wire", "title": "From the wire"}]}
        batch = {"requests": [shown, {"candidates": drafted, "log": False}]}
        answer = replica.post("/v1/recommend/batch", json=batch).json()["results"][0]
        replica.click(f"reader{number}", SPACE[9], impression_id=answer["impression_id"])
    replica.delete(f"/v1/items/{FILM[0]}").raise_for_status()


def test_retraining_keeps_every_live_article_and_nothing_else(cli, replica, nrms_bundle, home):
    use_the_site(replica)
    assert "DRAFT" not in opened("nrms", "served").articles["title"]
    assert {"wire", FILM[0]} <= set(opened("nrms", "served").articles["id"])  # These are still trained on.

    cli("predict", nrms_bundle, "--data", "served", "--feed", "--output", home / "feeds.jsonl", "--json").json()
    assert not {"wire", FILM[0]} & {
        item for line in (home / "feeds.jsonl").open() for item in json.loads(line)["items"]
    }

    child = train_without_ray(home, "nrms", "served", {"train.epochs": 1}, init=nrms_bundle)
    before, after = (Catalogue.load(bundle / files.CATALOGUE) for bundle in (nrms_bundle, child))
    assert set(after.ids) == set(before.ids) - {FILM[0]} | {"moon"}
    assert {item.id for item in ask(load(child), n=1000).items} == set(after.ids)
    assert (after.find("moon").url, after.find(SPACE[9])) == ("https://x.example/moon", before.find(SPACE[9]))


def test_an_own_log_and_the_servers_are_read_as_one_without_its_imported_copy(cli, replica, tmp_path):
    write_table(tmp_path / "log/articles.csv", ARTICLES)
    write_table(tmp_path / "log/events.csv", clicks_on(ARTICLES, 80, 10 * HOUR))
    cli("import", "events", tmp_path / "log", "--json").json()
    use_the_site(replica)

    together = NRMS.open_together(["served", str(tmp_path / "log")], ReadContext())
    rows = [row for table in together.tables("Reading") for row in table["row"]]
    assert len(rows) == len(set(rows)) == 80 + 12
    assert opened("nrms", "served").rows.lines == 80 + 12
    assert {"moon", *(each["id"] for each in ARTICLES)} <= set(together.articles["id"])
    assert (together.catalogue.unlisted, together.catalogue.withdrawn) == ({"wire"}, {"embargoed", FILM[0]})


def test_imported_clicks_alone_can_be_trained_on_and_keep_the_parents_feed(cli, pretrained_bundle, home, tmp_path):
    start = ARTICLES[-1]["published_at"]
    events = [each | {"time": start + at} for at, each in enumerate(clicks_on(ARTICLES, 70, 10 * HOUR))]
    cli("import", "articles", write_table(tmp_path / "articles.csv", ARTICLES), "--json").json()
    cli("import", "events", write_table(tmp_path / "events.csv", events), "--json").json()
    child = train_without_ray(home, "nrms", "served", {"train.epochs": 1}, init=pretrained_bundle, preset="pretrained")

    before, after = load_feed(pretrained_bundle), load_feed(child)
    assert after.model.half_life == before.model.half_life
    assert after.model.weights_with_showings == before.model.weights_with_showings
    assert len(after.events.clicks) == len(before.events.clicks) + 70


def test_a_file_overrides_the_serving_model_and_an_edit_overrides_the_file(replica, tmp_path):
    use_the_site(replica)
    path = write(tmp_path / "new.csv", "id,title", f"{SPACE[9]},Corrected", "moon,Stale")
    titles = dict(NRMS.open_data("served", ReadContext(ReadOptions(articles=str(path)))).articles["id", "title"].rows())
    assert (titles[SPACE[9]], titles["moon"]) == ("Corrected", "Lunar rover maps a comet")


def test_showings_in_a_type_column_and_pictures_in_a_table_are_left_out(cli, tmp_path):
    path = write(
        tmp_path / "events.csv",
        "user,item,time,type",
        *(f"ann,{kind},2024-01-01,{kind}" for kind in ("shown", "cart", "like")),
    )
    assert "is 'like' a click" in cli("import", "events", path).err
    outcome = cli("import", "events", path, "--clicked", "cart,like", "--json")
    assert outcome.json()["added"] == 2

    pl.DataFrame({"id": ["a"], "title": ["Lamp"], "image": [b"\xff\xd8"]}).write_parquet(tmp_path / "items.parquet")
    assert cli("import", "articles", tmp_path / "items.parquet", "--json").json()["added"] == 1
