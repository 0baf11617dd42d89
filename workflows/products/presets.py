"""Picks the preset that writes best for a catalogue, among those whose models can be had."""

from collections.abc import Sequence
from itertools import pairwise

from modeling.errors import PretrainedError
from modeling.kobe import defaults
from modeling.kobe.instruct.config import is_url
from modeling.scripts import is_chinese
from workflows.products.config import PRESETS, SIZES
from workflows.products.readers.discovery import Products
from workflows.products.readers.rows import product_texts
from workflows.stages.config import Override
from workflows.terminal import warn

FEWEST_TO_TRAIN = 1000  # With fewer descriptions, nothing is trained. This is an estimate.

_ROWS_READ = 1000
_FROM_SCRATCH = (*SIZES, "model.vocabulary_size", "model.copy")


def best_preset(rows: int, has_gpus: bool) -> str:
    if rows < FEWEST_TO_TRAIN:
        return "instruct"
    return "pretrained" if rows < PRESETS["paper"].fewest_rows else _from_scratch(rows, has_gpus)


def _from_scratch(rows: int, has_gpus: bool) -> str:
    if has_gpus and rows >= PRESETS["paper"].fewest_rows:
        return "paper"
    return "small" if rows >= FEWEST_TO_TRAIN else "tiny"


def is_asked_to_train(overrides: Sequence[Override]) -> bool:
    """Tells whether a setting was given that only a trained model has."""
    given = {each.key: each.value for each in overrides}
    if is_url(given.get("model.backbone")) or any(key.startswith("instruct.") for key in given):
        return False
    return any(key.startswith(("train.", "model.backbone", *_FROM_SCRATCH)) for key in given.keys() - {"train.seed"})


def suits_instruct(data: Products, overrides: Sequence[Override]) -> bool:
    """Tells whether `instruct` is asked for by a setting, or there is too little to train on and it can be had."""
    if any(each.key.startswith("instruct.") or each.key == "model.backbone" for each in overrides):
        return True
    described = 0
    for chunk in data.rows.chunks:
        if (described := described + chunk.read()["description"].count()) >= FEWEST_TO_TRAIN:
            return False

    import torch

    try:
        chat_model_for(is_in_chinese(data), torch.cuda.is_available())
    except PretrainedError as error:
        if not described:
            raise PretrainedError(
                f"There is no description to train on, so the preset must be instruct. {error}"
            ) from None
        warn(f"{error} Training a model instead, which needs far more descriptions.")
        return False
    return True


def trained_preset(data: Products, overrides: Sequence[Override], has_gpus: bool) -> str:
    """Picks `pretrained`, unless the corpus is large, the architecture is set, or the backbone cannot be had."""
    from modeling import hub

    given = {each.key: each.value for each in overrides}
    rows = data.rows.lines
    if given.get("model.backbone"):
        return "pretrained"
    if rows < PRESETS["paper"].fewest_rows and "model.backbone" not in given:
        if setting := next((key for key in given if key in _FROM_SCRATCH), None):
            warn(f"{setting} is set, so the model is trained from scratch, which needs far more descriptions.")
            return _from_scratch(rows, has_gpus)
        try:
            hub.locate(defaults.BACKBONES[is_in_chinese(data)])
            return "pretrained"
        except PretrainedError as error:
            warn(f"{error} Training from scratch instead, which needs far more descriptions.")
    return _from_scratch(rows, has_gpus)


def chat_model_for(chinese: bool, has_gpus: bool) -> str:
    """Names the best default chat model that can be had, and downloads it."""
    from modeling import hub

    names = [*([defaults.CHAT_MODEL_FOR_GPUS] if has_gpus else []), *defaults.CHAT_MODELS[chinese]]
    for name, smaller in pairwise(names):
        try:
            hub.locate(name)
            return name
        except PretrainedError as error:
            warn(f"{error} Using the smaller {smaller} instead.")
    hub.locate(names[-1])
    return names[-1]


def is_in_chinese(data: Products) -> bool:
    """Tells the language by the first rows' descriptions, or by their products where they have none."""
    first = [chunk.read().head(_ROWS_READ) for chunk in data.rows.chunks[:1]]
    pairs = (pair for rows in first for pair in zip(rows["description"], product_texts(rows), strict=True))
    return is_chinese(description or product.subject for description, product in pairs)
