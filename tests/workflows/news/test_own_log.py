import shutil

import polars as pl
import pytest

from benchmarks.own_log import main as rewrite_as_own_log
from tests.support import train_without_ray


@pytest.fixture(scope="module")
def own(made_up, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COPYDESK_HOME", str(folder := tmp_path_factory.mktemp("own")))
        rewrite_as_own_log(str(made_up / "news"), folder / "log")
    return folder / "log"


@pytest.mark.parametrize("clicks_only", [False, True])
@pytest.mark.slow
def test_planted_interests_are_learnt_from_an_own_log(cli, own, made_up, tmp_path, clicks_only):
    log = shutil.copytree(own, tmp_path / "log")
    if clicks_only:
        events = pl.read_csv(log / "events.csv", infer_schema=False)
        events.filter(clicked="1").select("user", "item", "time").write_csv(log / "events.csv")
    bundle = train_without_ray(tmp_path, "nrms", log, {"train.epochs": 2})
    assert cli("evaluate", bundle, "--data", made_up / "later_news", "--json").json()["metrics"]["auc"] > 0.85
