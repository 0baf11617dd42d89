"""A trained model as a folder of plain files. Nothing in it is a pickle."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from modeling.manifest import read_json, seal, verify

FORMAT = 3

Kind = Literal["nrms", "kobe"]

WEIGHTS = "weights.safetensors"
CONFIG = "config.json"
TOKENIZER = "tokenizer.json"
CATALOGUE = "catalogue.json"  # NRMS stores the articles here, with their clicks in training.
ACTIVITY = "activity.safetensors"  # NRMS stores the last days' showings and clicks, if a signal needs them.
ENCODER = "encoder"  # NRMS stores a pretrained encoder in this folder, in place of the tokenizer.
VECTORS = "vectors.safetensors"  # NRMS stores the pretrained encoder's vectors of the catalogue.
FEED = "feed.json"  # NRMS stores its feed's half-life and the second stage's weights, if it has one.
EVENTS = "events.safetensors"  # NRMS stores the newest clicks, showings and pairs for its feed.
TITLES = "titles.safetensors"  # KOBE stores a hash of each title that it was trained on.
LABELS = "labels.json"  # KOBE stores the aspects and user categories, most frequent first.
BACKBONE = "backbone.json"  # KOBE stores a pretrained model's settings.
GUARD = "guard.json"  # KOBE stores brands and stems from the training data, and the user's word list.
CLASSIFIERS = "classifiers.safetensors"  # KOBE stores classifiers from a title, and from a description, to each label.
EXAMPLES = "examples.json"  # KOBE stores described training products for the nearest-title baseline.
VOICE = "voice.json"  # KOBE's preset instruct stores the shop's texts that its model is shown, and has no weights.
QUALITY = "quality.json"  # KOBE stores the share of its validation texts that were ok, and some of those products.
KNOWLEDGE = "knowledge.json"  # KOBE records which knowledge it was trained with, and where that is.
KNOWLEDGE_STORE = "knowledge.sqlite"  # KOBE stores the knowledge itself, unless a server holds it.


@dataclass(frozen=True)
class Bundle:
    """The folder of a trained model, and which of the two models it holds."""

    folder: Path
    kind: Kind
    format: int = FORMAT

    @classmethod
    def seal(cls, folder: Path, kind: Kind) -> "Bundle":
        """Writes the manifest that makes a folder of model files a bundle."""
        seal(folder, "bundle", FORMAT, model=kind)
        return cls(folder, kind)

    @classmethod
    def open(cls, folder: Path) -> "Bundle":
        """Opens a bundle after verifying its format version and checksums."""
        manifest = verify(folder, "bundle", FORMAT)
        return cls(folder, manifest["model"], int(manifest["format"]))

    def has(self, name: str) -> bool:
        return (self.folder / name).exists()

    def json(self, name: str) -> Any:
        return read_json(self.folder / name)

    def training_sources(self) -> list[str]:
        """Returns a sample of the products that a KOBE was trained on, as it read them. Format 1 has none."""
        return self.json(EXAMPLES)["sources"] if self.has(EXAMPLES) else []
