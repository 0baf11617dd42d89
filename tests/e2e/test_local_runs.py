"""Whole commands with nothing configured: a local Ray, MLflow on SQLite and the embedded store."""

import json
import shutil
import socketserver
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import mlflow
import psutil
import pytest

from benchmarks.own_log import main as rewrite_as_own_log
from tests.processes import Command, answers, wait_until
from tests.released.releases import assert_has_released_keys
from tests.support import ask, write, write_log
from workflows.cluster.ports import free_port
from workflows.products.demo_data import unseen_brands

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("empty_registry")]


def with_chunks_of(lines):
    """Gives a `copydesk` program whose chunks are so small that a little data is spread over Ray."""
    script = f"import workflows.cli as cli, workflows.files.chunks as chunks; chunks.CHUNK_LINES = {lines}; cli.main()"
    return [sys.executable, "-c", script]


@pytest.fixture
def proxy():
    """Variables that send every outside HTTP request to a listener here, and the requests that it got."""
    seen = []

    class Recorder(socketserver.StreamRequestHandler):
        def handle(self):
            seen.append(self.rfile.readline().decode())

    with socketserver.TCPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_address[1]}"
        variables = {"http_proxy": address, "https_proxy": address, "no_proxy": "127.0.0.1,localhost"}
        canary = "import requests; requests.get('http://canary.invalid/', timeout=5)"
        subprocess.run([sys.executable, "-c", canary], env=variables, capture_output=True)
        assert "canary.invalid" in seen.pop()
        yield variables, seen
        server.shutdown()


def test_the_demo_trains_registers_and_serves_both_models_offline(cli, tmp_path, home, proxy, monkeypatch):
    shutil.rmtree(home)  # The demo starts from nothing.
    monkeypatch.delenv("MPLCONFIGDIR")
    variables, outside_requests = proxy
    (user_home := tmp_path / "user").mkdir()
    # The demo would fail if it tried either of these.
    production = {"RAY_ADDRESS": "127.0.0.1:1", "COPYDESK_DATABASE_URL": "postgresql://test@127.0.0.1:1/news"}
    with Command(tmp_path, "demo", "--json", HOME=user_home, **variables, **production) as demo:
        tour = demo.outcome().json()
        assert demo.family() == []
    assert outside_requests == []
    assert list(user_home.iterdir()) == []
    assert_has_released_keys("demo", tour)
    assert tour["nrms"]["metrics"]["auc"] > 0.9
    assert tour["kobe"]["metrics"]["bleu"] > 80
    assert tour["experiment"]["winner"] == "feed"
    assert tour["review"] == {"written": 20, "ok": 20, "waiting": 20}
    for title in ("Navy linen jacket", "纯棉圆领短袖T恤"):
        answer = cli("describe", "demo-kobe", title, "--json").json()
        assert answer["descriptions"][0]["text"][:-1] == title
        assert answer["status"] == "review"
        assert "never learnt" in " ".join(answer["warnings"])

    history = ",".join(article["id"] for article in tour["read"])
    assert cli("recommend", "demo-nrms", "--history", history, "-n", 5, "--json").json()["items"] == [
        pytest.approx(item, abs=1e-5) for item in tour["recommended"]["items"]
    ]
    request, response = tour["described"][0].values()
    flags = ["--aspect", request["aspect"], "--user-category", request["user_category"]]
    assert cli("describe", "demo-kobe", request["title"], *flags, "--json").json() == response
    assert [model["name"] for model in cli("models", "list", "--json").json()["models"]] == ["demo-kobe", "demo-nrms"]
    shown = cli("models", "show", "demo-kobe", "--json").json()
    for key in ("metrics", "baselines", "report"):
        assert shown[key] == tour["kobe"][key]
    assert "metrics.auc" in cli("models", "show", "demo-nrms").out


