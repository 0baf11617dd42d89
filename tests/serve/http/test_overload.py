"""Tests the server under overload. Events, not clocks, hold the queues full."""

import asyncio
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi.testclient import TestClient

from serve.errors import UnavailableError
from serve.http.key import ApiKey
from serve.http.middleware.admission import Admission
from serve.http.middleware.no_delay import NoDelay
from serve.http.routes import models, newsroom
from serve.runtime.backends import CAPACITY
from serve.runtime.batching import FULL_BATCH, Batcher
from serve.runtime.metrics import Metrics
from tests.processes import wait_until
from tests.serve.replicas import Replica
from tests.support import app_of, client_of, problem


class Held:
    """A stand-in for an object, which holds up calls of one of its methods."""

    def __init__(self, real, method):
        self._real, self._method, self.calls, self.go = real, method, [], threading.Event()

    def __getattr__(self, name):
        return self._held if name == self._method else getattr(self._real, name)

    def _held(self, *arguments):
        self.calls.append(arguments)
        assert self.go.wait(60)
        return getattr(self._real, self._method)(*arguments)


class Inverter:
    def answer(self, numbers):
        return [1 / number for number in numbers]


def busy_batcher(capacity):
    held = Held(Inverter(), "answer")
    batcher = Batcher(held.answer, capacity)
    batcher.submit([1], 1)
    wait_until(lambda: held.calls, "the first batch")
    return batcher, held


def test_what_waits_is_answered_in_batches_and_in_order():
    batcher, held = busy_batcher(100)
    futures = [batcher.submit([number, -number], 1) for number in range(1, 21)]
    held.go.set()
    assert [future.result() for future in futures] == [[1 / number, -1 / number] for number in range(1, 21)]
    assert [len(batch) for (batch,) in held.calls] == [1, FULL_BATCH, 40 - FULL_BATCH]


def test_a_request_that_breaks_the_model_fails_alone():
    batcher, held = busy_batcher(100)
    futures = [batcher.submit(numbers, 1) for numbers in ([2], [0, 4], [5])]
    held.go.set()
    (first,), (error, companion), (last,) = (future.result() for future in futures)
    assert (first, type(error), companion, last) == (0.5, ZeroDivisionError, 0.25, 0.2)


def test_a_full_queue_refuses_and_what_was_abandoned_is_not_computed():
    batcher, held = busy_batcher(3)
    abandoned, kept = batcher.submit([7], 1), batcher.submit([8], 1)
    with pytest.raises(UnavailableError):
        batcher.submit([9], 1)
    abandoned.cancel()
    held.go.set()
    assert (kept.result(), held.calls, batcher.load) == ([0.125], [([1],), ([8],)], 0)


