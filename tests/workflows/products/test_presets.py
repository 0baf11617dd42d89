"""Which preset is picked, when none is given."""

from itertools import chain

import pytest

from modeling.errors import PretrainedError
from modeling.kobe import defaults
from tests.support import write
from workflows.files.context import ReadContext
from workflows.products.presets import chat_model_for
from workflows.products.spec import KOBE
from workflows.stages.config import Override


@pytest.fixture
def hub(monkeypatch):
    """Gives the set of models that can be had."""
    available = {*chain(*defaults.CHAT_MODELS.values()), *defaults.BACKBONES.values()}

    def locate(name):
        if name not in available:
            raise PretrainedError(f"Cannot download {name}.")

    monkeypatch.setattr("modeling.hub.locate", locate)
    return available


def picked(folder, described, empty=0, **settings):
    rows = [f"cap {number},A cap." for number in range(described)] + [f"hat {number}," for number in range(empty)]
    path, context = str(write(folder / "shop.csv", "title,description", *rows)), ReadContext()
    overrides = [Override(key.replace("_", ".", 1), value, "test") for key, value in settings.items()]
    untrained = KOBE.untrained_preset(path, overrides, context)
    return untrained or KOBE.usable_preset(KOBE.open_data(path, context), overrides, has_gpus=False)


def test_the_number_of_descriptions_decides(hub, tmp_path):
    assert picked(tmp_path, 0, 5) == picked(tmp_path, 999, 50) == "instruct"
    assert picked(tmp_path, 1000) == "pretrained"


def test_settings_say_what_is_wanted(hub, tmp_path, capsys):
    assert picked(tmp_path, 1000, model_backbone="http://127.0.0.1:1/v1") == "instruct"
    assert picked(tmp_path, 1000, instruct_tone="warm") == "instruct"
    assert picked(tmp_path, 50, train_epochs=2) == "pretrained"
    assert picked(tmp_path, 1000, model_width=32) == "small"
    assert "model.width is set" in capsys.readouterr().err


def test_a_model_that_cannot_be_had_is_done_without(hub, tmp_path, capsys):
    assert chat_model_for(chinese=False, has_gpus=True) == defaults.CHAT_MODELS[False][0]
    hub.remove(defaults.CHAT_MODELS[False][0])
    assert chat_model_for(chinese=False, has_gpus=False) == defaults.CHAT_MODELS[False][1]
    hub -= set(chain(*defaults.CHAT_MODELS.values()))
    assert picked(tmp_path, 50) == "pretrained"
    hub.clear()
    assert (picked(tmp_path, 50), picked(tmp_path, 1000)) == ("tiny", "small")
    assert "from scratch instead" in capsys.readouterr().err
    with pytest.raises(PretrainedError, match="no description to train on"):
        picked(tmp_path, 0, 5)
