"""Everything that the commands need to know of a model. `workflows.news` and `workflows.products` each give one spec.

A spec imports torch only within the methods that need it, so that `check` and a mistyped setting answer at once.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Protocol

import polars as pl

from knowledge.open import StoreLocation
from modeling.bundle import Bundle, Kind
from serve.predictors import Predictor
from workflows.errors import InputError, suggest
from workflows.files.chunks import Chunk
from workflows.files.context import ReadContext
from workflows.stages.comparison import Comparison
from workflows.stages.config import Config, Override, Preset, resolve, with_settings
from workflows.stages.findings import Finding
from workflows.stages.handle import ModelHandle
from workflows.stages.inputs import Inputs, ModelData, Resources
from workflows.stages.parent import Parent
from workflows.stages.prepared import Prepared
from workflows.stages.profile import DataProfile, Inspect
from workflows.stages.scores import Evaluation
from workflows.storage import Location

if TYPE_CHECKING:
    from modeling.training.trainer import Task


class Predictions(Protocol):
    """One run of `copydesk predict`. It travels to Ray's workers, and each of them loads the model once."""

    def answer(self, chunk: Chunk) -> bytes:
        """Gives one line for each row of the chunk, which `write` turns into that row's output."""

    def with_model(self, model: ModelHandle) -> "Predictions":
        """Gives the same run with another handle of its model."""

    def cache_key(self) -> Any:
        """Gives, as JSON values, what the answers depend on beside the model, the data and the options."""

    def write(self, shards: Iterable[bytes], data: Any, output: Location) -> int:
        """Joins the chunks' answers into the output file, and returns their number."""


class ModelSpec(ABC, Generic[Config, ModelData]):
    """A model's settings and its part in each stage, in the order in which a run meets them."""

    kind: Kind
    config_type: type[Config]
    presets: Mapping[str, Preset]
    architecture: Sequence[str]  # These settings decide what the weights mean, so a fine-tuned model keeps them.
    unsearchable: Sequence[str]  # These shape the prepared data or the metric, which all of `tune`'s trials share.
    takes_knowledge: bool
    row_name: str
    main_metric: str
    output_endings: Sequence[str]
    rows_per_shard: int  # This is the most that an interrupted `predict` can cost a worker.

    def resolve(self, preset: str, overrides: Sequence[Override] = ()) -> Config:
        """Makes a draft config. Settings that the data decides are still open in it, until `finalise`."""
        if preset not in self.presets:
            raise InputError(f"{self.kind} has no preset {preset!r}. {suggest(preset, list(self.presets))}")
        return resolve(self.config_type, self.presets[preset], overrides)

    @abstractmethod
    def default_preset(self, rows: int, has_gpus: bool) -> str:
        """Names the preset that suits this much data on this hardware."""

    def untrained_preset(self, path: str, overrides: Sequence[Override], context: ReadContext) -> str | None:
        """Names a preset that trains nothing, if that is the best one for this data. It is asked before all others."""
        return None

    def usable_preset(self, data: ModelData, overrides: Sequence[Override], has_gpus: bool) -> str:
        """Names the preset to train with when none is given. That is the default, unless it cannot be had."""
        return self.default_preset(data.rows.lines, has_gpus)

    @abstractmethod
    def inherited_settings(self, parent: Parent) -> list[Override]:
        """Lists the settings that `--init` takes over from its model."""

    @abstractmethod
    def open_data(self, path: str, context: ReadContext) -> ModelData:
        """Finds the files and cuts them into chunks. No row has been checked yet."""

    def open_together(self, paths: Sequence[str], context: ReadContext) -> ModelData:
        """Opens several data sets as one."""
        raise InputError(f"{self.kind.upper()} takes one --data. Give a folder or a glob that holds all the files.")

    def open_screened(
        self, path: str, context: ReadContext, needs_answers: bool = True, chunk_lines: int | None = None
    ) -> ModelData:
        """Opens the data, and stops at its bad rows or sets them aside."""
        data = self.open_data(path, context.for_rows(needs_answers, chunk_lines))
        context.screen(data.rows)
        return data

    def locate_knowledge(
        self, draft: Config, given: str | None, parent: Parent | None, context: ReadContext
    ) -> StoreLocation | None:
        """Finds the knowledge to train with, if the model takes any."""
        return None

    @abstractmethod
    def inspector(self, splits: Sequence[ModelData]) -> Inspect:
        """Gives the function that profiles one chunk."""

    @abstractmethod
    def check(
        self,
        splits: Sequence[ModelData],
        profiles: Sequence[DataProfile],
        draft: Config,
        knowledge: str | None,
        context: ReadContext,
    ) -> tuple[list[Finding], dict[str, pl.Series]]:
        """Returns what is wrong with the data, and the lengths in tokens of a sample of each kind of text."""

    def check_untrained(self, profile: DataProfile) -> list[Finding]:
        """Makes the further checks for a preset that trains nothing."""
        return []

    def check_size(self, preset: str, rows: int) -> Finding:
        fewest = self.presets[preset].fewest_rows
        worry = f"{rows:,} {self.row_name} are too few for the preset {preset}, which wants {fewest:,}."
        return Finding.of(
            "size", rows < fewest, f"{worry} Expect a weak model.", f"That is enough for the preset {preset}."
        )

    @abstractmethod
    def prepare(self, preset: str, draft: Config, inputs: Inputs[ModelData], resources: Resources) -> Prepared:
        """Writes the shards, or finds them written, and records which settings the data and hardware decide."""

    def finalise(self, draft: Config, prepared: Prepared) -> Config:
        """Settles every open setting. `train` and each of `tune`'s trials get their config from here alone."""
        return with_settings(draft, prepared.decided)

    def variant_name(self, config: Config) -> str:
        """Names what is being trained, for a progress message."""
        return self.kind

    @abstractmethod
    def new_task(self, config: Config, prepared: Prepared, model_files: Path, training_files: Path) -> "Task":
        """Builds an untrained model with its loss and validation, from local copies of the prepared files."""

    @abstractmethod
    def finish_bundle(
        self, folder: Path, config: Config, prepared: Prepared, inputs: Inputs[ModelData], resources: Resources
    ) -> None:
        """Adds what a bundle needs beside its weights, its config and the prepared model files."""

    def record_scores(self, bundle: Bundle, evaluation: Evaluation) -> Bundle:
        """Adds to a bundle what it should know of its own validation scores."""
        return bundle

    def needs_answers(self, predictor: Predictor) -> bool:
        """Tells whether a model can be scored only on rows that have their clicks or their description."""
        return True

    @abstractmethod
    def evaluate(
        self, predictor: Predictor, data: ModelData, bertscore: str | None = None, judge: str | None = None
    ) -> Evaluation:
        """Scores the very answers that `predict` would write, beside baselines."""

    @abstractmethod
    def evaluate_validation(self, predictor: Predictor, prepared: Prepared) -> Evaluation:
        """Scores a model on some run's validation data, which need not be its own run's."""

    @abstractmethod
    def compare(self, candidate: Predictor, champion: Predictor, data: ModelData | Prepared) -> list[Comparison]:
        """Compares two models fairly, on some data or a run's validation data. The main metric comes first."""

    @abstractmethod
    def predictions(
        self, model: ModelHandle, data: ModelData, context: ReadContext, options: dict[str, Any]
    ) -> Predictions:
        """Sets up `predict`. The `options` go into each request."""
