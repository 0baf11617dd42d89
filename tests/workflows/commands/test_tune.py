"""A trial's config is finalised as `train`'s is."""

from dataclasses import replace
from functools import partial

import pytest

from tests.backbones import write_backbone
from workflows.commands.request import TrainRequest
from workflows.files.context import ReadContext
from workflows.stages.config import Override, read_overrides, take_outer_settings
from workflows.stages.inputs import Resources
from workflows.storage import Location
from workflows.training.job import Job
from workflows.training.tuner import TrialJobs


@pytest.fixture(scope="module")
def storage(tmp_path_factory):
    return Location.parse(tmp_path_factory.mktemp("storage"))


@pytest.fixture(scope="module")
def pretrained(tmp_path_factory, made_up):
    backbone = write_backbone(tmp_path_factory.mktemp("backbone"), "flan-t5")
    overrides = [Override("model.backbone", str(backbone), "test")]
    return TrainRequest("kobe", "kobe", str(made_up / "later_shop"), preset="pretrained", overrides=overrides)


def configs(request, storage, trial_settings, has_gpus=False):
    """Returns the config that `train` would use, and that of a trial."""
    config, prepared = request.prepare("pretrained", request.open(ReadContext()), Resources(storage, has_gpus=has_gpus))
    jobs = TrialJobs(Job(request.spec, config, prepared, storage), partial(request.draft, "pretrained", None))
    return config, jobs.job("trial", trial_settings).config


def test_a_trial_gets_the_step_cap_that_was_announced_and_all_else_that_was_decided(pretrained, storage, capsys):
    config, trial = configs(pretrained, storage, {"train.learning_rate": 0.5})

    assert "stops after 350 steps" in capsys.readouterr().err
    assert trial.train.max_steps == 350
    assert trial == replace(config, train=replace(config.train, learning_rate=0.5))


def test_a_gpu_or_a_search_over_epochs_lifts_the_cap(pretrained, storage):
    assert configs(pretrained, storage, {}, has_gpus=True)[1].train.max_steps is None
    searching = replace(pretrained, searched=["train.epochs"])
    assert configs(searching, storage, {"train.epochs": 9})[1].train.max_steps is None


def test_a_config_from_init_keeps_the_cap_until_its_epochs_are_uncommented(pretrained, storage, cli, tmp_path):
    file = tmp_path / "kobe.yaml"
    assert cli("init", "kobe", pretrained.data, "--preset", "pretrained", "--output", file).code == 0

    def max_steps():
        overrides, _, _ = take_outer_settings(read_overrides(str(file), [], {}), None, pretrained.read)
        return configs(replace(pretrained, overrides=pretrained.overrides + overrides), storage, {})[0].train.max_steps

    assert max_steps() == 350
    file.write_text(file.read_text().replace("# epochs:", "epochs:"))
    assert max_steps() is None
