"""Finds the model that `--init` starts from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from modeling import bundle as files
from modeling.bundle import Bundle, Kind
from modeling.manifest import MANIFEST
from workflows import environment
from workflows.stages.config import BUNDLED_SECTIONS
from workflows.storage import Location


@dataclass(frozen=True)
class Parent:
    """The model that a run fine-tunes, with its bundle on this machine."""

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
    def settings(self) -> dict[str, dict[str, Any]]:
        """Gives the sections of its config that a bundle keeps."""
        stored = self.bundle.json(files.CONFIG)
        return {section: stored[section] for section in BUNDLED_SECTIONS if section in stored}
