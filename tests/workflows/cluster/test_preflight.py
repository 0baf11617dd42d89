"""Tests the decisions that are made before a cluster is waited on, and those that need no cluster."""

import subprocess
import sys
from functools import partial

import pytest

from serve.registry.runs import RunRecord
from tests.processes import wait_until
from tests.support import ROOT, write
from workflows.cluster.ports import free_port
from workflows.cluster.submit import forwarded_variables
from workflows.commands.request import TrainRequest
from workflows.errors import InputError
from workflows.news.spec import NRMS
from workflows.stages.config import Override
from workflows.storage import Location
from workflows.training import resume
from workflows.training.search_space import search_space

pytestmark = pytest.mark.usefixtures("empty_registry")


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("RAY_ADDRESS", "127.0.0.1:{port}", "Nothing answers at 127.0.0.1"),
        ("RAY_ADDRESS", "http://127.0.0.1:{port}", "copydesk submit"),
        ("MLFLOW_TRACKING_URI", "http://me:s3cret@127.0.0.1:{port}", "MLflow failed"),
        ("COPYDESK_STORAGE", "/proc/copydesk", "Cannot write to the storage"),
    ],
)
def test_an_unreachable_service_gets_a_message_from_train_and_doctor(
    cli, made_up, monkeypatch, variable, value, message
):
    monkeypatch.setenv(variable, value.format(port=free_port()))
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    train, doctor = cli("train", "nrms", "--data", made_up / "news"), cli("doctor")
    assert (train.code in (1, 2), message in train.err, doctor.code, message in doctor.out) == (True, True, 1, True)
    assert "s3cret" not in train.err + doctor.out


def test_doctor_passes_with_nothing_configured(cli, made_up):
    report = cli(
        "doctor", "--data", made_up / "shop/products", "--knowledge", made_up / "shop/encyclopedia.txt", "--json"
    ).json()
    assert [check["status"] for check in report["checks"]] == ["pass"] * 6
    assert cli("doctor", "--data", made_up / "missing").code == 1


def test_a_shadowing_package_is_named(tmp_path):
    write(tmp_path / "serve.py", "")
    command = [sys.executable, "-m", "workflows", "doctor"]
    finished = subprocess.run(command, cwd=tmp_path, env={"PYTHONPATH": str(ROOT)}, capture_output=True, text=True)
    assert (finished.returncode, f"finds {tmp_path}/serve.py" in finished.stderr) == (1, True)


def test_submit_keeps_passwords_off_the_dashboard_and_names_a_dead_address(cli):
    address = f"http://127.0.0.1:{free_port()}"
    refused = cli("submit", "--address", address, "--", "train", "kobe", "--knowledge", "http://me:s3cret@host:9200")
    assert (refused.code, "s3cret" in refused.err) == (2, False)
    assert "Nothing answers" in cli("submit", "--address", address, "--", "doctor").err


def test_submit_forwards_no_address_on_loopback(monkeypatch, capsys):
    given = {
        "MLFLOW_TRACKING_URI": "http://localhost:5000",
        "AWS_ENDPOINT_URL": "http://[::1]:9000",
        "COPYDESK_DATABASE_URL": "postgresql+psycopg://me@127.0.0.1/news",
        "MLFLOW_REGISTRY_URI": "http://localhost.example:5000",
        "COPYDESK_STORAGE": "s3://bucket/copydesk",
    }
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    assert forwarded_variables().keys() & given == {"MLFLOW_REGISTRY_URI", "COPYDESK_STORAGE"}
    assert capsys.readouterr().err.count("loopback") == 3


def test_a_job_keeps_nothing_in_its_own_folder(cli, made_up, nrms_bundle, tmp_path, monkeypatch):
    (folder := tmp_path / "working_dir_files/_ray_pkg_1").mkdir(parents=True)
    monkeypatch.chdir(folder)
    monkeypatch.delenv("COPYDESK_HOME")
    for command in (["train", "nrms"], ["predict", nrms_bundle, "--output", "ranks.txt"]):
        refused = cli(*command, "--data", made_up / "news")
        assert (refused.code, "which Ray deletes" in refused.err) == (2, True)


PARAMS = {"train.seed": "0", "fingerprint.train": "abc", "cluster.workers": "2", "prepared": "key"}


def test_only_the_same_settings_and_data_are_resumed(tmp_path):
    runs = [RunRecord("other", False, PARAMS | {"train.seed": "7"}, {}), RunRecord("same", False, PARAMS, {})]
    find = partial(resume.run_to_resume, runs_folder=Location.parse(tmp_path))
    assert find(runs, PARAMS | {"cluster.workers": "1"}).id == "same"
    assert find([], PARAMS) is None
    for key in ("train.seed", "fingerprint.train", "prepared"):
        with pytest.raises(InputError, match=f"cannot be resumed: {key} was {PARAMS[key]} and is now 1"):
            find(runs[1:], PARAMS | {key: "1"})


def test_a_run_that_is_still_being_trained_is_not_resumed(tmp_path, monkeypatch):
    monkeypatch.setattr(resume, "_HEARTBEAT_S", 0.2)
    runs, folder = [RunRecord("id", True, PARAMS, {})], Location.parse(tmp_path)
    with resume.heartbeat(folder / "id"):
        wait_until((folder / "id" / "heartbeat").is_file, "a heartbeat")
        with pytest.raises(InputError, match="still being trained"):
            resume.run_to_resume(runs, PARAMS, folder)
    assert resume.run_to_resume(runs, PARAMS, folder).id == "id"


def space_of(key, form):
    configure = partial(TrainRequest("nrms", "nrms", "").draft, "tiny", None)
    return search_space(NRMS, [Override(f"search.{key}", form, "file")], configure)[key]


def test_ranges_take_their_settings_type_and_include_both_ends():
    assert set(space_of("model.negatives", {"range": [1, 3]}).sample(size=99, random_state=0)) == {1, 2, 3}
    assert all(
        1e-4 <= rate <= 1e-2
        for rate in space_of("train.learning_rate", {"log": ["1e-4", "1e-2"]}).sample(size=99, random_state=0)
    )


@pytest.mark.parametrize(
    ("key", "form", "message"),
    [
        ("train.rate", [1], "there is no setting"),
        ("model.dropout", {"range": [0, 2]}, "below 1"),
        ("model.dropout", {"log": [0, 0.5]}, "Write a list"),
        ("model.dropout", 0.1, "Write a list"),
        ("model.history_clicks", [5, 9], "cannot be searched"),
    ],
)
def test_a_bad_search_is_named(key, form, message):
    with pytest.raises(InputError, match=message):
        space_of(key, form)
