import subprocess
from pathlib import Path

import pytest
import ray

from tests.support import write
from workflows.cluster.session import private_home, ray_session
from workflows.errors import RunError


def test_rays_private_home_reaches_the_users_files_and_adds_none(tmp_path, monkeypatch):
    real = write(tmp_path / "user/.aws/credentials", "secret").parent.parent
    monkeypatch.setenv("HOME", str(real))
    with private_home(tmp_path / "private"):
        seen = subprocess.check_output("cat ~/ray_bootstrap_config.yaml ~/.aws/credentials", shell=True, text=True)
    assert seen == "{}\nsecret\n"
    assert [path.name for path in Path.home().iterdir()] == [".aws"]


def test_a_ray_that_does_not_start_is_tried_again_and_then_gets_one_line(monkeypatch):
    tries = []

    def fail(*_, **options):
        tries.append(options)
        raise Exception("The current node timed out\nduring startup.")

    monkeypatch.setattr(ray, "init", fail)
    with pytest.raises(RunError, match=r"timed out during startup\. The machine may be too busy"), ray_session():
        pass
    assert len(tries) == 2
