"""Tests a model together with the server that holds its knowledge."""

import json

import pytest

from knowledge.errors import StoreUnavailableError
from tests.knowledge.stand_in import stand_in
from tests.support import ask, load, prepare, train_without_ray, write
from workflows.cluster.ports import free_port
from workflows.products.demo_data import unseen_brands

pytestmark = pytest.mark.usefixtures("empty_registry")

BRAND = next(iter(unseen_brands()))
TITLE = f"{BRAND} red cap"


@pytest.fixture
def no_waiting(monkeypatch):
    monkeypatch.setattr("knowledge.connection.time.sleep", lambda _: None)


def test_a_server_with_the_same_dump_gives_the_same_answers(cli, search_url, made_up, kobe_bundle):
    indexed = cli("index", made_up / "shop/encyclopedia.txt", "--url", search_url, "--json").json()
    assert (indexed["url"], indexed["entities"]) == (search_url, 240)
    served = cli("describe", kobe_bundle, TITLE, "--knowledge", search_url, "--json").json()
    assert served == cli("describe", kobe_bundle, TITLE, "--json").json()
    assert (served["facts"][0]["entity"], served["warnings"]) == (BRAND, [])


def test_other_knowledge_is_used_with_a_warning(cli, kobe_bundle, tmp_path):
    dump = write(tmp_path / "dump", f"{BRAND}\tA brand of goods made with brushing.")
    outcome = cli("describe", kobe_bundle, TITLE, "--knowledge", dump)
    assert "brushing" in outcome.out
    assert "trained with other knowledge" in outcome.err
    flags = ["--data", write(tmp_path / "raw", TITLE), "--output", tmp_path / "out.jsonl", "--knowledge", dump]
    assert "trained with other knowledge" in cli("predict", kobe_bundle, *flags).err


def test_a_model_remembers_its_server_and_outlives_it(cli, made_up, tmp_path, monkeypatch, no_waiting):
    with stand_in() as server:
        url = server.url.replace("//", "//me:s3cret@")
        assert cli("index", made_up / "shop/encyclopedia.txt", "--url", url).code == 0
        bundle = train_without_ray(tmp_path, "kobe", made_up / "later_shop", {"train.epochs": 1}, url)
        assert not any(b"s3cret" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
        assert json.loads((bundle / "knowledge.json").read_text())["index"] in server.indexes
        assert not (bundle / "knowledge.sqlite").exists()

        describer = load(bundle)
        server.statuses = [503, 503]  # Both the greeting and the request after it fail.
        for _ in range(2):  # The second call is answered at once, without asking the server.
            answer = ask(describer, title=TITLE)
            assert (answer.facts, len(answer.descriptions)) == ([], 1)
            assert answer.warnings[0].startswith("Written without knowledge: The knowledge server")
        monkeypatch.setattr("serve.products.facts.time.monotonic", lambda: float("inf"))
        answer = ask(describer, title=TITLE)
        assert (answer.facts[0].entity, answer.warnings) == (BRAND, answer.descriptions[0].warnings)

    outcome = cli("predict", bundle, "--data", made_up / "later_shop", "--output", tmp_path / "out.jsonl")
    assert (outcome.code, (tmp_path / "out.jsonl").exists()) == (1, False)


def test_training_fails_clearly_when_the_server_is_down(cli, made_up, no_waiting):
    outcome = cli("train", "kobe", "--data", made_up / "shop", "--knowledge", f"http://127.0.0.1:{free_port()}")
    assert (outcome.code, "did not answer in 5 attempt(s)" in outcome.err) == (1, True)


def test_preparation_fails_when_the_server_goes_away_midway(cli, made_up, tmp_path, no_waiting):
    with stand_in() as server:
        assert cli("index", made_up / "shop/encyclopedia.txt", "--url", server.url).code == 0
        server.shard_failures = 99
        with pytest.raises(StoreUnavailableError):
            prepare(tmp_path, "kobe", made_up / "later_shop", knowledge=server.url)
    assert not list(tmp_path.rglob("summary.json"))