def test_a_full_describer_gets_a_503_delays_no_recommendation_and_recovers(recommender, describer):
    held = Held(describer, "answer")
    with client_of(recommender, held) as client, ThreadPoolExecutor() as pool:
        requests = [{"title": "red cap", "n": 2}] * (CAPACITY["kobe"] // 2)
        waiting = pool.submit(client.post, "/v1/describe/batch", json={"requests": requests})
        wait_until(lambda: held.calls, "a full queue")
        refused = client.post("/v1/describe", json={"title": "cap"})
        assert (problem(refused)[0], refused.headers["retry-after"]) == (503, "1")
        assert client.post("/v1/recommend", json={}).status_code == client.get("/health/ready").status_code == 200
        held.go.set()
        assert waiting.result().status_code == client.post("/v1/describe", json={"title": "cap"}).status_code == 200


def test_load_shedding_refuses_unread_what_the_queue_has_no_room_for(recommender, describer, monkeypatch):
    held, metrics = Held(describer, "answer"), Metrics()
    app = app_of(recommender, held)
    monkeypatch.setitem(CAPACITY, "kobe", 1)
    with TestClient(Admission(app, metrics)) as client, ThreadPoolExecutor() as pool:
        waiting = pool.submit(client.post, "/v1/describe", json={"title": "cap"})
        wait_until(lambda: held.calls, "a full queue")
        refused = client.post("/v1/describe/batch", content="not even JSON")
        assert (problem(refused)[0], refused.headers["retry-after"]) == (503, "1")
        assert client.post("/v1/recommend", json={}).status_code == 200
        held.go.set()
        assert waiting.result().status_code == 200
        assert [client.post("/v1/describe", json={}).status_code for _ in range(2)] == [422, 422]
    assert 'route="/v1/describe/batch",status="503"} 1.0' in metrics.snapshot()


def test_requests_that_wait_for_the_database_are_bounded_too(nrms_bundle, monkeypatch):
    monkeypatch.setattr(newsroom, "MAX_IN_FLIGHT", 3)
    held = Held(Replica(nrms_bundle).newsroom, "reader")
    with client_of(newsroom=held) as client, ThreadPoolExecutor(3) as pool:
        waiting = [pool.submit(client.get, "/v1/users/ann") for _ in range(3)]
        wait_until(lambda: len(held.calls) == 3, "three slow reads")
        assert problem(client.get("/v1/items/N1"))[0] == 503
        held.go.set()
        assert {each.result().status_code for each in waiting} == {client.get("/v1/items/N1").status_code} == {200}


def test_callers_who_send_half_a_body_take_no_place(recommender, monkeypatch):
    monkeypatch.setitem(CAPACITY, "nrms", 1)
    inner, entered = app_of(recommender), []

    async def behind(scope, receive, send):
        entered.append(scope["path"])
        await inner(scope, receive, send)

    async def ask(path, key, is_whole):
        headers = [(b"authorization", key), (b"content-type", b"application/json"), (b"x-request-id", b"\xff")]
        scope = {"type": "http", "method": "POST", "path": path, "query_string": b"", "headers": headers}
        received, sent = asyncio.Queue(), asyncio.Queue()
        received.put_nowait({"type": "http.request", "body": b"{}", "more_body": not is_whole})
        await admission(scope, received.get, sent.put)
        return sent.get_nowait()["status"], b"x-request-id" in dict(scope["headers"])

    async def scene():
        slow = [asyncio.create_task(ask("/v1/recommend", b"Bearer k", False)) for _ in range(3)]
        await asyncio.sleep(0)
        assert await ask("/health/live", b"", False) == (405, False)
        assert (await ask("/v1/recommend", b"", False))[0] == 401
        assert await ask("/v1/recommend", b"Bearer k", True) == (200, False)
        assert (entered, any(each.done() for each in slow)) == (["/health/live", "/v1/recommend"], False)

    admission = Admission(behind, Metrics(), ApiKey.of("k"))
    asyncio.run(scene())


def test_a_refusal_does_not_wait_for_a_burst_to_start():
    started = []

    async def behind(scope, *_):
        started.append(scope)
        await asyncio.Event().wait()

    async def ask():
        headers = [(b"content-type", b"application/json")]
        scope = {"type": "http", "method": "POST", "path": "/v1/recommend", "query_string": b"", "headers": headers}
        received, sent = asyncio.Queue(), asyncio.Queue()
        received.put_nowait({"type": "http.request", "body": b"{}"})
        await admission(scope, received.get, sent.put)
        return sent.get_nowait()["status"], len(started)

    async def scene():
        *_burst, extra = (asyncio.create_task(ask()) for _ in range(CAPACITY["nrms"] + 1))
        status, started_first = await extra
        assert (status, started_first < FULL_BATCH) == (503, True)
        for _ in range(10 * CAPACITY["nrms"]):
            await asyncio.sleep(0)
        assert len(started) == CAPACITY["nrms"]

    admission = Admission(behind, Metrics())
    asyncio.run(scene())


def test_connections_after_the_first_request_send_without_delay():
    def accepts_without_delay():
        with socket.create_connection(listener.getsockname()), listener.accept()[0] as accepted:
            return bool(accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert not accepts_without_delay()
        asyncio.run(NoDelay(lambda *_: asyncio.sleep(0))({"server": listener.getsockname()}, None, None))
        assert accepts_without_delay()


def test_a_batch_ends_where_its_answer_grows_too_large(recommender, monkeypatch):
    client, body = client_of(recommender), {"requests": [{"n": 1000}] * 12}
    whole = client.post("/v1/recommend/batch", json=body).json()["results"]
    monkeypatch.setattr(models, "MAX_ANSWER_BYTES", 1000)
    cut = client.post("/v1/recommend/batch", json=body).json()["results"]
    assert (all("items" in each for each in whole), cut[:5]) == (True, whole[:5])
    assert [(each["status"], "in another" in each["detail"]) for each in cut[5:]] == [(422, True)] * 7
