"""A COPYDESK_HOME that a release made works with today's code, and gives the same answers."""

import pytest

from tests.released.interface import key_paths
from tests.released.releases import MADE_IN, every_release
from tests.serve.replicas import Replica
from tests.support import ask, client_of, load
from workflows import environment


def assert_holds(released, current, place=""):
    """Checks that a JSON value has all that the released one had, up to rounding."""
    if isinstance(released, dict):
        for key, value in released.items():
            if key == "unsupported":  # The word lists missed claims, which the verifier now adds.
                assert {claim["text"] for claim in value} <= {claim["text"].casefold() for claim in current[key]}
            elif key == "unsupported_claim_rate":
                assert current[key] >= value
            else:
                assert_holds(value, current[key], f"{place}.{key}")
    elif isinstance(released, list):
        for old, new in zip(released, current, strict=True):
            assert_holds(old, new, place)
    else:
        assert current == pytest.approx(released, abs=1e-4), place


@every_release
def test_its_models_are_listed_asked_promoted_and_rolled_back(release, cli, tmp_path, monkeypatch):
    release.enter(tmp_path, monkeypatch)

    for case in release.read("outputs")["without_ray"]:
        outcome = cli(*case["arguments"], "--json")
        output = outcome._replace(out=outcome.out.replace(str(tmp_path), MADE_IN)).json()

        assert key_paths(output) >= key_paths(case["output"]), case["arguments"]
        if case["arguments"][0] in ("models", "recommend", "describe", "predict", "label"):
            assert_holds(case["output"], output)
        elif case["arguments"][0] == "evaluate":
            assert_holds(case["output"]["metrics"], output["metrics"])
        elif case["arguments"][0] == "check":
            assert output["fingerprint"] == case["output"]["fingerprint"]


@every_release
def test_its_articles_and_clicks_are_served(release, tmp_path, monkeypatch):
    release.enter(tmp_path, monkeypatch)
    nrms, kobe = (environment.models().locate(name).folder for name in ("nrms", "kobe"))
    replica = Replica(nrms)
    client = client_of(newsroom=replica.newsroom, kobe=load(kobe))

    for case in release.read("outputs")["http"]:
        case["output"].get("model", {}).pop("name", None)  # The tests load every bundle under one name.
        assert_holds(case["output"], client.request(case["method"], case["path"], json=case["body"]).json())
    replica.database.close()


@every_release
def test_what_its_model_invents_is_now_flagged(release, tmp_path, monkeypatch):
    release.enter(tmp_path, monkeypatch)
    answer = ask(load(environment.models().locate("kobe").folder), title="Caldelix red cap")
    assert "stitching" in answer.facts[0].text
    assert (answer.status, answer.descriptions[0].unsupported[0].text) == ("review", "weaving")
