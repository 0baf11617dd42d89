"""`copydesk init`: writes a commented config for the data that was just checked."""

import json
import math
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from modeling.bundle import Kind
from workflows.commands.check import Checked
from workflows.commands.specs import SPECS
from workflows.files.context import ReadContext
from workflows.files.options import ROLES
from workflows.stages.config import flatten

_EXPLAINED = {
    "train.epochs": "At most. The epoch with the best validation score is kept.",
    "train.patience": "Epochs without a better score before stopping.",
    "train.batch_size": "Over all workers.",
    "train.learning_rate": "Lower it if the loss stops being finite.",
    "model.history_clicks": "The newest ones are read.",
    "model.encoder": "A Hugging Face model's name or folder. auto goes by the titles' language.",
    "model.abstract": "Read the abstract after the title. Encoding takes several times as long.",
    "model.dropout": "Raise it if validation gets worse while the loss falls.",
    "instruct.tone": "Such as playful. A request may name another.",
    "instruct.examples": "How many of the shop's own texts the model is shown.",
    "instruct.attempts": "Drafts that may fail the verifier before the facts are stated plainly.",
    "decode.search": "greedy, beam or nucleus.",
    "data.valid_share": "Held out when there is no --valid.",
    "data.word_vectors": "A GloVe or word2vec text file, for the presets without an encoder.",
}
# These are written as comments. Setting the epochs would lift a pretrained KOBE's limit on steps without a GPU.
_ONLY_SHOWN = ("train.epochs",)
_LONGEST = 512


def starter_config(kind: Kind, checked: Checked, context: ReadContext) -> str:
    return "".join(f"{line}\n" for line in _lines(kind, checked, context))


def _lines(kind: Kind, checked: Checked, context: ReadContext) -> Iterator[str]:
    yield f"# Settings for `copydesk train {kind} --data PATH --config FILE`. What `copydesk check` found:"
    yield from (f"#   {_printable(str(finding))}" for finding in checked.findings)
    yield f"\npreset: {checked.preset}  # One of {', '.join(SPECS[kind].presets)}. It sets all that is not set below."

    yield "\nread:  # How the files are read. `evaluate` and `predict` take the same as flags."
    columns = {role: name for role, name in context.columns.items() if role in ROLES} | context.options.columns
    yield f"  columns: {_yaml(columns)}"
    for name in ("articles", "clicked", "shown", "encoding", "date_order", "timezone", "sheet", "skip_bad_rows"):
        yield f"  {name}: {_yaml(asdict(context.options)[name])}"

    settings = _settings(kind, checked)
    for section in dict.fromkeys(key.partition(".")[0] for key in settings):
        yield f"\n{section}:"
        for key, (value, comment) in settings.items():
            if key.startswith(f"{section}."):
                mark = "# " if key in _ONLY_SHOWN else ""
                yield f"  {mark}{key.partition('.')[2]}: {_yaml(value)}  # {comment}"


def _settings(kind: Kind, checked: Checked) -> dict[str, tuple[Any, str]]:
    """Returns the value and the comment of each setting to write. Token limits are raised to suit the data."""
    values = flatten(SPECS[kind].resolve(str(checked.preset)))
    trains = SPECS[kind].presets[str(checked.preset)].trains
    keys = [key for key in _EXPLAINED if key in values and key.startswith("instruct.") != trains]
    settings = {key: (values[key], _EXPLAINED[key]) for key in keys}
    if not trains:
        return settings
    for name, lengths in checked.lengths.items():
        key = f"model.{name}_tokens"
        most = math.ceil(lengths.quantile(0.99) or 0)
        settings[key] = (min(max(values[key], most), _LONGEST), f"99% of the {name}s have at most {most} tokens.")
    if "model.description_tokens" in settings:
        settings["decode.max_tokens"] = (settings["model.description_tokens"][0], "The longest text to write.")
    return settings


def _yaml(value: Any) -> str:
    """Formats a value as JSON, which is YAML too and keeps a column called `no` or `a: b` a string."""
    text = json.dumps(value, ensure_ascii=False)
    return text if text.isprintable() else json.dumps(value)


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
