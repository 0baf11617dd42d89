"""Loads the releases that `tests/fixtures/make_release.py` recorded."""

import tarfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from modeling.manifest import read_json
from tests.released.interface import key_paths
from tests.support import fixtures

MADE_IN = "/tmp/copydesk-release/project"


@dataclass(frozen=True)
class Release:
    folder: Path

    def read(self, name):
        return read_json(self.folder / f"{name}.json")

    def restore(self, project):
        """Unpacks the release's data and COPYDESK_HOME into a folder that it was not made in, and gives that home."""
        with tarfile.open(self.folder / "project.tar.xz") as archive:
            archive.extractall(project, filter="data")
        return project / ".copydesk"

    def enter(self, project, monkeypatch):
        """Restores the project, and makes the test's commands run in it."""
        monkeypatch.setenv("COPYDESK_HOME", str(self.restore(project)))
        monkeypatch.chdir(project)


RELEASES = [Release(folder) for folder in fixtures("release-*")]
every_release = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.folder.name)


def assert_has_released_keys(command, output):
    """Checks that a command's JSON has every key that it had in any release."""
    for release in RELEASES:
        assert key_paths(release.read("outputs")[command]["output"]) <= key_paths(output)
