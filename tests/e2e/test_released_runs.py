"""A run that a release left unfinished is finished by today's code."""

import pytest

from tests.processes import Command
from tests.released.interface import key_paths
from tests.released.releases import every_release
from workflows import environment

pytestmark = pytest.mark.slow


@every_release
def test_each_models_run_resumes_to_the_same_end(release, tmp_path, monkeypatch):
    release.enter(tmp_path, monkeypatch)

    for case in release.read("outputs")["resumed"]:
        with Command(tmp_path, *case["arguments"], "--json") as command:
            result, released = command.outcome().json(), case["output"]

        assert key_paths(result) >= key_paths(released)
        assert result["resumed_from_step"] > 0
        for key in ("run_id", "resumed_from_step", "epochs"):
            assert result[key] == released[key]
        assert result["last_loss"] == pytest.approx(released["last_loss"], rel=1e-2)

        logged = environment.models().registry().runs.record(result["run_id"]).metrics
        assert logged.keys() >= set(release.read("interface")["mlflow_metrics"][case["arguments"][1]])
