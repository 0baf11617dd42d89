"""Runs, versions and aliases in MLflow. Nothing here touches MLflow's global state."""

import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import mlflow
from filelock import FileLock
from mlflow.entities import Metric, Param
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from modeling.bundle import Bundle, Kind
from serve.errors import RegistryError, UnknownModelError
from serve.models import CHAMPION, Reference

EXPERIMENT = "copydesk"

_KIND_TAG = "copydesk.kind"
_BUNDLE = "artifacts/bundle"
_MISSING = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")  # the second is how MLflow reports no alias
# A logged model carries copydesk's own code, so it needs only these.
_PREDICTOR_NEEDS = (
    "mlflow",
    "numpy",
    "pandas",
    "pydantic",
    "rjieba",
    "safetensors",
    "tokenizers",
    "torch",
    "elasticsearch",
    "opensearch-py",
)


@dataclass(frozen=True)
class Version:
    name: str
    version: int
    kind: Kind
    aliases: list[str]
    created: str
    run_id: str
    source: str


class Registry:
    def __init__(self, home: Path, tracking_uri: str | None) -> None:
        self._home = home
        self._uri = tracking_uri or f"sqlite:///{home / 'mlflow.db'}"
        home.mkdir(parents=True, exist_ok=True)
        # Two commands that both find no database would both try to create its tables.
        with FileLock(home / "mlflow.lock"), _explained():
            self._client = mlflow.MlflowClient(self._uri, self._uri)
            if self._uri.startswith("sqlite"):
                self._client.search_registered_models(max_results=1)

    def versions(self, name: str | None = None) -> list[Version]:
        """Copydesk's versions, by name and then oldest first."""
        with _explained():
            found, token = [], None
            while True:
                page = self._client.search_model_versions(f"name = '{name}'" if name else None, page_token=token)
                found += [version for version in page if _KIND_TAG in version.tags]
                if not (token := page.token):
                    break
            aliases = {each: self._client.get_registered_model(each).aliases for each in {v.name for v in found}}
        versions = (_version(version, aliases[version.name]) for version in found)
        return sorted(versions, key=lambda version: (version.name, version.version))

    def find(self, reference: Reference) -> Version:
        name = reference.name
        with _explained():
            try:
                aliases = self._client.get_registered_model(name).aliases
                number = reference.version if reference.alias is None else aliases.get(reference.alias)
                if (
                    number is not None
                    and _KIND_TAG in (found := self._client.get_model_version(name, str(number))).tags
                ):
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
        """The version's bundle on this machine. A remote one is downloaded once."""
        source = f"{version.source}/{_BUNDLE}"
        with _explained():
            if source.startswith(("file:", "/")):
                return Path(mlflow.artifacts.download_artifacts(source, tracking_uri=self._uri))
            cached = self._home / "bundles" / version.run_id / str(version.version)
            cached.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{cached}.lock"), tempfile.TemporaryDirectory(dir=cached.parent) as scratch:
                if not cached.exists():
                    fetched = mlflow.artifacts.download_artifacts(source, dst_path=scratch, tracking_uri=self._uri)
                    shutil.move(Bundle.open(Path(fetched)).folder, cached)
            return cached

    def details(self, version: Version) -> dict[str, Any]:
        with _explained():
            data = self._client.get_run(version.run_id).data
        metrics = {
            name.removeprefix("final/"): value for name, value in data.metrics.items() if name.startswith("final/")
        }
        return {"metrics": dict(sorted(metrics.items())), "params": dict(sorted(data.params.items()))}

    def start_run(self, name: str, params: Mapping[str, Any], tags: Mapping[str, str]) -> "Run":
        with _explained():
            run_id = self._client.create_run(self._experiment(), run_name=name, tags=dict(tags)).info.run_id
            self._client.log_batch(run_id, params=[Param(key, str(value)) for key, value in params.items()])
        return Run(self._client, run_id)

    def register(self, name: str, run: "Run", bundle: Bundle) -> Version:
        """Upload the bundle, and only then make it a version. A name's first version becomes its champion."""
        with _explained():
            with tempfile.TemporaryDirectory(dir=bundle.folder.parent) as scratch:
                _save_pyfunc(bundle, Path(scratch) / "model")
                self._client.log_artifacts(run.id, f"{scratch}/model", "model")
            with _unless_it_exists():
                self._client.create_registered_model(name)
            source = f"{self._client.get_run(run.id).info.artifact_uri}/model"
            number = self._client.create_model_version(name, source, run.id, tags={_KIND_TAG: bundle.kind}).version
            if CHAMPION not in self._client.get_registered_model(name).aliases:
                self._client.set_registered_model_alias(name, CHAMPION, str(number))
        return self.find(Reference(name, None, int(number)))

    def _experiment(self) -> str:
        # Without a server the default artifact folder is relative, and would follow the working folder.
        artifacts = None if self._uri.startswith(("http", "databricks")) else (self._home / "artifacts").as_uri()
        if (experiment := self._client.get_experiment_by_name(EXPERIMENT)) is None:
            with _unless_it_exists():
                return self._client.create_experiment(EXPERIMENT, artifacts)
            return self._experiment()
        return experiment.experiment_id


class Run:
    """Leaving its `with` block marks the run finished, failed or killed."""

    def __init__(self, client: mlflow.MlflowClient, run_id: str) -> None:
        self._client, self.id = client, run_id

    def __enter__(self) -> "Run":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        status = "FINISHED" if kind is None else "FAILED" if issubclass(kind, Exception) else "KILLED"
        with _explained():
            self._client.set_terminated(self.id, status)

    def log_metrics(self, prefix: str, metrics: Mapping[str, float], step: int = 0) -> None:
        now = int(time.time() * 1000)
        with _explained():
            self._client.log_batch(
                self.id, [Metric(f"{prefix}/{name}", value, now, step) for name, value in metrics.items()]
            )

    def log_json(self, name: str, value: dict[str, Any]) -> None:
        with _explained():
            self._client.log_dict(self.id, value, name)


def _save_pyfunc(bundle: Bundle, folder: Path) -> None:
    root = Path(__file__).parent.parent
    mlflow.pyfunc.save_model(
        str(folder),
        python_model=str(root / "serve" / "pyfunc.py"),
        artifacts={"bundle": str(bundle.folder)},
        code_paths=[str(root / package) for package in ("serve", "modeling", "knowledge")],
        # A local build tag, as in 2.13.0+cpu, names nothing that pip can fetch.
        pip_requirements=[f"{name}=={metadata.version(name).partition('+')[0]}" for name in _PREDICTOR_NEEDS],
    )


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


@contextmanager
def _unless_it_exists() -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (MlflowException, SQLAlchemyError, OSError) as error:
        raise RegistryError(
            f"MLflow failed: {str(error).splitlines()[0][:300]}\n"
            "Check MLFLOW_TRACKING_URI and that its server is up, or the free space under COPYDESK_HOME."
        ) from error
