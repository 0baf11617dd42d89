"""Runs experiments with the real commands, on replicas without Ray."""

import shutil
import time
from collections import Counter

import pytest

from serve.db import export, tables
from serve.db.records import ClickEvent
from serve.runtime.experiments import ExperimentFollower
from serve.runtime.reloading import ReplicaConfig
from tests.support import FILM, SPACE
from tests.workflows.commands.test_promote import register
from workflows import environment

READERS = [f"u{number}" for number in range(40)]
BASELINES = ("--arm", "old=newest", "--arm", "read=most-read")


@pytest.fixture
def clock():
    return time.time


def follow(replica):
    ExperimentFollower(replica.newsroom, ReplicaConfig("nrms", environment.models(), "", "").load).refresh()
    return replica


def arms_of(replica):
    return {user: replica.recommend(user=user, log=False)["arm"] for user in READERS}


def reader_in(replica, arm):
    return next(user for user, its_arm in arms_of(replica).items() if its_arm == arm)


@pytest.mark.usefixtures("either_database")
def test_readers_keep_their_arms_on_every_replica_until_it_stops(cli, start):
    first = start()
    cli("experiment", "start", "one", *BASELINES, "--json").json()
    arms = arms_of(follow(first))
    assert (set(arms.values()), arms_of(follow(start()))) == ({"old", "read"}, arms)
    batch = first.post("/v1/recommend/batch", json={"requests": [{"user": user} for user in READERS] + [{}]}).json()
    assert [each["arm"] for each in batch["results"]] == [*arms.values(), None]
    assert first.get("/v1/models").json()["models"][0]["experiment"] == "one"

    assert "First run `copydesk experiment stop one`" in cli("experiment", "start", "two", *BASELINES).err
    stopped = cli("experiment", "stop", "one", "--json").json()
    assert set(arms_of(follow(first)).values()) == {None}
    assert "Choose another name" in cli("experiment", "start", "one", *BASELINES).err
    cli("experiment", "start", "two", *BASELINES, "--json").json()
    assert arms_of(follow(first)) != arms
    assert cli("experiment", "stop", "one", "--json").json() == stopped
    listed = cli("experiment", "list", "--json").json()["experiments"]
    assert [(each["name"], bool(each["stopped_at"])) for each in listed] == [("one", True), ("two", False)]


def test_the_baselines_rank_as_they_say_and_keep_to_the_controls(cli, start):
    cli("experiment", "start", "one", *BASELINES, "--json").json()
    replica = follow(start())
    for name, age in (("older", 60), ("newer", 30), ("embargoed", -60)):
        replica.publish(name, f"The {name} story", published_at=time.time() - age)
    for number in range(5):
        replica.click(f"other{number}", FILM[0])
    replica.newsroom.refresh()

    old, read = reader_in(replica, "old"), reader_in(replica, "read")
    assert replica.ids(user=old, n=2) == ["newer", "older"]
    assert replica.ids(user=old, n=2, history=["newer"], pin=[SPACE[0]]) == [SPACE[0], "older"]
    assert replica.ids(user=old, candidates=[FILM[0], "older", "newer"]) == ["newer", "older", FILM[0]]
    assert replica.ids(user=read, candidates=[SPACE[0], "older", FILM[0]])[0] == FILM[0]
    answer = replica.recommend(user=read, explain=True)
    first = answer["items"][0]
    assert (first["id"], first["source"], first["because"], answer["fallback"]) == (FILM[0], "most-read", None, None)


@pytest.mark.usefixtures("empty_registry")
def test_each_arm_keeps_its_version_and_follows_the_catalogue(cli, start, nrms_bundle, pretrained_bundle):
    register(nrms_bundle, pretrained_bundle)
    cli("experiment", "start", "one", "--arm", "a=nrms", "--arm", "b=nrms/2", "--json").json()
    replica = start()
    load = ReplicaConfig("nrms", environment.models(), "", "").load
    replica.newsroom.install(load("nrms/1"))
    assert len(follow(replica).newsroom.predictor.members) == 2
    cli("models", "promote", "nrms/2", "--force")
    replica.newsroom.install(load("nrms"))

    replica.publish("new", "A new story")
    replica.delete(f"/v1/items/{FILM[0]}").raise_for_status()
    for arm, version in (("a", 1), ("b", 2)):
        answer = replica.recommend(user=reader_in(replica, arm), candidates=["new", FILM[0]])
        assert (answer["model"]["version"], [item["id"] for item in answer["items"]]) == (version, ["new"])
    assert export.last_models(replica.database) == ["nrms/2", "nrms/1"]
    with replica.database.transaction() as connection:
        logged = connection.execute(tables.impressions.select().order_by(tables.impressions.c.time)).all()
    assert [(row.experiment, row.arm, row.fallback) for row in logged] == [("one", arm, "popular") for arm in "ab"]


