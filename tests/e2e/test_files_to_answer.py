"""The quick suite's one trip through the whole product, with the real commands, Ray, MLflow and HTTP."""

import httpx

from tests.processes import Command
from tests.support import SPACE, TOPICS
from workflows.cluster.ports import free_port


def test_a_click_log_becomes_a_served_model(tmp_path, made_up, empty_registry):
    flags = ["--data", made_up / "news", "--preset", "tiny", "--epochs", 3, "--json"]
    with Command(tmp_path, "train", "nrms", *flags) as train:
        assert train.outcome().json()["aliases"] == ["champion"]

    port = free_port()
    with Command(tmp_path, "serve", "--port", port) as server:
        server.wait_for("Serving")
        request = {"history": SPACE[:5], "n": 3}
        answer = httpx.post(f"http://127.0.0.1:{port}/v1/recommend", json=request, trust_env=False, timeout=60).json()

    assert answer["model"] == {"name": "nrms", "version": 1}
    assert [TOPICS[item["id"]] for item in answer["items"]] == ["space"] * 3
