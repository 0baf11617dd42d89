"""Three hosts with Ray, and S3, MLflow and PostgreSQL, under faults. Dropout is on throughout."""

import json
import re
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import mlflow
import psutil
import pytest
import torch
import yaml
from safetensors.torch import load_file

from modeling.bundle import Bundle
from tests.e2e.cluster.services import API_KEY, relay
from tests.processes import BIN, Command, answers, wait_until
from tests.released.releases import assert_has_released_keys
from tests.support import ROOT, ask, load, train_without_ray, write
from workflows.cluster.ports import free_port
from workflows.installation import PACKAGES
from workflows.products.demo_data import unseen_brands
from workflows.storage import Location
from workflows.training.checkpoints import saved_checkpoints

pytestmark = pytest.mark.slow

INTERVAL, STEPS_PER_EPOCH = 40, 113
SETTINGS = {"train.epochs": 3, "train.batch_size": 16, "train.checkpoint_steps": INTERVAL, "feed.examples": 200}


def train(name, *more, workers=2):
    settings = [word for key, value in SETTINGS.items() for word in ("--set", f"{key}={value}")]
    data = ["--data", "s3://test/data/news", "--preset", "tiny"]
    return ["train", "nrms", *data, *settings, "--name", name, "--workers", workers, "--json", *more]


def weights(folder):
    return load_file(folder / "weights.safetensors")


def assert_same_weights(cluster, model, expected):
    torch.testing.assert_close(weights(cluster.models.locate(model).folder), weights(expected), rtol=0, atol=0)


class Checkpoints:
    """Those of the run that a command is training."""

    def __init__(self, cluster, command, name, storage=None):
        command.wait_for("Training")
        self.run_id = cluster.models.registry().runs.unfinished(name)[0].id
        self._folder = Location.parse(storage or cluster.storage) / "runs" / self.run_id

    def whole(self):
        with suppress(OSError):
            names = {
                "manifest.json",
                "progress.json",
                "weights.safetensors",
                "optimizer.safetensors",
                "best.safetensors",
            }
            return [each for each in saved_checkpoints(self._folder) if {f.name for f in each.children()} == names]
        return []

    def steps(self):
        return [int(each.name.split("-")[1]) for each in self.whole()]

    def wait_for(self, step):
        wait_until(lambda: max(self.steps(), default=0) >= step, f"a checkpoint of step {step}")


def train_workers(cluster, *hosts):
    found = []
    for process in (each for host in hosts or cluster.ray.workers for each in cluster.ray.nodes[host].family()):
        with suppress(psutil.Error):
            # A process that is starting or ending has an empty command line.
            found += [process] if " ".join(process.cmdline()).startswith("ray::RayTrainWorker") else []
    return found


@pytest.fixture
def knowledge_url(cluster, search_url):
    """The search server, as the hosts reach it."""
    server = urlsplit(search_url)
    with relay(cluster.private, cluster.network.address, server.port):
        yield search_url.replace(server.hostname, cluster.network.address)


@pytest.fixture(scope="module")
def unbroken(cluster, tmp_path_factory):
    """NRMS's bundle from a plain `ray job submit` that nothing disturbs."""
    checkout = tmp_path_factory.mktemp("checkout")
    for package in PACKAGES:
        shutil.copytree(ROOT / package, checkout / package)
    variables = {name: cluster.variables[name] for name in ("MLFLOW_TRACKING_URI", "COPYDESK_STORAGE")}
    options = [
        "--address",
        cluster.ray.dashboard,
        "--working-dir",
        ".",
        "--runtime-env-json",
        json.dumps({"env_vars": variables}),
    ]
    program = [BIN / "ray", "job", "submit"]
    with Command(
        checkout, *options, "--", "python", "-m", "workflows", *train("nrms"), program=program, **cluster.ray.variables
    ) as job:
        wait_until(lambda: len(train_workers(cluster)) == 2 or job.process.poll() is not None, "the workers")
        spread = [len(train_workers(cluster, host)) for host in cluster.ray.workers]
        outcome = job.outcome()
    assert (outcome.code, spread) == (0, [1, 1]), outcome
    return cluster.models.locate("nrms").folder


def test_a_serve_that_others_opened_to_the_network_gets_no_model_without_a_key(cluster, unbroken):
    def run(statement):
        script = f"import ray, ray.serve; ray.init({cluster.ray.address!r}); {statement}"
        assert cluster.finish("-c", script, program=[sys.executable]).code == 0

    run(f"ray.serve.start(http_options=dict(host='0.0.0.0', port={free_port()}, location='HeadOnly'))")
    try:
        refused = cluster.finish("serve", "--nrms", "nrms", "--port", free_port())
    finally:
        run("ray.serve.shutdown()")
    assert refused.code == 2
    assert "COPYDESK_API_KEY" in refused.err


