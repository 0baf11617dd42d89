"""Starts, finds and logs to training runs in MLflow."""

import re
import sqlite3
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

import mlflow
from mlflow.entities import Metric, Param
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from serve.errors import RegistryError

EXPERIMENT = "copydesk"
REPORT = "report.html"

_RESUMABLE_TAG = "copydesk.resumable_as"


@dataclass(frozen=True)
class RunRecord:
    """The params and the latest metrics that MLflow holds of a run."""

    id: str
    running: bool
    params: dict[str, str]
    metrics: dict[str, float]

    @property
    def scores(self) -> dict[str, float]:
        """Returns the scores of the kept weights on the validation data."""
        return self._under("final/")

    @property
    def baselines(self) -> dict[str, dict[str, float]]:
        """Returns each baseline's scores on the validation data."""
        return self._baselines_of("final")

    @property
    def feed(self) -> dict[str, Any]:
        """Returns the `metrics` and `baselines` of the feed, which are empty if the model has none."""
        return {"metrics": self._under("final_feed/"), "baselines": self._baselines_of("final_feed")}

    def _baselines_of(self, part: str) -> dict[str, dict[str, float]]:
        names = {name.partition("/")[0]: None for name in self._under(f"{part}_baseline/")}
        return {name: self._under(f"{part}_baseline/{name}/") for name in names}

    def _under(self, prefix: str) -> dict[str, float]:
        found = sorted(name for name in self.metrics if name.startswith(prefix))
        return {name.removeprefix(prefix): self.metrics[name] for name in found}


class Runs:
    """The runs in copydesk's MLflow experiment."""

    def __init__(self, client: mlflow.MlflowClient, artifact_location: str | None, experiment: str | None) -> None:
        self._name = experiment or EXPERIMENT
        self._client = client
        self._artifact_location = artifact_location

    def start(self, name: str, params: Mapping[str, str], resumable: bool = True, parent: "Run | None" = None) -> "Run":
        tags = {}
        if resumable:
            tags[_RESUMABLE_TAG] = name
        if parent:
            tags["mlflow.parentRunId"] = parent.id

        with explained():
            created = self._client.create_run(self._experiment(), run_name=name, tags=tags)
        run = Run(self._client, created.info.run_id)
        run.log_params(params)
        return run

    def reopen(self, run_id: str) -> "Run":
        with explained():
            self._client.update_run(run_id, status="RUNNING")
        return Run(self._client, run_id)

    def record(self, run_id: str) -> RunRecord:
        with explained():
            return _record(self._client.get_run(run_id))

    def report(self, run_id: str) -> str | None:
        """Returns a run's report as HTML, or None if it has none."""
        with explained(), tempfile.TemporaryDirectory() as scratch:
            if all(each.path != REPORT for each in self._client.list_artifacts(run_id)):
                return None
            return Path(self._client.download_artifacts(run_id, REPORT, scratch)).read_text(encoding="utf-8")

    def params_of(self, run_ids: Iterable[str], name: str) -> set[str]:
        """Returns the values that these runs have for a param. A run that MLflow does not know has none."""
        found = []
        with explained():
            for run_id in run_ids:
                with _ignoring("RESOURCE_DOES_NOT_EXIST"):
                    found.append(self._client.get_run(run_id).data.params)
        return {params[name] for params in found if name in params}

    def unfinished(self, name: str) -> list[RunRecord]:
        """Lists the runs of this name that began after its last finished one, newest first."""
        with explained():
            wanted = f"tags.`{_RESUMABLE_TAG}` = '{name}'"
            order = ["attributes.start_time DESC"]
            # A run may have begun in the default experiment, before another was named.
            found = map(self._client.get_experiment_by_name, {self._name, EXPERIMENT})
            experiments = [each.experiment_id for each in found if each] or [self._experiment()]
            runs = self._client.search_runs(experiments, wanted, max_results=100, order_by=order)
        # A run that died before it logged its params has nothing to match or to lose.
        return [_record(run) for run in takewhile(lambda run: run.info.status != "FINISHED", runs) if run.data.params]

    def _experiment(self) -> str:
        """Returns the experiment's id, and creates the experiment unless another process does so first."""
        if (experiment := self._client.get_experiment_by_name(self._name)) is None:
            with unless_it_exists():
                return self._client.create_experiment(self._name, self._artifact_location)
            return self._experiment()
        return experiment.experiment_id


class Run:
    """An open run to log to. Leaving its `with` block marks it finished, failed or killed."""

    def __init__(self, client: mlflow.MlflowClient, run_id: str) -> None:
        self._client = client
        self.id = run_id
        self._ended = False

    def __enter__(self) -> "Run":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.end("FINISHED")
        else:
            with suppress(RegistryError):  # The error that is already on its way says more.
                self.end("FAILED" if issubclass(kind, Exception) else "KILLED")

    def end(self, status: str) -> None:
        if not self._ended:
            with explained():
                self._client.set_terminated(self.id, status)
            self._ended = True

    def log_params(self, params: Mapping[str, str]) -> None:
        with explained():
            self._client.log_batch(self.id, params=[Param(key, value) for key, value in params.items()])

    def log_metrics(self, prefix: str, metrics: Mapping[str, float], step: int = 0) -> None:
        now = int(time.time() * 1000)
        with explained():
            self._client.log_batch(
                self.id, [Metric(f"{prefix}/{name}", value, now, step) for name, value in metrics.items()]
            )

    def history(self, metric: str) -> dict[int, float]:
        """Returns a metric's logged values by step."""
        with explained():
            return {point.step: point.value for point in self._client.get_metric_history(self.id, metric)}

    def log_json(self, name: str, value: dict[str, Any]) -> None:
        with explained():
            self._client.log_dict(self.id, value, name)

    def log_text(self, name: str, text: str) -> None:
        with explained():
            self._client.log_text(self.id, text, name)


def _record(run: Any) -> RunRecord:
    return RunRecord(run.info.run_id, run.info.status == "RUNNING", run.data.params, run.data.metrics)


def unless_it_exists() -> AbstractContextManager[None]:
    """Ignores MLflow's refusal to create something that already exists."""
    return _ignoring("RESOURCE_ALREADY_EXISTS")


@contextmanager
def _ignoring(error_code: str) -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        if error.error_code != error_code:
            raise


@contextmanager
def explained() -> Iterator[None]:
    """Turns a failure of MLflow or its storage into a RegistryError that says what to check."""
    try:
        yield
    except (MlflowException, SQLAlchemyError, sqlite3.Error, OSError) as error:
        reason = re.sub(r"//[^/\s]*@", "//", str(error).partition("\n")[0])[:300]  # This drops any password.
        raise RegistryError(
            f"MLflow failed: {reason}\n"
            "Check MLFLOW_TRACKING_URI and that its server is up, or the free space under COPYDESK_HOME."
        ) from error
