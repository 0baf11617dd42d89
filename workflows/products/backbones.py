"""Decides what a pretrained backbone needs before it is trained: its language and its learning rate."""

import json
from collections.abc import Sequence

from modeling import bundle as files
from modeling.scripts import is_chinese
from workflows.stages.prepared import Prepared
from workflows.terminal import note

_TEXTS_READ = 200
_BART_LEARNING_RATE = 5e-5  # The presets' rates, which suit T5, would undo BART's pretraining.


def language_of(descriptions: Sequence[str]) -> str:
    """Returns the ISO 639-1 code of the language that most of the descriptions' text is in."""
    import py3langid

    some = descriptions[:: 1 + len(descriptions) // _TEXTS_READ]
    return "zh" if is_chinese(some) else py3langid.classify(" ".join(some))[0]


def learning_rate_for(prepared: Prepared, own_settings: frozenset[str]) -> dict[str, float]:
    """Returns the learning rate of a backbone of the BART family as a setting, unless the user chose one."""
    family = json.loads((prepared.folder.model_files / files.BACKBONE).read())["model_type"]
    if family not in ("bart", "mbart") or "train.learning_rate" in own_settings:
        return {}
    note(f"The learning rate is {_BART_LEARNING_RATE:g}, which suits BART. Set train.learning_rate to change it.")
    return {"train.learning_rate": _BART_LEARNING_RATE}
