import subprocess
from pathlib import Path

from tests.support import write
from workflows.cluster.session import private_home


def test_rays_private_home_reaches_the_users_files_and_adds_none(tmp_path, monkeypatch):
    real = write(tmp_path / "user/.aws/credentials", "secret").parent.parent
    monkeypatch.setenv("HOME", str(real))
    with private_home(tmp_path / "private"):
        seen = subprocess.check_output("cat ~/ray_bootstrap_config.yaml ~/.aws/credentials", shell=True, text=True)
    assert seen == "{}\nsecret\n"
    assert [path.name for path in Path.home().iterdir()] == [".aws"]