def test_two_workers_train_and_mlflow_records_it(cli, tmp_path, home, made_up):
    flipped = tmp_path / "flipped"
    write(flipped / "news.tsv", (made_up / "news/news.tsv").read_text())
    behaviors = (made_up / "later_news/behaviors.tsv").read_text()
    write(flipped / "behaviors.tsv", behaviors.replace("-0", "-x").replace("-1", "-0").replace("-x", "-1"))
    data = ["--data", made_up / "news", "--valid", made_up / "later_news", "--test", flipped]
    with Command(
        tmp_path, "train", "nrms", *data, "--preset", "tiny", "--epochs", 3, "--workers", 2, "--json"
    ) as train:
        result = train.outcome().json()
    assert (result["name"], result["version"], result["epochs"], result["resumed_from_step"]) == ("nrms", 1, 3, 0)
    assert result["metrics"] == pytest.approx(cli("evaluate", "nrms", "--data", data[3], "--json").json()["metrics"])

    client = mlflow.MlflowClient(f"sqlite:///{home}/mlflow.db")
    run = client.get_run(result["run_id"])
    curve = [point.value for point in client.get_metric_history(result["run_id"], "valid/auc")]
    # The test labels are flipped, so an epoch chosen on them would be the worst one.
    assert result["metrics"]["auc"] == pytest.approx(max(curve), abs=1e-4)
    assert result["test_metrics"]["auc"] == pytest.approx(1 - max(curve), abs=1e-4)
    assert (len(curve), run.info.status, run.data.params["cluster.workers"]) == (3, "FINISHED", "2")
    assert len(run.data.params["fingerprint.train"]) == 32
    assert run.data.metrics["final_baseline/random/auc"] == result["baselines"]["random"]["auc"]
    assert len(mlflow.artifacts.load_dict(f"{run.info.artifact_uri}/final_evaluation.json")["samples"]) == 10


def test_ctrl_c_leaves_no_process_and_no_model(cli, tmp_path, made_up):
    flags = ["--preset", "tiny", "--epochs", 999, "--set", "train.patience=0", "--workers", 1]
    with Command(tmp_path, "train", "nrms", "--data", made_up / "news", *flags) as train:
        train.wait_for("Epoch 1")
        assert len(train.family()) > 3
        train.press_ctrl_c()
        outcome = train.outcome()
        assert train.family() == []
    assert (outcome.code, "Traceback" in outcome.err) == (130, False)
    assert cli("models", "list", "--json").json() == {"models": []}


def test_a_run_without_ray_resumes_after_a_signal_to_the_weights_that_ray_train_gives(tmp_path, made_up):
    command = ["train", "nrms", "--data", made_up / "news", "--preset", "tiny", "--epochs", 12, "--json"]
    command += ["--set", "train.patience=0", "--set", "feed.enabled=false"]
    with Command(tmp_path, *command) as stopped:
        stopped.wait_for("Epoch 2")
        assert len(stopped.family()) == 1
        stopped.process.terminate()
        outcome = stopped.outcome()
    assert (outcome.code, "--resume" in outcome.err, "Traceback" in outcome.err) == (130, True, False)

    with Command(tmp_path, *command, "--resume") as resumed:
        alone = resumed.outcome().json()
    with Command(tmp_path, *command, "--workers", 1) as unbroken:
        with_ray = unbroken.outcome().json()
    assert alone["resumed_from_step"] > 0
    assert (alone["last_loss"], alone["metrics"]) == (with_ray["last_loss"], with_ray["metrics"])


def test_ray_reads_a_large_log_as_one_process_does(cli, made_up, tmp_path):
    rewrite_as_own_log(str(made_up / "news"), log := tmp_path / "log")
    with Command(tmp_path, "check", "nrms", log, "--json", program=with_chunks_of(200)) as check:
        outcome = check.outcome()
    assert "Starting a local Ray" in outcome.err
    assert outcome.json()["fingerprint"] == cli("check", "nrms", log, "--json").json()["fingerprint"]


