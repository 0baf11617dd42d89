"""Reads how a sentence-transformers model turns its tokens' states into one vector, and refuses what is not known."""

import re
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save_file

from modeling.errors import PretrainedError
from modeling.manifest import read_json

DENSE_WEIGHTS = "dense.safetensors"

_POOLINGS = {"cls_token": "cls", "mean_tokens": "mean", "max_tokens": "max"}
_ACTIVATIONS = ("Identity", "Tanh")
_E5 = re.compile(r"(?i)(?<![a-z0-9])e5-(small|base|large)(?!.*instruct)")  # Its files do not state its prefix.


def copy_recipe(name: str, source: Path, folder: Path, size: int) -> dict[str, Any]:
    """Copies any Dense layers into `folder`, and returns the pooling, the layers, the prefix and the vectors' size."""
    recipe: dict[str, Any] = {"size": size, "pooling": "mean", "dense": [], "prefix": _prefix(name, source)}
    weights: dict[str, Any] = {}
    for module in _read(source / "modules.json") or [{"type": "Pooling", "path": "1_Pooling"}]:
        kind = module["type"].rpartition(".")[2]
        settings = _read(source / module["path"] / "config.json")
        if kind == "Pooling":
            recipe["pooling"] = _pooling(name, settings, recipe["prefix"])
        elif kind == "Dense":
            activation = settings.get("activation_function", "Tanh").rpartition(".")[2]
            file = source / module["path"] / "model.safetensors"
            if activation not in _ACTIVATIONS:
                raise _refusal(name, f"a Dense module with {activation}")
            if not file.exists():
                raise _refusal(name, "a Dense module without safetensors weights")
            layer = {key.rpartition(".")[2]: value.float() for key, value in load_file(file).items()}
            weights |= {f"{len(recipe['dense'])}.{key}": value for key, value in layer.items()}
            recipe["dense"].append(activation)
            recipe["size"] = len(layer["weight"])
        elif kind not in ("Transformer", "Normalize") or (kind == "Normalize" and _is_followed(source, module)):
            raise _refusal(name, f"a {kind} module")
    if weights:
        save_file(weights, folder / DENSE_WEIGHTS)
    return recipe


def _read(file: Path) -> Any:
    return read_json(file) if file.exists() else {}


def _is_followed(source: Path, module: dict[str, Any]) -> bool:
    return module != _read(source / "modules.json")[-1]


def _pooling(name: str, settings: dict[str, Any], prefix: str) -> str:
    stated = settings.get("pooling_mode")
    flags = [key.removeprefix("pooling_mode_") for key, on in settings.items() if "_mode_" in key and on is True]
    modes = [stated] if isinstance(stated, str) else stated or [_POOLINGS.get(flag, flag) for flag in flags] or ["mean"]
    if len(modes) > 1 or modes[0] not in _POOLINGS.values():
        raise _refusal(name, f"{' and '.join(modes)} pooling")
    if prefix and settings.get("include_prompt") is False:
        raise _refusal(name, "a pooling that leaves out its prompt")
    return modes[0]


def _prefix(name: str, source: Path) -> str:
    """Returns the text that goes before each title. Titles are compared with titles, so all get the same."""
    settings = _read(source / "config_sentence_transformers.json")
    prompts = settings.get("prompts") or {}
    for key in (settings.get("default_prompt_name"), "document", "passage"):
        if prompts.get(key):
            return prompts[key]
    return "query: " if _E5.search(name) else ""


def _refusal(name: str, part: str) -> PretrainedError:
    return PretrainedError(f"The encoder {name} has {part}, which copydesk cannot apply. Give another model.encoder.")
