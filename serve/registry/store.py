"""Resolves what a user gives as MODEL to a bundle on this machine."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from modeling.bundle import Bundle, Kind
from serve.errors import UnknownModelError
from serve.registry.layout import DATABASE
from serve.registry.located import Located, LocatedModels
from serve.registry.references import REFERENCE, Reference
from serve.schemas import ModelId

if TYPE_CHECKING:
    from serve.registry.client import Registry

MLFLOW_DEFAULTS = {
    # Nothing phones home.
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    # A dead server is reported in seconds, not minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "3",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    # Copydesk reports progress itself.
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}

_SQLITE = "sqlite:///"


@dataclass(frozen=True)
class ResolvedModel:
    """A model whose bundle is in a folder on this machine."""

    folder: Path
    identity: ModelId
    kind: Kind

    @property
    def reference(self) -> str:
        """Names exactly this model, from any working folder."""
        return str(self.folder) if self.identity.version is None else self.identity.label

    def require(self, kind: Kind) -> "ResolvedModel":
        """Returns this model, or raises UnknownModelError if it is of another kind."""
        if self.kind != kind:
            raise UnknownModelError(
                f"{self.identity.name} is a {self.kind} model, and this needs a {kind} one. "
                "`copydesk models list` shows each model's kind."
            )
        return self


@dataclass(frozen=True)
class ModelStore:
    """The place where models are kept. It holds no connection, so it can travel to Ray's workers."""

    home: Path
    tracking_uri: str | None = None
    registry_uri: str | None = None  # None means that the tracking server is the registry too.
    experiment: str | None = None

    def registry(self) -> "Registry":
        for name, value in MLFLOW_DEFAULTS.items():
            os.environ.setdefault(name, value)

        # MLflow takes seconds to import, and a bundle in a folder does not need it.
        from serve.registry.client import Registry

        uri = f"{_SQLITE}{self.database}" if self.database else str(self.tracking_uri)
        return Registry(self.home, uri, self.registry_uri, self.experiment)

    @property
    def database(self) -> Path | None:
        """Returns MLflow's SQLite file, or None if MLflow uses a server."""
        uri = self.tracking_uri or f"{_SQLITE}{self.home / DATABASE}"
        return Path(uri.removeprefix(_SQLITE)) if uri.startswith(_SQLITE) else None

    @classmethod
    def from_environment(cls) -> "ModelStore":
        """Reads the store's place from the environment.

        Its paths are made absolute, since Ray's workers have another working folder.
        """
        return cls(
            home=Path(os.environ.get("COPYDESK_HOME") or ".copydesk").expanduser().resolve(),
            tracking_uri=_absolute(os.environ.get("MLFLOW_TRACKING_URI")),
            registry_uri=_absolute(os.environ.get("MLFLOW_REGISTRY_URI")),
            experiment=os.environ.get("MLFLOW_EXPERIMENT_NAME"),
        )

    def locate(self, model: str) -> ResolvedModel:
        """Finds a bundle's folder or a registered model, and downloads the bundle if it is remote."""
        if _is_folder(model):
            folder = Path(model).resolve()
            return ResolvedModel(folder, ModelId(name=folder.name, version=None), Bundle.open(folder).kind)

        reference = Reference.parse(model)
        located = self.located()
        if not (found := located.get(model)):
            registry = self.registry()
            version = registry.find(reference)
            found = Located(str(registry.fetch(version)), version.name, version.version, version.kind)
            located.remember(model, found)
        return ResolvedModel(Path(found.folder), ModelId(name=found.name, version=found.version), found.kind)

    def located(self) -> LocatedModels:
        """Returns what `locate` knows without asking MLflow, which is nothing where the registry is a server."""
        return LocatedModels(self.home, None if self.registry_uri else self.database)


def _absolute(uri: str | None) -> str | None:
    return f"{_SQLITE}{Path(uri.removeprefix(_SQLITE)).resolve()}" if uri and uri.startswith(_SQLITE) else uri or None


def _is_folder(model: str) -> bool:
    """Tells whether MODEL names a folder.

    A folder that happens to be called `nrms` does not hide the registered model, unless it is a bundle.
    """
    path = Path(model)
    if REFERENCE.fullmatch(model):
        return (path / "manifest.json").is_file()
    return bool(model) and path.is_dir()
