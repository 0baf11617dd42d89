"""Tests what a page can and cannot do with the public key."""

import json

import httpx
import pytest
from fastapi.responses import HTMLResponse
from playwright.sync_api import expect
from starlette.exceptions import HTTPException

from serve.errors import UnprotectedError
from serve.http.middleware.rate_limit import RateLimit
from serve.http.public import PublicAccess
from tests import manual
from tests.processes import wait_until
from tests.serve.http.conftest import in_a_thread
from tests.serve.http.test_console import MARKUP
from tests.support import SPACE, app_of, client_of, problem

SITE = "https://www.example.com"
OWNER = {"Authorization": "Bearer private"}
SETTINGS = {
    "COPYDESK_API_KEY": "private",
    "COPYDESK_PUBLIC_KEY": "open",
    "COPYDESK_ORIGINS": "https://WWW.example.com:443/, http://localhost:3000",
    "COPYDESK_USER_SECRET": "sixteen characters or more",
}


@pytest.fixture
def public(monkeypatch):
    for name, value in SETTINGS.items():
        monkeypatch.setenv(name, value)
    return PublicAccess.from_environment()


@pytest.fixture
def visitor(start, public):
    client = client_of(newsroom=start().newsroom, key="private", public=public)
    client.headers.update({"Authorization": "Bearer open", "Origin": SITE})
    return client


def test_it_opens_four_routes_and_no_other(visitor):
    opened = set()
    for path, operations in visitor.get("/openapi.json").json()["paths"].items():
        for method in operations if path.startswith("/v1") else ():
            if visitor.request(method, path, json={}).status_code != 403:
                opened.add(path)
    assert opened == {"/v1/recommend", "/v1/clicks", "/v1/clicks/batch", "/v1/visitors"}


def test_a_visitor_feeds_only_the_history_that_they_hold_a_signature_for(visitor):
    exec(*manual.blocks("browser", "python"), signing := {})
    signed = signing["signed"]
    visitor.post("/v1/clicks", json={"user": signed, "item": SPACE[0]}).raise_for_status()
    assert visitor.post("/v1/recommend", json={"user": signed}).json()["fallback"] is None

    stranger = visitor.post("/v1/visitors").json()["user"]
    for forged in ("u7", "u7.", ".", f"u7.{stranger.partition('.')[2]}", f"u7.{'é' * 64}", signed.upper()):
        click = {"user": forged, "item": SPACE[1]}
        batch = {"clicks": [{"user": stranger, "item": SPACE[1]}, click]}
        for route, body in (("recommend", {"user": forged}), ("clicks", click), ("clicks/batch", batch)):
            assert problem(visitor.post(f"/v1/{route}", json=body))[0] == 403
    assert visitor.get("/v1/users/u7", headers=OWNER).json()["history"] == SPACE[:1]


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("recommend", {"history": SPACE[:1], "explain": True}),
        ("recommend", {"candidates": [{"id": "x", "title": "Buy pills"}]}),
        ("recommend", {"n": 101}),
        ("clicks", {"item": "a", "time": "2024-01-01T00:00:00Z"}),
        ("clicks/batch", {"clicks": [{"item": "a"}] * 21}),
    ],
)
def test_what_a_page_may_not_ask_the_servers_own_key_still_may(visitor, route, body):
    assert problem(visitor.post(f"/v1/{route}", json=body))[0] == 403
    assert visitor.post(f"/v1/{route}", json=body, headers=OWNER).status_code == 200


def test_a_beacon_carries_the_public_key_in_its_address_but_never_the_private_one(visitor):
    del visitor.headers["Authorization"]
    beacon = {"content": json.dumps({"item": "a"}), "headers": {"Content-Type": "text/plain;charset=UTF-8"}}
    statuses = [visitor.post(f"/v1/clicks?key={key}", **beacon).status_code for key in ("open", "private", "%ff")]
    assert statuses == [200, 401, 401]


