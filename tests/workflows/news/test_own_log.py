import shutil
import sys

import polars as pl
import pytest

from benchmarks.own_log import main as rewrite_as_own_log
from tests.processes import Command
from tests.support import train_without_ray

_SMALL_CHUNKS = "import workflows.cli as cli, workflows.files.chunks as c; c.CHUNK_LINES = 200; cli.main()"


@pytest.fixture(scope="module")
def own(made_up, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COPYDESK_HOME", str(folder := tmp_path_factory.mktemp("own")))
        rewrite_as_own_log(str(made_up / "news"), folder / "log")
    return folder / "log"


@pytest.mark.parametrize("clicks_only", [False, True])
def test_planted_interests_are_learnt_from_an_own_log(cli, own, made_up, tmp_path, clicks_only):
    log = shutil.copytree(own, tmp_path / "log")
    if clicks_only:
        events = pl.read_csv(log / "events.csv", infer_schema=False)
        events.filter(clicked="1").select("user", "item", "time").write_csv(log / "events.csv")
    bundle = train_without_ray(tmp_path, "nrms", log, {"train.epochs": 2})
    assert cli("evaluate", bundle, "--data", made_up / "later_news", "--json").json()["metrics"]["auc"] > 0.85


@pytest.mark.slow
def test_ray_reads_a_large_log_as_one_process_does(cli, own, tmp_path):
    with Command(tmp_path, "check", "nrms", own, "--json", program=[sys.executable, "-c", _SMALL_CHUNKS]) as check:
        outcome = check.outcome()
    assert "Starting a local Ray" in outcome.err
    assert outcome.json()["fingerprint"] == cli("check", "nrms", own, "--json").json()["fingerprint"]
