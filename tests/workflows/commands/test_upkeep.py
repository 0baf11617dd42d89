"""Tests retraining's outcomes, retention, backups and a moved home."""

import json
import os
import shutil
import sys
import time
from types import SimpleNamespace
from unittest import mock

import pytest

from modeling.bundle import Bundle
from serve.db import tables
from serve.db.events import EventStore
from serve.db.in_service import report_in_service
from serve.db.records import ClickEvent
from serve.errors import RegistryError
from tests.processes import Command, wait_until
from tests.released.releases import every_release
from tests.support import SPACE, prepare, train_without_ray, write
from tests.workflows.commands.test_promote import champion, register
from workflows import environment
from workflows.errors import RunError

pytestmark = pytest.mark.usefixtures("empty_registry")

DAY = 86_400
_HOLD_THE_LOCK = """
import sys, threading
from workflows import environment
with environment.database() as database, database.exclusive("retrain"):
    print("locked", file=sys.stderr, flush=True)
    threading.Event().wait()
"""


def click(*days_ago):
    with environment.database() as database:
        EventStore(database).add_clicks([ClickEvent("ann", f"N{days}", time.time() - days * DAY) for days in days_ago])


def versions():
    return [each.version for each in environment.models().registry().versions()]


def all_rows():
    with environment.database() as database, database.transaction() as connection:
        found = {name: connection.execute(table.select()) for name, table in tables.metadata.tables.items()}
        return {name: sorted(map(repr, rows)) for name, rows in found.items()}


def test_retrain_tells_a_promotion_from_a_kept_champion_and_from_a_failure(
    cli, home, made_up, nrms_bundle, tmp_path, monkeypatch
):
    poor = train_without_ray(tmp_path, "nrms", made_up / "news", {"train.max_steps": 1})
    params, candidates = {"prepared": prepare(home, "nrms", made_up / "news")[1].key}, [nrms_bundle, poor]

    def train(request):
        if not candidates:
            raise RunError("The loss is not finite.")
        return SimpleNamespace(version=register(candidates.pop(0), params=params).versions()[-1].version)

    def night(*flags):
        click(0)
        outcome = cli("retrain", *flags, "--json")
        result = json.loads(outcome.out)
        return outcome.code, result["outcome"], result["candidate"], result["champion"]

    monkeypatch.setattr("workflows.commands.retrain.train", train)
    register(poor)
    assert night() == (0, "kept", None, 1)
    assert night("--min-clicks", 1) == (0, "promoted", 2, 2)
    assert night("--min-clicks", 1) == (0, "kept", 3, 2)
    click(10)
    assert night("--min-clicks", 1, "--keep-log", 5) == (1, "failed", None, 2)
    assert (champion(), "N10" in str(all_rows())) == (2, False)


@pytest.mark.usefixtures("either_database")
def test_a_second_retrain_is_refused_until_the_first_has_ended_or_been_killed(cli, tmp_path, nrms_bundle):
    register(nrms_bundle)
    click(1)
    with Command(tmp_path, program=[sys.executable, "-c", _HOLD_THE_LOCK]) as first:
        first.wait_for("locked")
        refused = cli("retrain")
        assert (refused.code, "retrain lock" in refused.err) == (1, True)
    wait_until(lambda: cli("retrain").code == 0, "the lock to end", 10)
    assert cli("retrain").out.startswith("nrms/1 stays the champion.")


def test_a_forgotten_database_or_a_wrong_name_removes_nothing(cli, nrms_bundle):
    register(*[nrms_bundle] * 3)
    for command in ("retrain", "prune"):
        assert "COPYDESK_DATABASE_URL" in cli(command, "nrms", "--keep-versions", 1).err
    click(10)
    for command in ("retrain", "prune"):
        assert [cli(command, name, "--keep-versions", 1, "--keep-log", 5).code for name in ("nrsm", "nrms/3")] == [2, 2]
    assert (versions(), "N10" in str(all_rows())) == ([1, 2, 3], True)


def test_a_version_that_is_promoted_during_a_pruning_is_not_deleted(nrms_bundle):
    registry = register(nrms_bundle, nrms_bundle)
    first, second = registry.versions()
    registry.promote(second, first)
    with pytest.raises(RegistryError, match="alias"):
        registry.delete(second)
    assert champion() == 2