def test_jobs_train_both_models_and_a_server_follows_the_registry(
    cluster, unbroken, knowledge_url, nrms_bundle, tmp_path
):
    assert cluster.finish("index", "s3://test/data/shop/encyclopedia.txt", "--url", knowledge_url).code == 0
    config = write(tmp_path / "my settings.yaml", "train: {epochs: 3}")
    arguments = [
        "train",
        "kobe",
        "--data",
        "s3://test/data/shop/products",
        "--knowledge",
        knowledge_url,
        "--preset",
        "tiny",
    ]
    submitted = cluster.finish(
        "submit", "--address", cluster.ray.dashboard, "--", *arguments, "--workers", 2, "--config", config, "--json"
    )
    assert (submitted.json()["epochs"], submitted.json()["metrics"]["bleu"] > 90) == (3, True)
    assert "Epoch 2" in submitted.err

    registry = cluster.models.registry()
    with registry.runs.start("nrms", {}) as run:
        registry.register("nrms", run, Bundle.open(nrms_bundle))
    request = {"history": ["N1", "N2"], "n": 3, "log": False}  # What a feed has shown changes its later answers.
    expected = {
        version: ask(load(bundle), **request).items for version, bundle in {1: unbroken, 2: nrms_bundle}.items()
    }
    brand, material = next(iter(unseen_brands().items()))
    port, responses, stop = free_port(), [], threading.Event()
    with (
        cluster.run("serve", "--port", port) as server,
        relay(cluster.private, cluster.ray.head.address, port, cluster.ray.head),
        httpx.Client(base_url=f"http://{cluster.ray.head.address}:{port}", trust_env=False, timeout=60) as client,
    ):
        server.wait_for("Serving")
        assert (
            material
            in client.post("/v1/describe", json={"title": f"{brand} red cap"}).json()["descriptions"][0]["text"]
        )

        def keep_asking():
            for _ in range(10_000):
                try:
                    responses.append(client.post("/v1/recommend", json=request))
                except httpx.HTTPError as error:
                    responses.append(httpx.Response(599, text=str(error)))
                if stop.wait(0.02):
                    return

        def wait_for_version(version):
            wait_until(
                lambda: responses and responses[-1].json()["model"]["version"] == version, f"version {version}", 60
            )

        clients = [threading.Thread(target=keep_asking) for _ in range(3)]
        for thread in clients:
            thread.start()
        try:
            wait_for_version(1)
            assert cluster.finish("models", "promote", "nrms/2", "--force").code == 0
            wait_for_version(2)
            assert cluster.finish("models", "rollback", "nrms").code == 0
            wait_for_version(1)
        finally:
            stop.set()
            for thread in clients:
                thread.join()
        server.press_ctrl_c()
        assert server.outcome().code == 130
    assert {response.status_code for response in responses} == {200}
    assert expected[1] != expected[2]
    for answer in (response.json() for response in responses):
        assert answer["items"] == [
            pytest.approx(item.model_dump(), abs=1e-4) for item in expected[answer["model"]["version"]]
        ]


def test_submit_returns_the_jobs_exit_code_and_needs_the_token(cluster):
    arguments = ["submit", "--address", cluster.ray.dashboard, "--", "models", "show", "no such; $(model)"]
    refused = cluster.finish(*arguments)
    assert (refused.code, refused.out, "'no such; $(model)' is not a model" in refused.err) == (2, "", True)
    locked_out = cluster.finish(*arguments, RAY_AUTH_TOKEN="wrong")
    assert (locked_out.code, "RAY_AUTH_TOKEN" in locked_out.err, "Traceback" in locked_out.err) == (1, True, False)


def test_what_another_node_cannot_reach_is_named_before_any_waiting(cluster, made_up):
    shutil.copytree(made_up / "shop", shop := cluster.private / "shop")
    flags = ["--data", shop, "--knowledge", shop / "encyclopedia.txt"]
    unconfigured = {"COPYDESK_STORAGE": "", "MLFLOW_TRACKING_URI": ""}
    doctor = cluster.finish("doctor", *flags, "--set", "cluster.gpus=true", **unconfigured)
    refused = cluster.finish("train", "kobe", *flags, **unconfigured)
    assert (doctor.code, refused.code, "0 GPU(s) and 2 CPU(s), and no autoscaler" in doctor.out) == (1, 2, True)
    for problem in (
        "reach the storage",
        "reach the data",
        "reach the embedded knowledge store",
        "MLflow is a SQLite file",
    ):
        assert problem in doctor.out
        assert problem in refused.err
    assert cluster.finish("doctor", "--data", "s3://test/data/shop/products", "--workers", 2, "--json").json()["ok"]


