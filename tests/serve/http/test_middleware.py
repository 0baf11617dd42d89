import asyncio
import json
import re

import pytest
from fastapi.testclient import TestClient
from pydantic import ValidationError

from serve.errors import UnprotectedError
from serve.http.key import ApiKey, require_protection
from serve.http.middleware import validation
from serve.schemas import RecommendRequest
from tests.support import app_of, client_of, problem

JSON = {"content-type": "application/json"}
BROKEN = {
    "cut short": b'{"title": ',
    "two values": b"{} {}",
    "Latin-1": '{"title": "café"}'.encode("latin-1"),
    "GBK": '{"title": "纯棉"}'.encode("gbk"),
    "UTF-16": '{"title": "cap"}'.encode("utf-16"),
    "UTF-16 without a mark": '{"title": "cap"}'.encode("utf-16-le"),
    "an escaped lone surrogate": b'{"title": "\\ud800"}',
    "a lone surrogate in a name": b'{"\\udc00": 1}',
    "an encoded lone surrogate": b'{"title": "\xed\xa0\x80"}',
    "NaN": b'{"title": "cap", "n": NaN, "diversity": NaN}',
    "infinity": b'{"title": "cap", "n": -Infinity}',
    "a huge number": b'{"n": ' + b"9" * 10_000 + b"}",
    "deep lists": b"[" * 100_000 + b"]" * 100_000,
    "deep objects": b'{"requests":' * 5000 + b"1" + b"}" * 5000,
}


def operations(client):
    paths = client.get("/openapi.json").json()["paths"]
    return [(method, re.sub("{.*}", "x", path), spec) for path in paths for method, spec in paths[path].items()]


@pytest.mark.parametrize("body", BROKEN.values(), ids=BROKEN)
def test_a_broken_body_gets_a_422_on_every_route(body):
    client = client_of()
    routes = [(method, path) for method, path, spec in operations(client) if "requestBody" in spec]
    assert len(routes) == 11
    for method, path in routes:
        status, detail = problem(client.request(method, path, content=body, headers=JSON))
        assert (status, "not valid JSON" in detail, "column" in detail) == (422, True, True)


def test_a_byte_order_mark_is_fine_and_a_form_is_not(recommender):
    client, body = client_of(recommender), json.dumps({"n": 1})
    assert client.post("/v1/recommend", content=body.encode("utf-8-sig"), headers=JSON).status_code == 200
    status, detail = problem(client.post("/v1/recommend", content=body, headers={"content-type": "text/plain"}))
    assert (status, "Content-Type" in detail) == (422, True)


@pytest.mark.parametrize("address", ["/v1/items/%FF", "/v1/users/%ED%A0%80", "/v1/users/a%00", "/v1/items?q=%FF"])
def test_a_badly_encoded_address_gets_a_422(address):
    assert problem(client_of().get(address))[0] == 422


def test_a_large_body_gets_a_413_whether_or_not_it_says_its_size(recommender):
    client, largest = client_of(recommender), b"{}".ljust(validation.MAX_BODY_BYTES)
    assert client.post("/v1/recommend", content=largest, headers=JSON).status_code == 200
    for content in (largest + b" ", iter([largest, b" "])):
        assert problem(client.post("/v1/recommend", content=content, headers=JSON))[0] == 413


def test_a_body_that_never_ends_is_given_up_on(monkeypatch):
    monkeypatch.setattr(validation, "BODY_TIMEOUT_S", 0.01)
    scope = {"type": "http", "method": "POST", "path": "/v1/recommend", "query_string": b"", "headers": []}
    sent = asyncio.Queue()
    asyncio.run(app_of()(scope, asyncio.Queue().get, sent.put))
    assert sent.get_nowait()["status"] == 408


def test_with_a_key_every_v1_route_needs_it_and_no_other_does(recommender):
    client = client_of(recommender, key="open-sesame")
    for method, path, spec in operations(client):
        refused = client.request(method, path).status_code == 401
        assert refused == path.startswith("/v1/") == ("security" in spec)
    assert [client.get(path).status_code for path in ("/", "/console/main.js", "/docs")] == [200] * 3
    for wrong in ("", "open-sesame", "Bearer open-sesam", "Bearer open-sesame2", "Basic open-sesame", b"Bearer \xff"):
        response = client.get("/v1/models", headers={"authorization": wrong})
        assert (problem(response)[0], response.headers["www-authenticate"]) == (401, "Bearer")
    assert client.get("/v1/models", headers={"authorization": "bearer open-sesame"}).status_code == 200


def test_the_console_serves_only_its_own_files():
    client = client_of()
    for path in ("/console/%2E%2E/app.py", "/console/..%2Fapp.py", "/console/index.html"):
        assert problem(client.get(path))[0] == 404


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.7", "localhost.example"])
def test_listening_beyond_loopback_needs_a_key_or_the_flag(cli, host, nrms_bundle):
    outcome = cli("serve", "--nrms", nrms_bundle, "--host", host)
    assert (outcome.code, "--allow-no-key" in outcome.err) == (2, True)
    require_protection(host, ApiKey.of("key"), allow_no_key=False)
    require_protection(host, None, allow_no_key=True)


@pytest.mark.parametrize(("arrived_at", "status"), [("127.0.0.1", 200), ("localhost", 200), ("192.0.2.7", 403)])
def test_a_server_without_a_key_answers_only_on_loopback_wherever_serve_listens(arrived_at, status):
    client = TestClient(app_of(loopback_only=True), base_url=f"http://{arrived_at}")  # It opens no socket.
    assert client.get("/v1/models").status_code == status


def test_a_blank_key_is_no_key_and_an_unusable_one_is_not_echoed(monkeypatch):
    monkeypatch.setenv("COPYDESK_API_KEY", " \n")
    assert ApiKey.from_environment() is None
    monkeypatch.setenv("COPYDESK_API_KEY", "from-a-file\n")
    assert ApiKey.from_environment().opens(b"Bearer from-a-file")
    monkeypatch.setenv("COPYDESK_API_KEY", "芝麻开门")
    with pytest.raises(UnprotectedError) as refusal:
        ApiKey.from_environment()
    assert "芝麻" not in str(refusal.value)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"host": "desk.example"}, 200),
        ({"origin": "http://localhost:3000"}, 200),
        ({"origin": "https://desk.example", "sec-fetch-site": "same-origin"}, 200),
        ({"origin": "http://desk.example", "via": "1.1 nginx"}, 200),
        ({"origin": "https://other.example", "sec-fetch-site": "cross-site"}, 403),
        ({"origin": "http://other.example", "host": "other.example", "x-forwarded-for": "127.0.0.1"}, 403),
        ({"referer": "http://other.example/page"}, 403),
        ({"origin": "null"}, 403),
        ({"origin": "http://["}, 403),
    ],
)
def test_a_server_without_a_key_refuses_another_sites_page(headers, status):
    client = TestClient(app_of(loopback_only=True), base_url="http://127.0.0.1")
    assert client.get("/v1/models", headers=headers).status_code == status


def test_a_flood_of_mistakes_makes_few_errors():
    flood = dict.fromkeys(map(str, range(5000)), 1)
    for body in (flood, {"history": [1] * 5000}, {"candidates": [{"id": "a", "title": "a", **flood}] * 50}):
        with pytest.raises(ValidationError) as refusal:
            RecommendRequest.model_validate(body)
        assert refusal.value.error_count() <= 2