def test_an_upload_that_is_cut_off_on_resuming_harms_no_other_version(pretrained_bundle, monkeypatch):
    registry = register(pretrained_bundle)
    monkeypatch.setattr("mlflow.MlflowClient.create_model_version", mock.Mock(side_effect=OSError))
    with pytest.raises(RegistryError):
        registry.register("nrms", registry.runs.start("nrms", {}), Bundle.open(pretrained_bundle))
    assert {file.stat().st_nlink for file in environment.home().rglob("encoder/*")} == {1}


def test_pruning_spares_every_version_that_is_needed(cli, home, nrms_bundle):
    register(*[nrms_bundle] * 7)
    for number in (2, 3):
        cli("models", "promote", f"nrms/{number}", "--force", "--json").json()
    cli("experiment", "start", "one", "--arm", "a=newest", "--arm", "b=nrms/4", "--json").json()
    with environment.database() as database:
        report_in_service(database, ["nrms/5"])

    assert cli("prune", "nrms", "--keep-versions", 1, "--dry-run", "--json").json()["versions"] == ["nrms/1", "nrms/6"]
    assert len(versions()) == 7
    cli("prune", "nrms", "--keep-versions", 1, "--json").json()
    assert (versions(), len(list((home / "artifacts").rglob("manifest.json")))) == ([2, 3, 4, 5, 7], 5)
    assert cli("models", "rollback", "nrms", "--json").json()["version"] == 2


@pytest.mark.parametrize(
    "arguments", [[], ["nrms"], ["--keep-versions", 1], ["nrsm", "--keep-versions", 1], ["--keep-log", 1]]
)
def test_an_unclear_pruning_is_refused(cli, arguments):
    assert cli("prune", *arguments).code == 2


@pytest.mark.usefixtures("either_database")
def test_pruning_the_log_spares_articles_a_running_experiment_and_a_stopped_ones_results(cli, start):
    replica = start()
    replica.publish("old", "An old story", published_at="2001-01-01T00:00:00Z")
    cli("experiment", "start", "one", "--arm", "a=newest", "--arm", "b=most-read", "--json").json()
    replica.click("bo", "old", impression_id=replica.recommend(user="bo", pin=["old"])["impression_id"])
    with replica.database.transaction() as connection:
        connection.execute(tables.impressions.update().values(experiment="one", arm="a", time=time.time() - 8 * DAY))
        connection.execute(tables.experiments.update().values(started=time.time() - 9 * DAY))
    click(10, 8, 1)

    def pruned(*flags):
        result = cli("prune", "--keep-log", 5, *flags, "--json").json()
        return result["impressions"], result["clicks"]

    assert (pruned("--dry-run"), pruned(), pruned()) == ((0, 1), (0, 1), (0, 0))
    cli("experiment", "stop", "one", "--json").json()
    results = cli("experiment", "show", "one", "--json").json()
    assert (pruned(), results["arms"]["a"]["clicks"]) == ((1, 1), 1)
    assert cli("experiment", "show", "one", "--json").json() == results
    assert (replica.get("/v1/users/ann").json()["history"], replica.get("/v1/items/old").status_code) == (["N1"], 200)


def test_pruning_caches_spares_what_is_fresh_in_use_or_not_ours(cli, home, nrms_bundle):
    unused, newest, in_training = (letter * 20 for letter in "abc")
    run = register(nrms_bundle, params={"prepared": newest}).runs.start("other", {"prepared": in_training})
    stale = [f"prepared/{unused}/summary.json", f"intake/{'d' * 24}-2", f"runs/{'e' * 32}/heartbeat"]
    needed = [f"prepared/{newest}/summary.json", f"prepared/{in_training}/summary.json", "runs/my-notes.txt"]
    for name in (*stale, *needed, f"runs/{run.id}/first"):
        os.utime(write(home / name), (0, time.time() - 3 * DAY))
    fresh = [write(home / name) for name in (f"runs/{run.id}/heartbeat", f"vectors/{unused}.safetensors")]

    assert len(cli("prune", "--keep-cache", 2, "--dry-run", "--json").json()["caches"]) == 3
    assert all((home / name).exists() for name in stale)
    cli("prune", "--keep-cache", 2, "--json").json()
    assert not any((home / name).exists() for name in stale)
    assert all((home / name).exists() for name in (*needed, *fresh))


