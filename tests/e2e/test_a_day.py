"""A newsroom's day, with the real commands, on PostgreSQL."""

import random
from contextlib import contextmanager

import httpx
import pytest

from tests.processes import Command, wait_until
from tests.serve.replicas import Replica
from tests.support import FILM, SPACE
from tests.workflows.commands.test_promote import register
from workflows.cluster.ports import free_port

pytestmark = pytest.mark.slow


@contextmanager
def server(folder):
    """It ends by being killed."""
    port = free_port()
    with (
        Command(folder, "serve", "--port", port) as command,
        httpx.Client(base_url=f"http://127.0.0.1:{port}/v1", trust_env=False, timeout=60) as client,
    ):
        command.wait_for("Serving")
        yield client


def recommend(client, **body):
    return client.post("/recommend", json=body).raise_for_status().json()


def ids(client, **body):
    return [item["id"] for item in recommend(client, **body)["items"]]


def test_publish_recommend_click_edit_retract_restart_retrain_and_promote(
    cli, tmp_path, monkeypatch, postgres, one_stage_bundle
):
    monkeypatch.setenv("COPYDESK_DATABASE_URL", postgres.new_database())
    register(one_stage_bundle)
    # Today's readers all go for the weather, which the morning's model has no reason to expect.
    storms = [
        {"id": f"storm{n}", "title": f"Heavy snow to hit mountain roads {n}", "category": "weather"} for n in range(9)
    ]
    chance, space_reader = random.Random(0), {"history": SPACE[:1], "candidates": ["storm0", FILM[1]]}
    with server(tmp_path) as client:
        client.put("/items/moon", json={"title": "Lunar rover maps a comet", "category": "space"}).raise_for_status()
        assert (ids(client, user="ann")[0], recommend(client, user="ann")["fallback"]) == ("moon", "popular")
        client.post("/items", json={"items": storms}).raise_for_status()

        client.post("/clicks", json={"user": "ann", "item": "moon"}).raise_for_status()
        (first,) = recommend(client, user="ann", n=1, explain=True)["items"]
        assert (first["category"], first["because"][0]["id"]) == ("space", "moon")

        for number in range(200):
            storm = chance.choice(storms)["id"]
            answer = recommend(
                client, history=[chance.choice(FILM + SPACE)], candidates=[storm, *chance.sample(FILM, 3)]
            )
            click = {"user": f"reader{number}", "item": storm, "impression_id": answer["impression_id"]}
            client.post("/clicks", json=click).raise_for_status()

        other = Replica(one_stage_bundle)
        other.publish("moon", "Horror sequel tops the box office", category="film")
        other.database.close()
        wait_until(lambda: recommend(client, user="ann")["items"][0]["category"] == "film", "the other replica's edit")
        client.delete(f"/items/{(retracted := ids(client, user='ann')[0])}").raise_for_status()
        before = ids(client, user="ann", candidates=[retracted, FILM[-1], SPACE[-1]])
        assert before == [FILM[-1], SPACE[-1]]

    with Command(tmp_path, "train", "nrms", "--data", "served", "--init", "nrms", "--epochs", 20, "--json") as train:
        trained = train.outcome().json()
    assert (trained["version"], trained["aliases"]) == (2, [])

    def lead_of_the_weather():
        scores = {item["id"]: item["score"] for item in recommend(client, **space_reader)["items"]}
        return scores["storm0"] - scores[FILM[1]]

    with server(tmp_path) as client:
        assert ids(client, user="ann", candidates=[retracted, FILM[-1], SPACE[-1]]) == before
        morning = lead_of_the_weather()
        promotion = cli("models", "promote", "nrms/2", "--json").json()
        assert promotion["candidate_score"] > promotion["champion_score"]
        wait_until(lambda: recommend(client)["model"]["version"] == 2, "the new version")
        assert lead_of_the_weather() > morning
        assert client.get("/items/moon").json()["category"] == "film"
        assert retracted not in ids(client, user="ann", n=1000)
        assert client.get("/users/ann").json()["history"] == ["moon"]