def test_a_killed_worker_and_ctrl_c_mid_epoch_change_nothing(cluster, unbroken):
    with cluster.run(*train("interrupted")) as first:
        checkpoints = Checkpoints(cluster, first, "interrupted")
        checkpoints.wait_for(INTERVAL)
        train_workers(cluster)[0].kill()
        first.wait_for("goes on from its last checkpoint")
        checkpoints.wait_for(4 * INTERVAL)
        first.press_ctrl_c()
        assert first.outcome().code == 130
    wait_until(lambda: not train_workers(cluster), "the workers to stop")
    newest = checkpoints.steps()[0]
    resumed = cluster.finish(*train("interrupted", "--resume")).json()
    assert (resumed["run_id"], resumed["resumed_from_step"], resumed["version"]) == (checkpoints.run_id, newest, 1)
    assert_same_weights(cluster, "interrupted", unbroken)


def test_a_killed_driver_a_truncated_checkpoint_and_no_mlflow_change_nothing(cluster, unbroken):
    with cluster.run(*train("crashed")) as first:
        checkpoints = Checkpoints(cluster, first, "crashed")
        checkpoints.wait_for(2 * INTERVAL)
        first.process.kill()
    wait_until(lambda: not train_workers(cluster), "the workers to stop")
    newest, before = checkpoints.steps()[:2]
    damaged = checkpoints.whole()[0] / "optimizer.safetensors"
    damaged.write(damaged.read()[:1000])

    with cluster.run(*train("crashed", "--resume")) as second:
        second.wait_for("Training")
        cluster.mlflow.server.kill()
        outcome = second.outcome()
    cluster.mlflow.start()
    cluster.mlflow.wait()
    assert newest - before <= INTERVAL
    assert f"from step {before}." in outcome.err
    assert (outcome.code, "Epoch 3" in outcome.err, "--resume" in outcome.err, "Traceback" in outcome.err) == (
        1,
        True,
        True,
        False,
    )
    assert cluster.models.registry().versions("crashed") == []

    resumed = cluster.finish(*train("crashed", "--resume")).json()
    assert (resumed["run_id"], resumed["resumed_from_step"]) == (checkpoints.run_id, 3 * STEPS_PER_EPOCH)
    curve = mlflow.MlflowClient(cluster.mlflow.url).get_metric_history(checkpoints.run_id, "valid/auc")
    assert sorted(point.step for point in curve) == [1, 2, 3]
    assert_same_weights(cluster, "crashed", unbroken)


def test_a_full_disk_stops_a_run_that_resumes_with_another_worker_count(cluster, tmp_path):
    script = f"mount -t tmpfs -o size=32m none {tmp_path}/disk && echo mounted >&2 && exec sleep 600"
    (tmp_path / "disk").mkdir()
    with Command(tmp_path, script, program=["unshare", "--mount", "sh", "-c"]) as holder:
        holder.wait_for("mounted")
        disk = Path(f"/proc/{holder.process.pid}/root{tmp_path}/disk")
        with cluster.run(*train("full", "--set", "cluster.max_failures=0"), COPYDESK_STORAGE=disk) as first:
            checkpoints = Checkpoints(cluster, first, "full", disk)
            checkpoints.wait_for(INTERVAL)
            with (disk / "filler").open("wb", buffering=0) as filler:
                while first.process.poll() is None:  # Ray frees space whenever it drops an old checkpoint
                    with suppress(OSError):
                        filler.write(bytes(2**25))
                    with suppress(subprocess.TimeoutExpired):
                        first.process.wait(0.05)
            outcome = first.outcome()
        assert (outcome.code, "No space left" in outcome.err, "Traceback" in outcome.err) == (1, True, False), (
            outcome.err
        )
        assert cluster.models.registry().versions("full") == []
        (disk / "filler").unlink()
        resumed = cluster.finish(*train("full", "--resume", workers=1), COPYDESK_STORAGE=disk).json()
    assert (resumed["run_id"], resumed["epochs"], resumed["resumed_from_step"] >= INTERVAL) == (
        checkpoints.run_id,
        3,
        True,
    )


def test_two_trainings_at_once_do_not_disturb_each_other(cluster, made_up, tmp_path):
    arguments = train("twins", "--set", "data.valid_share=0.2", "--epochs", 1, workers=1)  # prepared by both at once
    with cluster.run(*arguments) as one, cluster.run(*arguments) as other:
        results = [one.outcome().json(), other.outcome().json()]
    assert sorted(result["version"] for result in results) == [1, 2]
    assert cluster.models.locate("twins").identity.version == 1
    assert_same_weights(cluster, "twins/2", cluster.models.locate("twins/1").folder)
    alone = train_without_ray(
        tmp_path, "nrms", made_up / "news", SETTINGS | {"data.valid_share": 0.2, "train.epochs": 1}
    )
    torch.testing.assert_close(weights(cluster.models.locate("twins").folder), weights(alone), atol=1e-3, rtol=0)