@pytest.mark.parametrize("target", ["SQLite", "PostgreSQL"])
@pytest.mark.usefixtures("either_database")
def test_a_running_installation_restores_elsewhere_and_gives_the_same_answers(
    cli, home, start, clock, pretrained_bundle, tmp_path, monkeypatch, target, postgres
):
    register(pretrained_bundle, pretrained_bundle)
    cli("models", "promote", "nrms/2", "--force", "--json").json()
    replica = start()
    replica.publish("new", "Lunar rover maps a comet", tags=["moon"])
    replica.click("ann", SPACE[0], impression_id=replica.recommend(user="ann")["impression_id"])
    rows, feed = all_rows(), start().ids(user="ann", log=False)
    cli("backup", tmp_path / "backup", "--json").json()
    assert "nothing is overwritten" in cli("restore", tmp_path / "backup").err

    shutil.rmtree(home)
    monkeypatch.setenv("COPYDESK_HOME", str(tmp_path / "new home"))
    monkeypatch.setenv("COPYDESK_DATABASE_URL", postgres.new_database() if target == "PostgreSQL" else "")
    cli("restore", tmp_path / "backup", "--json").json()
    assert all_rows() == rows
    restored = start(environment.models().locate("nrms").folder)
    assert restored.ids(user="ann", log=False) == feed
    assert restored.click("ann", "new") and restored.get("/v1/users/ann").json()["history"] == [SPACE[0], "new"]
    assert cli("models", "rollback", "nrms", "--json").json()["version"] == 1
    assert [file.stat().st_nlink for file in (tmp_path / "new home").rglob("encoder/*.safetensors")] == [2, 2]


def test_a_damaged_backup_restores_nothing_and_no_backup_is_overwritten(cli, tmp_path, nrms_bundle, monkeypatch):
    register(nrms_bundle)
    assert [cli("backup", tmp_path / "backup").code for _ in range(2)] == [0, 2]
    next((tmp_path / "backup").rglob("weights.safetensors")).write_bytes(b"")
    monkeypatch.setenv("COPYDESK_HOME", str(tmp_path / "new"))
    assert "does not match its checksum" in cli("restore", tmp_path / "backup").err
    assert not (tmp_path / "new").exists()


def test_a_copied_home_leaves_the_original_alone(cli, home, tmp_path, nrms_bundle, monkeypatch):
    register(nrms_bundle, nrms_bundle)
    before = sorted(home.rglob("*"))
    monkeypatch.setenv("COPYDESK_HOME", str(copy := shutil.copytree(home, tmp_path / "a copy é")))
    register(nrms_bundle)
    click(1)
    assert cli("prune", "nrms", "--keep-versions", 1, "--json").json()["versions"] == ["nrms/2"]
    assert all(environment.models().locate(name).folder.is_relative_to(copy) for name in ("nrms/1", "nrms/3"))
    assert sorted(home.rglob("*")) == before


def test_a_home_that_only_lends_its_registry_does_not_take_anothers_files_for_moved(
    home, tmp_path, nrms_bundle, monkeypatch
):
    with monkeypatch.context() as other:
        other.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{home}/mlflow.db")
        other.setenv("COPYDESK_HOME", str(tmp_path / "other"))
        register(nrms_bundle)
    assert environment.models().locate("nrms").folder.is_relative_to(tmp_path / "other")


@every_release
def test_a_releases_database_goes_whole_into_postgresql(release, cli, tmp_path, monkeypatch, postgres):
    release.enter(tmp_path, monkeypatch)
    cli("backup", "backup", "--json").json()
    rows = all_rows()
    monkeypatch.setenv("COPYDESK_HOME", str(tmp_path / "new"))
    monkeypatch.setenv("COPYDESK_DATABASE_URL", postgres.new_database())
    cli("restore", "backup", "--json").json()
    assert (all_rows(), bool(rows["newsroom_clicks"])) == (rows, True)
