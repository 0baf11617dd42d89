"""The inputs and resources that a model's spec is given to prepare a run."""

from dataclasses import dataclass, field
from typing import Generic, TypeVar

from knowledge.elastic import ElasticStore
from knowledge.embedded import EmbeddedStore
from knowledge.open import StoreLocation
from workflows.files.context import ReadContext
from workflows.files.executor import Executor, SerialExecutor
from workflows.stages.data import Data
from workflows.stages.parent import Parent
from workflows.storage import Location

ModelData = TypeVar("ModelData", bound=Data)


@dataclass(frozen=True)
class Inputs(Generic[ModelData]):
    """Everything that the user's arguments name, opened."""

    train: ModelData
    valid: ModelData | None
    test: ModelData | None
    parent: Parent | None
    knowledge: StoreLocation | None
    store: EmbeddedStore | ElasticStore | None
    context: ReadContext
    own_settings: frozenset[str]  # These are the keys that the user set, or asked `tune` to search.

    @property
    def splits(self) -> list[ModelData]:
        """Lists the training data, and then any validation data."""
        return [self.train, self.valid] if self.valid else [self.train]


@dataclass(frozen=True)
class Resources:
    """Where a run's work is done, and where its results are kept."""

    storage: Location
    executor: Executor = field(default_factory=SerialExecutor)
    has_gpus: bool = False
    is_alone: bool = False  # If set, this process trains by itself, and Ray starts only for large inputs.
