import pickle

import pytest

from tests.support import write
from workflows.commands.specs import SPECS
from workflows.errors import EXPECTED, InputError
from workflows.news.spec import NRMS
from workflows.products.spec import KOBE
from workflows.stages.config import read_overrides


def test_later_sources_win(tmp_path):
    file = write(tmp_path / "run.yaml", "train: {epochs: 2, seed: 2, learning_rate: 1e-2}", "decode:")
    flags = {"--epochs": ("train.epochs", 4), "--seed": ("train.seed", None)}
    config = KOBE.resolve(
        "tiny", read_overrides(str(file), ["train.epochs=3", "train.seed=3", "decode.min_tokens=null"], flags)
    )
    assert (config.model.width, config.train.learning_rate, config.train.seed, config.train.epochs) == (64, 0.01, 3, 4)
    assert config.decode.min_tokens is None


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("train.epoch=3", "there is no setting train.epoch. Did you mean train.epochs?"),
        ("dropout=0", "Did you mean model.dropout?"),
        ("train.epochs", "has no value"),
        ("train.epochs=many", "train.epochs is 'many'"),
        ("train.epochs=0", "train.epochs is 0; it must be at least 1"),
        ("train.learning_rate=nan", "train.learning_rate is nan"),
        ("model.mode=all", "'baseline', 'attributes', 'knowledge' or 'full'"),
        ("model.heads=7", "model.width is 64; it must be even and a multiple of heads"),
    ],
)
def test_a_bad_setting_is_named(assignment, message):
    with pytest.raises(InputError) as refusal:
        KOBE.resolve("tiny", read_overrides(None, [assignment], {}))
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["train:", "  epochs: [1"], r"run.yaml, line 3"),
        (["- 1"], "must hold sections"),
        (["epochs: 3"], "train.epochs"),
    ],
)
def test_a_bad_config_file_is_named(tmp_path, lines, message):
    with pytest.raises(InputError, match=message):
        NRMS.resolve("tiny", read_overrides(str(write(tmp_path / "run.yaml", *lines)), [], {}))


def test_the_paper_presets_are_the_papers():
    nrms, kobe = NRMS.resolve("paper"), KOBE.resolve("paper")
    model = nrms.model
    assert (model.embedding_size, model.heads, model.head_size, model.query_size) == (300, 16, 16, 200)
    assert (model.negatives, model.dropout, model.title_tokens, model.history_clicks) == (4, 0.2, 30, 50)
    model = kobe.model
    assert (model.title_layers, model.knowledge_layers, model.decoder_layers) == (6, 6, 6)
    assert (model.width, model.heads, model.feed_forward, model.dropout, model.label_smoothing) == (
        512,
        8,
        2048,
        0.1,
        0.1,
    )
    assert (kobe.decode.search, kobe.decode.beams, kobe.decode.max_tokens) == ("beam", 10, 150)
    assert nrms.train.batch_size == kobe.train.batch_size == 64


@pytest.mark.parametrize(
    ("kind", "rows", "gpus", "preset"),
    [
        ("nrms", 50, True, "pretrained"),
        ("nrms", 5000, False, "pretrained"),
        ("kobe", 10**6, False, "small"),
        ("kobe", 10**6, True, "paper"),
    ],
)
def test_the_preset_suits_data_and_hardware(kind, rows, gpus, preset):
    assert SPECS[kind].default_preset(rows, gpus) == preset
    assert preset in SPECS[kind].presets


@pytest.mark.parametrize("kind", EXPECTED)
def test_errors_survive_the_trip_between_workers(kind):
    error = pickle.loads(pickle.dumps(kind("where, and what next")))
    assert (type(error), str(error)) == (kind, "where, and what next")
