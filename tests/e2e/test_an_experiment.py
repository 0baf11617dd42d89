"""The manual's experiment on two real replicas, and the public key behind the real proxy."""

import random
import re
from collections import defaultdict

import pytest

from tests import manual
from tests.e2e.test_service import server
from tests.processes import wait_until
from tests.serve.http.test_public import SETTINGS, SITE
from tests.sites import TOPIC_NAMES
from tests.support import TOPICS
from tests.workflows.commands.test_promote import register

pytestmark = pytest.mark.slow


def visit(client, number, chance):
    """A reader asks for a feed, and clicks mostly on their own topic. Returns their arm."""
    user, topic = f"u{number}", TOPIC_NAMES[number % len(TOPIC_NAMES)]
    history = random.Random(number).sample([item for item in TOPICS if TOPICS[item] == topic], 4)
    answer = client.post("/v1/recommend", json={"user": user, "history": history}).raise_for_status().json()
    clicks = [
        {"user": user, "item": item["id"], "impression_id": answer["impression_id"]}
        for item in answer["items"]
        if chance.random() < (0.3 if item["category"] == topic else 0.02)
    ]
    if clicks:
        client.post("/v1/clicks/batch", json={"clicks": clicks}).raise_for_status()
    return answer["arm"]


def test_a_model_that_knows_readers_tastes_beats_newest_and_nobody_changes_arm(
    cli, tmp_path, empty_registry, one_stage_bundle
):
    register(one_stage_bundle)
    start, show, stop = (
        [word.replace("most-read", "newest") for word in each[1:]] for each in manual.commands("experiments")
    )
    with server(tmp_path, "--min-replicas", 2) as (_, client):

        def all_are_in(experiment):
            return all(client.post("/v1/recommend", json=preview).json()["experiment"] == experiment for _ in range(30))

        def replicas_with_impressions():
            return set(re.findall(r'impressions_total{.*replica="(.*?)"', client.get("/metrics").text))

        preview = {"user": "editor", "log": False}
        assert cli(*start).code == 0
        wait_until(lambda: all_are_in("launch"), "both replicas to join")
        chance, arms = random.Random(0), defaultdict(set)
        for number in [*range(250)] * 2:
            arms[number].add(visit(client, number, chance))
        wait_until(lambda: len(replicas_with_impressions()) == 2, "both replicas' metrics", 20)
        assert set(map(frozenset, arms.values())) == {frozenset(["control"]), frozenset(["model"])}

        assert cli(*stop).code == 0
        wait_until(lambda: all_are_in(None), "both replicas to leave")
    results = cli(*show, "--json").json()
    control, model = results["arms"].values()
    assert (results["winner"], control["users"] + model["users"]) == ("model", 250)
    assert (control["impressions"] + model["impressions"], model["lift_interval"][0] > 0) == (500, True)


def test_a_page_is_counted_once_and_the_served_version_is_spared(
    cli, tmp_path, empty_registry, nrms_bundle, monkeypatch
):
    for name, value in (SETTINGS | {"COPYDESK_PUBLIC_RATE": "5"}).items():
        monkeypatch.setenv(name, value)
    register(*[nrms_bundle] * 4)
    with server(tmp_path, "--nrms", "nrms/2") as (_, client):
        del client.headers["authorization"]
        answers = [client.post("/v1/recommend?key=open", content="{}", headers={"Origin": SITE}) for _ in range(6)]
        assert [answer.status_code for answer in answers] == [200] * 5 + [429]
        assert {answer.headers["Access-Control-Allow-Origin"] for answer in answers} == {SITE}
        assert (
            client.post(
                "/v1/recommend?key=open", json={"user": "u7"}, headers={"X-Forwarded-For": "10.1.1.1"}
            ).status_code
            == 403
        )
        assert cli("prune", "nrms", "--keep-versions", 1, "--json").json()["versions"] == ["nrms/3"]