def test_tune_stops_poor_trials_and_registers_the_best(cluster, tmp_path):
    config = write(
        tmp_path / "search.yaml", "train: {patience: 0}", "search:", "  train.learning_rate: {log: [1e-6, 1e-2]}"
    )
    flags = ["--data", "s3://test/data/news", "--preset", "tiny", "--epochs", 4, "--name", "tuned", "--workers", 2]
    result = cluster.finish("tune", "nrms", *flags, "--config", config, "--trials", 6, "--seed", 1, "--json").json()
    assert_has_released_keys("tune", result)
    best = max(result["trials"], key=lambda trial: trial["merit"])
    assert (len(result["trials"]), result["version"]) == (6, 1)
    assert min(trial["epochs"] for trial in result["trials"]) < 4 == best["epochs"]
    assert result["metrics"]["auc"] == pytest.approx(best["merit"], abs=1e-4)
    client = mlflow.MlflowClient(cluster.mlflow.url)
    parent = client.get_run(result["run_id"])
    children = client.search_runs([parent.info.experiment_id], f"tags.mlflow.parentRunId = '{result['run_id']}'")
    assert {run.info.run_id: run.info.status for run in children} == {t["run_id"]: "FINISHED" for t in result["trials"]}
    assert float(parent.data.params["train.learning_rate"]) == best["settings"]["train.learning_rate"]


def test_a_run_outlives_a_node_that_is_cut_off_for_a_minute(cluster):
    """Ray gives that node up, so the tests that need it come before this one."""
    with cluster.run(*train("shrunk")) as command:
        Checkpoints(cluster, command, "shrunk").wait_for(4 * INTERVAL)
        with cluster.ray.workers[1].cut_off():
            time.sleep(60)
        outcome = command.outcome()
    assert (outcome.json()["epochs"], "Going on with 1 worker(s)" in outcome.err) == (3, True)
    assert outcome.err.count("Epoch 1:") == 1  # it did not start again


def test_serve_deploy_answers_from_two_nodes_and_no_later_serve_harms_it(cluster, unbroken, tmp_path):
    config = yaml.safe_load((ROOT / "deploy/serve.yaml").read_text())
    config["applications"][0]["args"] = {"nrms": "nrms@champion", "min_replicas": 2}
    config["applications"][0]["deployments"] = [{"name": "gateway", "max_replicas_per_node": 1}]
    file = write(tmp_path / "serve.yaml", yaml.safe_dump(config))
    assert cluster.finish("deploy", file, "--address", cluster.ray.dashboard, program=[BIN / "serve"]).code == 0
    hosts = [cluster.ray.head, cluster.ray.workers[0]]

    def call(host, method, path, **body):
        url, headers = f"http://{host.address}:8000{path}", {"authorization": f"Bearer {API_KEY}"}
        return httpx.request(method, url, json=body or None, headers=headers, trust_env=False, timeout=30)

    def answered_by_replica():
        with suppress(httpx.HTTPError):
            return dict(
                re.findall(r'answers_total{kind="nrms",replica="(.*?)"} (.*)', call(hosts[0], "GET", "/metrics").text)
            )
        return {}

    def feeds():
        asked = (call(host, "POST", "/v1/recommend", history=["N1"], n=1000, log=False) for host in hosts * 10)
        return [[item["id"] for item in each.raise_for_status().json()["items"]] for each in asked]

    wait_until(
        lambda: len(answered_by_replica()) == 2 and answers(f"http://{hosts[1].address}:8000/health/ready"),
        "two gateways",
    )
    gateways = [
        [each for each in cluster.ray.nodes[host].family() if "gateway" in " ".join(each.cmdline()[:1])]
        for host in hosts
    ]
    assert list(map(len, gateways)) == [1, 1]
    retracted = feeds()[0][0]
    call(hosts[1], "DELETE", f"/v1/items/{retracted}").raise_for_status()
    wait_until(lambda: not any(retracted in feed for feed in feeds()), "the retraction", 20)
    wait_until(lambda: all(map(float, answered_by_replica().values())), "answers from both", 20)

    before = answered_by_replica().keys()
    refused = cluster.finish("serve", "--nrms", "nrms", "--port", 8001, COPYDESK_API_KEY=API_KEY)
    assert (refused.code, "0.0.0.0:8000" in refused.err, "left running" in refused.err) == (2, True, True), refused
    assert (len(feeds()), answered_by_replica().keys()) == (20, before)
