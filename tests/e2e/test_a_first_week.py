"""A site's first week, with the real commands: articles alone, serve, import, clicks, retrain and promote."""

import random
import time

import pytest

from tests.e2e.test_a_day import ids, recommend, server
from tests.encoders import small_pretrained
from tests.processes import Command, wait_until
from tests.sites import HOUR, clicks_on, dated_articles, write_table

pytestmark = pytest.mark.slow


def test_every_live_article_is_still_there_afterwards_and_no_other(cli, tmp_path, encoder, empty_registry):
    articles = dated_articles(300, time.time() - 7 * 24 * HOUR, HOUR / 2)
    write_table(tmp_path / "launch.csv", articles[:200])
    settings = [word for key, value in small_pretrained(encoder).items() for word in ("--set", f"{key}={value}")]
    assert cli("train", "nrms", "--articles", tmp_path / "launch.csv", *settings, "--json").json()["version"] == 1

    with server(tmp_path) as client:
        assert len(ids(client, n=1000, log=False)) == 200
        cli("import", "articles", write_table(tmp_path / "more.csv", articles[200:]), "--json").json()
        cli(
            "import", "events", write_table(tmp_path / "clicks.csv", clicks_on(articles, 800, 10 * HOUR)), "--json"
        ).json()
        wait_until(lambda: len(ids(client, n=1000, log=False)) == 300, "the imported articles")
        assert recommend(client, user="u1")["fallback"] is None

        chance = random.Random(0)
        for number in range(100):
            answer = recommend(client, user=f"u{number}")
            click = {"user": f"u{number}", "item": chance.choice(answer["items"][:3])["id"]}
            client.post("/clicks", json=click | {"impression_id": answer["impression_id"]}).raise_for_status()

        retracted = ids(client, user="u1")[0]
        client.delete(f"/items/{retracted}").raise_for_status()
        client.put("/items/embargoed", json={"title": "Budget", "published_at": time.time() + HOUR}).raise_for_status()
        recommend(client, candidates=[{"id": "one-off", "title": "From the wire"}, "N1"])
        recommend(client, candidates=[{"id": "draft", "title": "Draft"}, {"id": "N2", "title": "Draft"}], log=False)

        with Command(tmp_path, "train", "nrms", "--data", "served", "--init", "nrms", "--json") as train:
            trained = train.outcome().json()
        assert trained["feed"]["baselines"].keys() >= {"most_read", "newest", "similarity"}
        assert cli("models", "promote", "nrms/2", "--json").json()["promoted"]
        wait_until(lambda: recommend(client, log=False)["model"]["version"] == 2, "the new version")
        served = recommend(client, n=1000, log=False)["items"]

    live = {each["id"]: each["title"] for each in articles if each["id"] != retracted}
    for items in (served, cli("recommend", "nrms", "-n", 1000, "--json").json()["items"]):
        assert {item["id"]: item["title"] for item in items} == live
