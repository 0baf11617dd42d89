"""An encoder's own pooling, Dense layers and prefix are applied, or the encoder is refused by name."""

import shutil

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import save_file

from modeling.errors import PretrainedError
from modeling.manifest import write_json
from modeling.nrms.pretrained import PretrainedEncoder, copy_encoder
from tests.support import CPU

TEXTS = ["Lunar rover maps a giant crater", "Striker"]
POOLINGS = {
    "cls_token": lambda states: states[0],
    "mean_tokens": lambda states: states.mean(0),
    "max_tokens": lambda states: states.amax(0),
}


def model_with(encoder, folder, pooling, *modules):
    shutil.copytree(encoder, folder)
    listed = [{"type": f"sentence_transformers.models.{each}", "path": each} for each in ("Pooling", *modules)]
    write_json(folder / "modules.json", listed)
    for module in listed:
        (folder / module["path"]).mkdir()
    write_json(folder / "Pooling/config.json", {f"pooling_mode_{pooling}": True})
    return folder


@pytest.mark.parametrize("pooling", POOLINGS)
def test_the_vectors_follow_the_models_own_recipe(encoder, tmp_path, pooling):
    source = model_with(encoder, tmp_path / "source", pooling, "Dense", "Normalize")
    torch.manual_seed(0)
    dense = torch.nn.Linear(48, 5)
    save_file({f"linear.{name}": each for name, each in dense.state_dict().items()}, source / "Dense/model.safetensors")
    write_json(source / "Dense/config.json", {"activation_function": "torch.nn.modules.activation.Tanh"})
    write_json(source / "config_sentence_transformers.json", {"prompts": {"query": "ask ", "document": "bank "}})
    copy_encoder(str(source), tmp_path / "copy")

    model, tokenizer = (kind.from_pretrained(source) for kind in (transformers.AutoModel, transformers.AutoTokenizer))
    with torch.no_grad():
        states = (model(tokenizer(f"bank {text}", return_tensors="pt")["input_ids"])[0][0] for text in TEXTS)
        expected = torch.nn.functional.normalize(dense(torch.stack(list(map(POOLINGS[pooling], states)))).tanh())
    np.testing.assert_allclose(PretrainedEncoder(tmp_path / "copy", 30, CPU).encode(TEXTS), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("pooling", "module", "named"), [("lasttoken", "Normalize", "lasttoken"), ("cls_token", "LSTM", "LSTM")]
)
def test_an_unknown_part_is_refused_by_name(encoder, tmp_path, pooling, module, named):
    source = model_with(encoder, tmp_path / "source", pooling, module)
    with pytest.raises(PretrainedError, match=f"has (a )?{named}"):
        copy_encoder(str(source), tmp_path / "copy")
