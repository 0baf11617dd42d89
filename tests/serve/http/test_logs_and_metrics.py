import json
import logging
from unittest import mock

import pytest
from prometheus_client.parser import text_string_to_metric_families

from serve.runtime.logs import JsonLines
from serve.runtime.metrics import Metrics
from tests.serve.replicas import Replica
from tests.support import client_of, problem


@pytest.fixture
def log(caplog):
    caplog.set_level(logging.INFO, "copydesk")
    return lambda: [json.loads(JsonLines().format(each)) for each in caplog.records if each.name == "copydesk"]


def total(page, metric, **labels):
    samples = (sample for family in text_string_to_metric_families(page) for sample in family.samples)
    found = [
        each.value for each in samples if each.name == f"copydesk_{metric}" and labels.items() <= each.labels.items()
    ]
    assert found, f"no {metric}"
    return sum(found)


def test_each_request_has_an_id_and_a_line_without_its_text(log, nrms_bundle):
    client = client_of(newsroom=Replica(nrms_bundle).newsroom, key="secret-key")
    client.headers["authorization"] = "Bearer secret-key"
    responses = [
        client.put("/v1/items/secret-id", json={"title": "secret title"}, headers={"x-request-id": "mine-1"}),
        client.get("/v1/items?q=secret", headers={"x-request-id": "a secret with spaces"}),
        client.post("/v1/recommend", json={"secret": 1}),
        client.get("/v1/users/secret", headers={"authorization": "Bearer secret-guess"}),
        client.request("SECRET", "/secret"),
    ]
    client.get("/health/ready")
    assert [(line["route"], line["status"]) for line in log()] == [
        ("/v1/items/{id}", 200),
        ("/v1/items", 200),
        ("/v1/recommend", 422),
        ("none", 401),
        ("none", 404),
    ]
    ids = [response.headers["x-request-id"] for response in responses]
    assert ([line["request_id"] for line in log()], ids[0], len(set(ids))) == (ids, "mine-1", 5)
    assert "secret" not in (json.dumps(log()) + client.get("/metrics").text).lower()


def test_a_bug_is_logged_by_its_place_and_not_its_message(log, recommender):
    with mock.patch.object(recommender, "answer", side_effect=KeyError("secret title")):
        response = client_of(recommender).post("/v1/recommend", json={})
    status, detail = problem(response)
    bug, request = log()
    assert (status, request["status"], bug["error"]) == (500, 500, "KeyError")
    assert bug["request_id"] == response.headers["x-request-id"]
    assert bug["request_id"] in detail
    assert any("backends.py" in frame for frame in bug["frames"])
    assert "secret" not in json.dumps(log()) + detail


def test_metrics_count_latency_batches_fallbacks_the_guard_and_versions(recommender, wary_describer):
    client = client_of(recommender, wary_describer)
    assert total(client.get("/metrics").text, "fallbacks_total") == 0
    client.post("/v1/recommend/batch", json={"requests": [{}, {"history": ["N1"]}, {"history": ["N2"]}]})
    for guard in (True, False, False):
        client.post("/v1/describe", json={"title": "Albalix red cap", "aspect": "texture", "guard": guard})
    page = client.get("/metrics").text
    assert total(page, "request_seconds_count", route="/v1/describe", status="200") == 3
    assert (total(page, "batch_size_count", kind="nrms"), total(page, "batch_size_sum", kind="nrms")) == (1, 3)
    assert (total(page, "fallbacks_total"), total(page, "answers_total", kind="nrms")) == (1, 3)
    assert [total(page, "guarded_total", action=each) for each in ("blocked", "flagged", "abstained")] == [1, 2, 0]
    assert total(page, "model_version", kind="kobe", name="test") == 1


def test_the_page_has_every_replicas_samples_under_one_heading():
    other = Metrics("b")
    metrics = Metrics("a", lambda: [other.snapshot()])
    for each in (metrics, other, other):
        each.count_request("GET", "/", 200, 0.1)
    page = metrics.page().decode()
    assert [total(page, "request_seconds_count", replica=replica) for replica in "ab"] == [1, 2]
    assert page.count("# TYPE copydesk_request_seconds ") == 1
