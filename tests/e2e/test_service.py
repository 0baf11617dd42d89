"""The service on a real Ray Serve."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest

from tests.processes import Command, wait_until
from workflows.cluster.ports import free_port
from workflows.products.demo_data import unseen_brands

pytestmark = pytest.mark.slow

KEY = "secret-key"
# The model knows these titles' words. For other titles it would list the facts at once.
SLOW = {"requests": [{"title": f"{brand} red cap", "n": 10} for brand in list(unseen_brands())[:32]]}
MANY_SHAPES = """
import torch
def convolve(width):
    torch.mkldnn_convolution(torch.ones(1, 1, 1, width), torch.ones(1, 1, 1, 1), None, [0, 0], [1, 1], [1, 1], 1)
for width in range(1, 102):
    convolve(width)
print("The first shape again", flush=True)
convolve(1)
"""


@contextmanager
def server(folder, *flags):
    port, headers = free_port(), {"authorization": f"Bearer {KEY}"}
    with (
        Command(folder, "serve", "--port", port, *flags, COPYDESK_API_KEY=KEY) as command,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, trust_env=False, timeout=120) as client,
    ):
        command.wait_for("Serving")
        yield command, client


def replicas(client, kind):
    return set(re.findall(rf'model_version{{kind="{kind}".*replica="(.*?)"', client.get("/metrics").text))


def processes(command, name):
    return [each for each in command.family() if any(name in word for word in each.cmdline()[:1])]


def forgets_old_kernels(environment):
    """Tells whether oneDNN, in this environment, builds a kernel anew after a hundred other shapes."""
    verbose = {**environment, "ONEDNN_VERBOSE": "profile_create"}
    log = subprocess.check_output([sys.executable, "-c", MANY_SHAPES], env=verbose, text=True)
    return "cache_miss" in log.partition("The first shape again")[2]


@contextmanager
def asking(client, route, body, callers):
    """Gives the responses so far."""
    responses, stop = [], threading.Event()

    def keep_asking():
        for _ in range(20_000):
            try:
                responses.append(client.post(route, json=body))
            except httpx.RemoteProtocolError:  # HAProxy hangs up on a request whose gateway has died.
                responses.append(httpx.Response(599))
            if stop.wait(0.02):
                return

    with ThreadPoolExecutor(callers) as pool:
        running = [pool.submit(keep_asking) for _ in range(callers)]
        try:
            yield responses
        finally:
            stop.set()
    for each in running:
        each.result()


def test_it_needs_its_key_logs_no_text_and_finishes_its_work_before_it_stops(tmp_path, home, nrms_bundle, kobe_bundle):
    with server(tmp_path, "--nrms", nrms_bundle, "--kobe", kobe_bundle) as (command, client):
        assert client.get("/v1/models", headers={"authorization": "Bearer secret-guess"}).status_code == 401
        assert client.post("/v1/describe", json={"title": "cap", "aspect": "secret"}).status_code == 422
        unknown_and_known = [{"title": "secret cap"}, {"title": "red cap", "banned": ["secret"]}]
        assert client.post("/v1/describe/batch", json={"requests": unknown_and_known}).status_code == 200
        assert client.put("/v1/items/secret%20id", json={"title": "secret"}).json()["id"] == "secret id"
        (request_id,) = client.post("/v1/recommend", json={"user": "secret"}).headers.get_list("x-request-id")
        command.wait_for(request_id)
        environments = [each.environ() for each in processes(command, "ServeReplica")]
        assert [forgets_old_kernels(each) for each in environments] == [True, True]
        with ThreadPoolExecutor() as pool:
            slow = pool.submit(client.post, "/v1/describe/batch", json=SLOW)
            wait_until(lambda: re.search('queue_load{kind="kobe".* 5.0', client.get("/metrics").text), "a full queue")
            refused = client.post("/v1/describe", json={"title": "cap"})
            command.process.send_signal(signal.SIGTERM)
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
            assert len(slow.result().json()["results"]) == 32
        outcome = command.outcome()
        assert (outcome.code, command.family()) == (130, [])
    (line,) = (json.loads(line) for line in outcome.err.splitlines() if request_id in line)
    assert (line["route"], line["status"]) == ("/v1/recommend", 200)
    logs = [outcome.err.encode(), *(file.read_bytes() for file in (home / "ray-logs").rglob("*") if file.is_file())]
    assert len(logs) > 10
    assert not any(re.search(rb"secret[- %]", log) for log in logs)


def test_a_plain_process_keeps_old_kernels():
    assert not forgets_old_kernels(os.environ)


def test_a_server_without_a_recommender_opens_its_database_too(tmp_path, home, kobe_bundle):
    with server(tmp_path, "--kobe", kobe_bundle) as (_, client):
        assert client.post("/v1/describe", json={"title": "cap"}).status_code == 200
        assert client.get("/v1/items").status_code == 404
    assert (home / "newsroom.db").exists()


def test_killing_one_of_two_replicas_loses_only_what_was_in_flight(tmp_path, nrms_bundle):
    callers = 4
    with server(tmp_path, "--nrms", nrms_bundle, "--min-replicas", 2) as (command, client):
        wait_until(lambda: len(replicas(client, "nrms")) == 2, "both replicas' metrics")
        before = replicas(client, "nrms")
        with asking(client, "/v1/recommend", {"history": ["N1"]}, callers) as responses:
            wait_until(lambda: len(responses) > 50, "some answers")
            processes(command, "ServeReplica")[0].kill()
            answered = len(responses)
            wait_until(lambda: len(responses) > answered + 200, "more answers")
            wait_until(lambda: replicas(client, "nrms") - before, "a new replica")
    assert sum(response.status_code != 200 for response in responses) <= callers


def test_a_busy_describer_gets_another_replica_and_the_recommender_does_not(tmp_path, nrms_bundle, kobe_bundle):
    with server(tmp_path, "--nrms", nrms_bundle, "--kobe", kobe_bundle, "--max-replicas", 2) as (command, client):
        with asking(client, "/v1/describe", {"title": "red cap", "n": 10}, callers=3) as responses:
            wait_until(lambda: len(replicas(client, "kobe")) == 2, "a second describer")
        assert {response.status_code for response in responses} == {200}
        assert len(processes(command, "ServeReplica:copydesk:gateway")) == 1
