"""A shop without descriptions registers, releases, serves and runs a writer."""

import json
import re

import httpx
import pytest

from tests.processes import Command
from tests.support import write
from workflows.cluster.ports import free_port

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("empty_registry")]


def faithful(body):
    title = re.match("Product: (.*)", body["messages"][-1]["content"])[1]
    return f"The {title} is made of wool. It is a lovely choice for a day out with friends."


def run(folder, *arguments):
    with Command(folder, *arguments, "--json") as command:
        return command.outcome().json()


def test_from_a_catalogue_without_descriptions_to_a_served_writer(chat, tmp_path):
    shop = write(tmp_path / "shop.csv", "title,material", *(f"Dune Cap {number},Wool" for number in range(2100)))
    chat.reply = faithful
    settings = ("--set", f"model.backbone={chat.url}", "--set", "model.judge=null")
    for version in (1, 2):
        trained = run(tmp_path, "train", "kobe", "--data", shop, *settings)
        assert (trained["version"], trained["metrics"]["ok_rate"], trained["metrics"]["fallback_rate"]) == (
            version,
            1,
            0,
        )
    promotion = run(tmp_path, "models", "promote", "kobe/2")
    assert (promotion["promoted"], promotion["metric"], promotion["candidate_score"]) == (True, "ok_rate", 1)

    # So many products make a Ray Data job.
    written = run(tmp_path, "predict", "kobe", "--data", shop, "--output", tmp_path / "out.jsonl")
    assert written["statuses"] == {"ok": 2100, "review": 0, "none": 0}
    assert json.loads((tmp_path / "out.jsonl").read_text().splitlines()[-1])["description"].startswith(
        "The Dune Cap 2099"
    )

    port = free_port()
    with Command(tmp_path, "serve", "--port", port) as server, httpx.Client(trust_env=False, timeout=60) as client:
        server.wait_for("Serving")
        body = {"title": "Ridge Hat", "attributes": {"material": "Wool"}}
        assert client.post(f"http://127.0.0.1:{port}/v1/describe", json=body).json()["status"] == "ok"
        chat.says(500)
        assert client.post(f"http://127.0.0.1:{port}/v1/describe", json=body).status_code == 503