def test_an_arm_that_does_not_load_keeps_everyone_out_and_says_so(cli, start, nrms_bundle, tmp_path):
    copy = shutil.copytree(nrms_bundle, tmp_path / "copy")
    cli("experiment", "start", "one", "--arm", "a=newest", "--arm", f"b={copy}", "--json").json()
    shutil.rmtree(copy)
    replica = follow(start())
    assert set(arms_of(replica).values()) == {None}
    assert "An arm of one did not load" in replica.get("/v1/models").json()["models"][0]["problem"]
    cli("experiment", "stop", "one")
    assert "problem" not in follow(replica).get("/v1/models").json()["models"][0]


@pytest.mark.usefixtures("either_database")
def test_only_readers_own_clicks_on_what_an_arm_showed_are_counted(cli, start):
    replica = start()
    before = replica.recommend(user="u0")
    cli("experiment", "start", "one", *BASELINES, "--json").json()
    assert "No reader" in cli("experiment", "show", "one").out
    user = reader_in(follow(replica), "read")
    replica.recommend(history=SPACE[:1])
    replica.click("u0", before["items"][-1]["id"], impression_id=before["impression_id"])

    answer = replica.recommend(user=user)
    twice, unnamed, imported, *_ = (item["id"] for item in answer["items"])
    for kind in ("click", "purchase"):
        replica.click(user, twice, impression_id=answer["impression_id"], type=kind)
    replica.click(user, "not shown", impression_id=answer["impression_id"])
    replica.click(user, unnamed)
    replica.newsroom.events.add_clicks([ClickEvent(user, imported, time.time(), imported=True)])
    replica.recommend(user=user)

    results = cli("experiment", "show", "one", "--json").json()
    counts = {
        label: [arm[each] for each in ("users", "impressions", "clicks")] for label, arm in results["arms"].items()
    }
    assert (counts, results["winner"]) == ({"old": [0, 0, 0], "read": [1, 2, 2]}, None)
    for name in ("impressions", "clicks"):
        assert f'copydesk_{name}_total{{arm="read",experiment="one",replica="0"}} 2.0' in replica.get("/metrics").text
    replica.delete(f"/v1/users/{user}").raise_for_status()
    assert cli("experiment", "show", "one", "--json").json()["arms"]["read"]["users"] == 0


def test_readers_are_dealt_by_the_shares(cli, start):
    cli("experiment", "start", "one", *BASELINES, "--arm", "more=newest", "--share", "old=80%", "--json").json()
    experiment = follow(start()).newsroom.predictor.experiment
    sizes = Counter(experiment.arm_of(str(number)).label for number in range(10_000))
    assert sizes == pytest.approx({"old": 8000, "read": 1000, "more": 1000}, abs=120)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--arm", "a=newest"], "two arms or more"),
        (["--arm", "a=newest", "--arm", "newest"], "Give --arm LABEL=MODEL"),
        (["--arm", "a=newest", "--arm", "a=most-read"], "label a twice"),
        (["--arm", "a=newest", "--arm", "a b=most-read"], "cannot name"),
        (["--arm", "a=newest", "--arm", "b=no such model"], "is not a model"),
        ([*BASELINES, "--share", "red=10"], "Did you mean read?"),
        ([*BASELINES, "--share", "read=0.1"], "percentage from 1 to 99"),
        ([*BASELINES, "--share", "read=nan"], "percentage from 1 to 99"),
        ([*BASELINES, "--share", "read=50", "--share", "old=40"], "add up to 90.0%"),
        ([*BASELINES, "--arm", "c=newest", "--share", "read=60", "--share", "old=40"], "leave some for each arm"),
    ],
)
def test_a_bad_design_is_refused(cli, flags, said):
    outcome = cli("experiment", "start", "one", *flags)
    assert (outcome.code, said in outcome.err) == (2, True)
    assert "has no experiment one" in cli("experiment", "show", "one").err