def test_a_bad_row_found_by_a_ray_worker_is_one_message(tmp_path):
    impressions = [("A", "A-1 B-0"), ("A", "A-1 B"), ("A", "A-1 B-0"), ("A", "A-1 B-0")]
    log = write_log(tmp_path / "log", impressions, {"A": "a", "B": "b"})
    with Command(tmp_path, "train", "nrms", "--data", log, program=with_chunks_of(1)) as train:
        outcome = train.outcome()
    assert (outcome.code, outcome.out, "Traceback" in outcome.err) == (2, "", False)
    assert "behaviors.tsv, line 2: candidate 'B' has no label" in outcome.err.splitlines()[-1]


def test_served_answers_equal_offline_ones_in_any_batch(tmp_path, nrms_bundle, kobe_bundle, recommender, describer):
    port = free_port()
    describes = [{"title": f"{colour} cap", "n": 2, "seed": seed} for seed, colour in enumerate(["red", "navy"] * 6)]
    recommends = [{"history": [f"N{number}" for number in range(1, size)], "log": False} for size in range(2, 26)]
    with (
        Command(tmp_path, "serve", "--nrms", nrms_bundle, "--kobe", kobe_bundle, "--port", port) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as client,
        ThreadPoolExecutor(16) as pool,
    ):
        server.wait_for("Serving")
        assert client.get("/health/ready").status_code == client.get("/docs").status_code == 200
        assert {c.laddr.ip for c in psutil.net_connections() if c.status == "LISTEN" and c.laddr.port == port} == {
            "127.0.0.1"
        }
        described = pool.map(lambda body: client.post("/v1/describe", json=body).json(), describes)
        recommended = pool.map(lambda body: client.post("/v1/recommend", json=body).json(), recommends)
        assert client.post("/v1/describe", json={"title": "cap", "aspect": "smell"}).status_code == 422
        for body, served in zip(describes, described, strict=True):
            assert served["descriptions"] == ask(describer, **body).model_dump()["descriptions"]
        for body, served in zip(recommends, recommended, strict=True):
            assert served["items"] == [
                pytest.approx(item.model_dump(), abs=1e-5) for item in ask(recommender, **body).items
            ]
        # A server counts a fallback's scores in live clicks. Until there are some, the order is the same.
        fallback = client.post("/v1/recommend", json={}).json()["items"]
        assert [item["id"] for item in fallback] == [item.id for item in ask(recommender).items]
        (listener,) = (c.pid for c in psutil.net_connections() if c.status == "LISTEN" and c.laddr.port == port)
        psutil.Process(listener).kill()
        wait_until(
            lambda: not psutil.pid_exists(listener) and answers(f"{client.base_url}/health/ready"), "a new gateway"
        )
        server.process.terminate()
        assert server.outcome().code == 130
        assert server.family() == []


def test_a_large_predict_keeps_input_order_and_carries_on_after_ctrl_c(tmp_path, home, kobe_bundle, describer):
    titles = [f"{brand} red cap" for brand in unseen_brands()] * 300
    arguments = ["predict", kobe_bundle, "--data", write(tmp_path / "raw", *titles), "--output", "out.jsonl"]
    with Command(tmp_path, *arguments) as first:
        wait_until(lambda: list(home.glob("predictions/*/0000000")), "the first shard")
        first.press_ctrl_c()
        assert (first.outcome().code, (tmp_path / "out.jsonl").exists()) == (130, False)
    (shard,) = home.glob("predictions/*/0000000")
    shard.write_text(shard.read_text().replace('"description"', '"kept": true, "description"'))
    with Command(tmp_path, *arguments) as second:
        assert "Carrying on" in second.outcome().err
    rows = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    expected = [ask(describer, title=title).descriptions[0].text for title in titles[:40]] * 300
    assert [(row["title"], row["description"]) for row in rows] == list(zip(titles, expected, strict=True))
    assert sum("kept" in row for row in rows) == 1000
    assert not list(home.glob("predictions/*"))
