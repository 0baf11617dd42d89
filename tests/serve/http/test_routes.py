import pytest
from fastapi.testclient import TestClient

from serve.errors import UnavailableError
from serve.http.app import Service, create_app
from tests.support import ask, client_of, problem


class Restarting:
    async def card(self):
        raise UnavailableError("restarting")


@pytest.fixture(scope="module")
def client(recommender, describer):
    return client_of(recommender, describer)


def test_routes_give_the_predictors_answers(client, recommender, describer):
    body = {"history": ["N1"], "candidates": ["N2", {"id": "new", "title": "Lunar rover"}]}
    assert client.post("/v1/recommend", json=body).json() == ask(recommender, **body).model_dump()
    body = {"title": "red cap", "aspect": "texture", "n": 2, "seed": 3}
    assert client.post("/v1/describe", json=body).json() == ask(describer, **body).model_dump()


def test_models_lists_versions_and_labels(client):
    nrms, kobe = client.get("/v1/models").json()["models"]
    assert nrms == {"name": "test", "version": 1, "kind": "nrms", "articles": 480}
    assert sorted(kobe["aspects"]) == ["appearance", "function", "texture"]


@pytest.mark.parametrize("path", ["/", "/metrics", "/health/live", "/health/ready", "/docs", "/openapi.json"])
def test_pages_answer(client, path):
    assert client.get(path).status_code == 200


@pytest.mark.parametrize(
    ("route", "body", "named"),
    [
        ("recommend", {"history": [1]}, "history.0"),
        ("recommend", {"histroy": []}, "histroy"),
        ("recommend", {"n": 0}, "body.n"),
        ("recommend", {"n": 1001}, "body.n"),
        ("recommend", {"history": ["N1"] * 10_001}, "at most 10000"),
        ("recommend", {"candidates": [{"id": "a", "title": "b"}] * 1001}, "publish the others"),
        ("recommend/batch", {"requests": [{}] * 65}, "at most 64"),
        ("describe", {}, "title"),
        ("describe", {"title": "  "}, "title"),
        ("describe", {"title": "x" * 2001}, "at most 2000"),
        ("describe", {"title": "cap", "n": 11}, "body.n"),
        ("describe", {"title": "cap", "user_category": "cats"}, "Use one of"),
        ("describe", {"title": "cap", "model": "/a/folder"}, "body.model"),
        ("describe/batch", {"requests": [{}] * 33}, "at most 32"),
    ],
    ids=range(14),
)
def test_bad_input_gets_a_422_that_names_the_place(client, route, body, named):
    status, detail = problem(client.post(f"/v1/{route}", json=body))
    assert status == 422
    assert named in detail


def test_a_problem_stays_short_however_much_is_wrong(client):
    assert len(client.post("/v1/recommend", json={"history": [1] * 10_000, "x" * 100_000: 1}).content) < 2000


@pytest.mark.parametrize(
    ("route", "good", "bad"),
    [
        ("recommend", [{"history": ["N1"], "n": 2}, {"n": 1}], [{"n": 0}, {"user": "ann"}]),
        ("describe", [{"title": "red cap", "n": 2}, {"title": "navy cap"}], [7, {"title": "cap", "aspect": "smell"}]),
    ],
)
def test_a_batch_gives_each_request_its_own_answer_or_problem(client, route, good, bad):
    requests = [bad[0], good[0], bad[1], good[1]]
    results = client.post(f"/v1/{route}/batch", json={"requests": requests}).raise_for_status().json()["results"]
    assert [each["status"] for each in results[::2]] == [422, 422]
    assert results[1::2] == [client.post(f"/v1/{route}", json=each).json() for each in good]
    assert client.post(f"/v1/{route}/batch", json={"requests": bad[:1]}).json()["results"] == results[:1]


def test_a_model_that_is_not_served_gets_a_404(recommender):
    client = client_of(recommender)
    status, detail = problem(client.post("/v1/describe", json={"title": "cap"}))
    assert (status, "--kobe MODEL" in detail) == (404, True)
    status, detail = problem(client_of().get("/v1/items/N1"))
    assert (status, "--nrms MODEL" in detail) == (404, True)


def test_ready_means_that_the_models_are_loaded():
    client = TestClient(create_app(Service({"nrms": Restarting()})))
    assert problem(client.get("/health/ready")) == (503, "restarting")
    assert client.get("/health/live").status_code == 200
