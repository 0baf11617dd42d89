"""The registered model that `--init` starts from."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from modeling import bundle as files
from modeling.bundle import Bundle, Kind
from modeling.kobe.config import KobeConfig
from modeling.manifest import MANIFEST
from modeling.nrms.config import NrmsConfig
from workflows import environment
from workflows.errors import InputError
from workflows.stages.config import Override, RunConfig, flatten
from workflows.storage import Location

# These decide what the weights mean, so a fine-tuned model keeps its parent's.
_ARCHITECTURE = (
    *("embedding_size", "heads", "head_size", "query_size", "encoder"),
    *("mode", "width", "feed_forward", "title_layers", "knowledge_layers", "decoder_layers", "backbone", "copy"),
)


@dataclass(frozen=True)
class Parent:
    reference: str
    bundle: Bundle

    @classmethod
    def find(cls, model: str, kind: Kind) -> "Parent":
        resolved = environment.models().locate(model).require(kind)
        return cls(resolved.reference, Bundle.open(resolved.folder))

    def file(self, name: str) -> Path:
        return self.bundle.folder / name

    @property
    def digest(self) -> str:
        return Location.parse(self.file(MANIFEST)).digest()

    @property
    def preset(self) -> str:
        return self.bundle.json(files.CONFIG)["preset"]

    @property
    def settings(self) -> list[Override]:
        stored: dict[str, Any] = self.bundle.json(files.CONFIG)
        if self.bundle.kind == "nrms":
            stored["model"] = asdict(NrmsConfig(**stored["model"]))  # an older bundle lacks the newer settings
            stored["model"]["tune_encoder"] = None  # that depends on today's hardware
        else:
            stored["model"] = asdict(KobeConfig(**stored["model"]))
        sections = (section for section in ("model", "decode") if section in stored)
        return [
            Override(f"{section}.{name}", value, "--init")
            for section in sections
            for name, value in stored[section].items()
        ]

    def require_same_architecture(self, config: RunConfig) -> None:
        wanted = flatten(config)
        for setting in self.settings:
            if setting.key.removeprefix("model.") in _ARCHITECTURE and wanted[setting.key] != setting.value:
                raise InputError(
                    f"{setting.key} is {wanted[setting.key]}, but {self.reference} has {setting.value}. "
                    "Leave that setting out, or train without --init."
                )
