import pytest
from fastapi.testclient import TestClient

from serve.http import BackendUnavailableError, create_app
from tests.support import InProcess, ask, problem


class Restarting:
    async def card(self):
        raise BackendUnavailableError("restarting")


@pytest.fixture(scope="module")
def client(recommender, describer):
    return TestClient(create_app({"nrms": InProcess(recommender), "kobe": InProcess(describer)}))


def test_routes_give_the_predictors_answers(client, recommender, describer):
    body = {"history": ["N1"], "candidates": ["N2", {"id": "new", "title": "Lunar rover"}]}
    assert client.post("/v1/recommend", json=body).json() == ask(recommender, **body).model_dump()
    body = {"title": "red cap", "aspect": "texture", "n": 2, "seed": 3}
    assert client.post("/v1/describe", json=body).json() == ask(describer, **body).model_dump()


def test_models_lists_versions_and_labels(client):
    nrms, kobe = client.get("/v1/models").json()["models"]
    assert nrms == {"name": "test", "version": 1, "kind": "nrms", "articles": 480}
    assert sorted(kobe["aspects"]) == ["appearance", "function", "texture"]


@pytest.mark.parametrize("path", ["/health/live", "/health/ready", "/docs", "/openapi.json"])
def test_pages_answer(client, path):
    assert client.get(path).status_code == 200


@pytest.mark.parametrize(
    ("route", "body", "named"),
    [
        ("recommend", b'{"history": [1]}', "history.0"),
        ("recommend", b'{"histroy": []}', "histroy"),
        ("recommend", b'{"n": 0}', "body.n"),
        ("recommend", b'{"n": NaN}', "body.n"),
        ("recommend", b'{"history": ["\\ud800"]}', "history.0"),
        ("recommend", b'{"\\ud800": 1}', "body"),
        ("recommend", b"{", "JSON"),
        ("recommend", b'{"history": ["\xff"]}', "body"),
        ("recommend", b"[" * 100_000, "body"),
        ("describe", b"{}", "title"),
        ("describe", b'{"title": "  "}', "title"),
        ("describe", b'{"title": "\\ud800"}', "title"),
        ("describe", b'{"title": "cap", "user_category": "cats"}', "Use one of"),
    ],
    ids=range(13),
)
def test_bad_input_gets_a_422_that_names_the_place(client, route, body, named):
    status, detail = problem(client.post(f"/v1/{route}", content=body, headers={"content-type": "application/json"}))
    assert status == 422
    assert named in detail


def test_a_model_that_is_not_served_gets_a_404(recommender):
    client = TestClient(create_app({"nrms": InProcess(recommender)}))
    status, detail = problem(client.post("/v1/describe", json={"title": "cap"}))
    assert (status, "--kobe MODEL" in detail) == (404, True)
    status, detail = problem(TestClient(create_app({})).get("/v1/items/N1"))
    assert (status, "--nrms MODEL" in detail) == (404, True)


def test_ready_means_that_the_models_are_loaded():
    client = TestClient(create_app({"nrms": Restarting()}))
    assert problem(client.get("/health/ready")) == (503, "restarting")
    assert client.get("/health/live").status_code == 200
