"""A model is found again without MLflow, until the registry changes."""

import os
import shutil
import time

import pytest

from modeling.bundle import Bundle
from serve.registry.store import ModelStore


@pytest.fixture
def models(home, empty_registry, nrms_bundle):
    models = ModelStore(home)
    registry = models.registry()
    for _ in range(2):
        with registry.runs.start("nrms", {}) as run:
            registry.register("nrms", run, Bundle.open(nrms_bundle))
    return models


def settle(models):
    os.utime(models.database, (time.time() - 60,) * 2)


def test_a_model_is_remembered_only_while_the_database_stays_as_it_is(models, tmp_path, monkeypatch):
    first = models.locate("nrms")
    settle(models)
    assert models.locate("nrms") == first
    with monkeypatch.context() as without_mlflow:
        without_mlflow.delattr(ModelStore, "registry")
        assert models.locate("nrms") == models.locate("nrms/1") == first

    copied = ModelStore(shutil.copytree(models.home, tmp_path / "copied"))
    assert copied.locate("nrms").folder.is_relative_to(copied.home)

    registry = models.registry()
    registry.promote(*reversed(registry.versions("nrms")))
    os.utime(models.database, (time.time() + 60,) * 2)  # However slow this test is, the change stays recent.
    assert models.locate("nrms").identity.version == 2
    assert models.located().get("nrms") is None  # Another change could still get the same time.
    settle(models)
    assert models.locate("nrms").identity.version == 2

    (models.home / "located.json").write_text("[")
    assert models.locate("nrms").identity.version == 2
