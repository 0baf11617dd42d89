"""Manages model versions and their aliases in MLflow, without touching MLflow's global state."""

import json
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import mlflow
from filelock import FileLock
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from modeling.bundle import ENCODER, Bundle, Kind
from serve.errors import RegistryError, UnknownModelError
from serve.registry.layout import ARTIFACTS, DATABASE
from serve.registry.links import link_identical
from serve.registry.moving import follow_move
from serve.registry.packaging import save_pyfunc
from serve.registry.references import CHAMPION, Reference
from serve.registry.runs import Run, Runs, explained, unless_it_exists

_KIND_TAG = "copydesk.kind"
_FORMER_TAG = "copydesk.former_champions"
_FORMER_KEPT = 100
_BUNDLE = "artifacts/bundle"
_MISSING = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")  # MLflow reports a missing alias as the second.


@dataclass(frozen=True)
class Version:
    """One registered version of a model."""

    name: str
    version: int
    kind: Kind
    aliases: list[str]
    created: str
    run_id: str
    source: str

    @property
    def label(self) -> str:
        return f"{self.name}/{self.version}"


class Registry:
    """A connection to MLflow's model registry. Its `runs` are the training runs."""

    def __init__(self, home: Path, tracking_uri: str, registry_uri: str | None, experiment: str | None) -> None:
        self._home = home
        self._uri = tracking_uri
        home.mkdir(parents=True, exist_ok=True)

        # Two commands that both find no database would both try to create its tables.
        with FileLock(home / "mlflow.lock"), explained():
            self._client = mlflow.MlflowClient(self._uri, registry_uri or self._uri)
            if (registry_uri or self._uri).startswith("sqlite"):
                self._client.search_registered_models(max_results=1)
            if self._uri == f"sqlite:///{home / DATABASE}" and not registry_uri:
                follow_move(home / DATABASE, home / ARTIFACTS)

        # Without a server the default artifact folder is relative, and would follow the working folder.
        has_server = self._uri.startswith(("http", "databricks"))
        self.runs = Runs(self._client, None if has_server else (home / ARTIFACTS).as_uri(), experiment)

    def versions(self, name: str | None = None) -> list[Version]:
        """Lists copydesk's versions, by name and then oldest first."""
        with explained():
            found = []
            token: str | None = None
            while True:
                page = self._client.search_model_versions(f"name = '{name}'" if name else None, page_token=token)
                found += [version for version in page if _KIND_TAG in version.tags]
                token = page.token
                if not token:
                    break
            aliases = {each: self._client.get_registered_model(each).aliases for each in {v.name for v in found}}
        versions = (_version(version, aliases[version.name]) for version in found)
        return sorted(versions, key=lambda version: (version.name, version.version))

    def find(self, reference: Reference) -> Version:
        """Returns the version that a reference names, or raises UnknownModelError."""
        name = reference.name
        with explained():
            try:
                aliases = self._client.get_registered_model(name).aliases
                number = reference.version if reference.alias is None else aliases.get(reference.alias)
                if number is not None:
                    found = self._client.get_model_version(name, str(number))
                    if _KIND_TAG in found.tags:
                        return _version(found, aliases)
            except MlflowException as error:
                if error.error_code not in _MISSING:
                    raise

        wanted = f"{name}/{reference.version}" if reference.alias is None else f"{name}@{reference.alias}"
        raise UnknownModelError(
            f"There is no model {wanted}, and no bundle in a folder of that name. "
            "`copydesk models list` shows what is registered, and `copydesk train` adds to it."
        )

    def fetch(self, version: Version) -> Path:
        """Returns the folder of a version's bundle on this machine. A remote bundle is downloaded once."""
        source = f"{version.source}/{_BUNDLE}"
        with explained():
            if source.startswith(("file:", "/")):
                return Path(mlflow.artifacts.download_artifacts(source, tracking_uri=self._uri))

            cached = self._home / "bundles" / version.run_id / str(version.version)
            cached.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{cached}.lock"), tempfile.TemporaryDirectory(dir=cached.parent) as scratch:
                if not cached.exists():
                    fetched = mlflow.artifacts.download_artifacts(source, dst_path=scratch, tracking_uri=self._uri)
                    shutil.move(Bundle.open(Path(fetched)).folder, cached)
            return cached

    def register(self, name: str, run: Run, bundle: Bundle) -> Version:
        """Registers a run's bundle, and returns its version.

        A run gets one version, however often it is resumed. A name's first version becomes its champion.
        """
        with explained():
            if not any(version.run_id == run.id for version in self.versions(name)):
                # The upload comes first, so that no version ever points at half a bundle.
                with tempfile.TemporaryDirectory(dir=self._home) as scratch:
                    save_pyfunc(bundle, Path(scratch) / "model")
                    self._client.log_artifacts(run.id, f"{scratch}/model", "model")
                with unless_it_exists():
                    self._client.create_registered_model(name)
                source = f"{self._client.get_run(run.id).info.artifact_uri}/model"
                self._client.create_model_version(name, source, run.id, tags={_KIND_TAG: bundle.kind})
                self._share_encoder(run.id)  # Any earlier, and a resumed upload would write through the links.
            if CHAMPION not in self._client.get_registered_model(name).aliases:
                self._client.set_registered_model_alias(name, CHAMPION, str(self.versions(name)[0].version))
        return next(version for version in self.versions(name) if version.run_id == run.id)

    def _share_encoder(self, run_id: str) -> None:
        """Stores a run's encoder only once, if another version under this home has the same."""
        artifacts, encoder = self._home / ARTIFACTS, f"artifacts/model/{_BUNDLE}/{ENCODER}"
        link_identical(artifacts / run_id / encoder, list(artifacts.glob(f"*/{encoder}")))

    def promote(self, version: Version, champion: Version | None) -> None:
        """Moves the champion alias from `champion` to `version`, and remembers that for `rollback`."""
        with explained():
            holder = self._client.get_registered_model(version.name).aliases.get(CHAMPION)
            if (holder and int(holder)) != (champion and champion.version):
                raise RegistryError(f"The champion of {version.name} changed meanwhile. Promote again.")
            if champion and champion.version != version.version:
                self._set_former(version.name, [*self._former(version.name), champion.version])
            self._client.set_registered_model_alias(version.name, CHAMPION, str(version.version))

    def rollback(self, name: str) -> Version:
        """Undoes the last promotion that has not been undone, and returns the new champion."""
        self.find(Reference(name))  # This refuses an unknown name.
        with explained():
            if not (former := self.former_champions(name)):
                raise UnknownModelError(
                    f"{name} has no promotion to undo. To pick a version, run `copydesk models promote MODEL --force`."
                )

            previous = self.find(Reference(name, alias=None, version=former[-1]))
            Bundle.open(self.fetch(previous))  # This refuses a broken bundle before the alias moves.
            self._client.set_registered_model_alias(name, CHAMPION, str(former.pop()))
            self._set_former(name, former)
        return self.find(Reference(name))

    def former_champions(self, name: str) -> list[int]:
        """Lists the versions that rollbacks would go back through. The next one's is last."""
        existing = {version.version: version for version in self.versions(name)}
        with explained():
            former = [version for version in self._former(name) if version in existing]
        # The champion is last in this list only if a promotion or a rollback was cut off halfway.
        while former and CHAMPION in existing[former[-1]].aliases:
            former.pop()
        return former

    def delete(self, version: Version) -> None:
        """Deletes a version and its run's files, unless another version has them too. The run's scores stay."""
        if self.find(Reference(version.name, alias=None, version=version.version)).aliases:
            raise RegistryError(f"{version.label} was given an alias meanwhile. Prune again.")
        with explained():
            if len(self._client.search_model_versions(f"run_id = '{version.run_id}'")) == 1:
                # The files go first, so that a deletion that is cut off is simply done again.
                get_artifact_repository(
                    self._client.get_run(version.run_id).info.artifact_uri, self._uri
                ).delete_artifacts()
                shutil.rmtree(self._home / "bundles" / version.run_id, ignore_errors=True)
            self._client.delete_model_version(version.name, str(version.version))

    def _former(self, name: str) -> list[int]:
        """Returns the numbers of the versions that were champion before, oldest first."""
        return json.loads(self._client.get_registered_model(name).tags.get(_FORMER_TAG, "[]"))

    def _set_former(self, name: str, versions: list[int]) -> None:
        self._client.set_registered_model_tag(name, _FORMER_TAG, json.dumps(versions[-_FORMER_KEPT:]))


def _version(found: Any, aliases: Mapping[str, Any]) -> Version:
    number = int(found.version)
    return Version(
        name=found.name,
        version=number,
        kind=found.tags[_KIND_TAG],
        aliases=sorted(alias for alias, target in aliases.items() if int(target) == number),
        created=datetime.fromtimestamp(found.creation_timestamp / 1000, UTC).isoformat(timespec="seconds"),
        run_id=found.run_id,
        source=found.source,
    )