def test_only_named_origins_are_let_in_and_they_can_read_a_refusal(visitor):
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization,content-type"}
    answers = visitor.options("/v1/recommend", headers=asking), visitor.post("/v1/recommend", json={"n": 101})
    assert [each.headers["Access-Control-Allow-Origin"] for each in answers] == [SITE, SITE]
    assert "Access-Control-Allow-Origin" not in visitor.options("/v1/items", headers=asking).headers
    foreign = visitor.post("/v1/clicks", json={"item": "a"}, headers={"Origin": f"{SITE}.example.org"})
    assert "COPYDESK_ORIGINS" in problem(foreign)[1]


def test_an_address_over_its_rate_is_told_to_wait_and_nobody_else_is(visitor):
    def ask(forwarded, **headers):
        return visitor.post("/v1/visitors", headers={"X-Forwarded-For": forwarded, **headers})

    assert {ask(f"9.9.9.{number}, 1.1.1.1, 10.0.0.1").status_code for number in range(120)} == {200}
    refused = ask("1.1.1.1")
    assert (problem(refused)[0], 0 < int(refused.headers["Retry-After"]) <= 60) == (429, True)
    assert (ask("1.1.1.2, 10.0.0.1").status_code, ask("1.1.1.1", **OWNER).status_code) == (200, 200)


def test_an_ipv6_network_is_one_visitor_until_the_minute_is_over():
    limit = RateLimit(1, iter([0, 1, 2, 60]).__next__)
    first, same, other = ({"headers": [], "client": (host, 1)} for host in ("2606::1", "2606::2", "2606:0:0:1::1"))
    limit.count(first)
    limit.count(other)
    with pytest.raises(HTTPException):
        limit.count(same)
    limit.count(same)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("COPYDESK_API_KEY", ""),
        ("COPYDESK_API_KEY", "open"),
        ("COPYDESK_USER_SECRET", "short"),
        ("COPYDESK_ORIGINS", ""),
        ("COPYDESK_ORIGINS", "*"),
        ("COPYDESK_ORIGINS", f"{SITE}/news"),
        ("COPYDESK_PUBLIC_RATE", "0"),
    ],
)
def test_an_unsafe_setting_is_refused_by_name(public, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(UnprotectedError, match=name):
        PublicAccess.from_environment()


def test_a_page_on_another_origin_shows_a_feed_records_a_click_and_can_do_no_more(page, start, public, monkeypatch):
    replica, (snippet,) = start(), manual.blocks("browser", "html")
    replica.publish("top", MARKUP, url="javascript:alert(1)")
    replica.publish("story", "A story", url="/story")
    snippet = snippet.replace("PUBLIC KEY", "open").replace(
        "remember", """remember controls='{"pin": ["top", "story"]}'"""
    )

    async def site(scope, receive, send):
        if scope["type"] == "http":
            await HTMLResponse(snippet.replace("https://feed.example.com", server))(scope, receive, send)

    with in_a_thread(site) as origin:
        monkeypatch.setenv("COPYDESK_ORIGINS", origin)
        with in_a_thread(app_of(newsroom=replica.newsroom, key="private", public=public.from_environment())) as server:
            page.goto(origin)
            expect(page.locator("li")).to_have_count(5)
            expect(page.locator("li a:not([href])").first).to_have_text(MARKUP)
            replica.newsroom.log.write()
            page.get_by_role("link", name="A story").click()
            page.wait_for_url("**/story")
            user = page.evaluate("localStorage['copydesk-user']").partition(".")[0]
            history = f"{server}/v1/users/{user}"
            wait_until(lambda: httpx.get(history, headers=OWNER, trust_env=False).json()["history"], "the click", 10)

            attempt = "([url, options]) => fetch(url, options).then((response) => response.status, () => 'blocked')"
            publishing = {"method": "POST", "body": json.dumps({"items": [{"id": "spam", "title": "Spam"}]})}
            for url, options in ((history, {}), (history, {"method": "DELETE"}), (f"{server}/v1/items", publishing)):
                assert page.evaluate(attempt, [f"{url}?key=open", options]) == "blocked"
    assert replica.get(f"/v1/users/{user}").json()["history"] == ["story"]
    assert replica.get("/v1/items/spam").status_code == 404
