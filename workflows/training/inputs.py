"""What a training run was asked for, and the data that it names. Opening it starts nothing."""

from dataclasses import dataclass, field

from knowledge.embedded import EmbeddedStore
from knowledge.served import ServedStore
from modeling.bundle import Kind
from serve.facts import KnowledgeUse
from workflows.config import KobeRun, NrmsRun, Override, RunConfig
from workflows.errors import InputError
from workflows.prepare.clicks import prepare_clicks
from workflows.prepare.prepared import Prepared
from workflows.prepare.products import prepare_products, settle
from workflows.readers.data import Data, open_data, require_answers
from workflows.storage import Location
from workflows.stores import open_knowledge


@dataclass(frozen=True)
class TrainRequest:
    kind: Kind
    name: str
    data: str
    valid: str | None = None
    test: str | None = None
    knowledge: str | None = None
    preset: str | None = None
    overrides: list[Override] = field(default_factory=list)


@dataclass(frozen=True)
class Inputs:
    train: Data
    valid: Data | None
    test: Data | None
    store: EmbeddedStore | ServedStore | None

    @classmethod
    def open(cls, request: TrainRequest, config: RunConfig) -> "Inputs":
        if request.knowledge and isinstance(config, NrmsRun):
            raise InputError("NRMS takes no knowledge. Leave out --knowledge.")
        train = open_data(request.kind, request.data)
        valid, test = (open_data(request.kind, path) if path else None for path in (request.valid, request.test))
        if test:  # it is scored last, when a bad line would cost the whole run
            for chunk in test.rows.chunks:
                require_answers(chunk.read(), test.rows.label)
        wants_knowledge = isinstance(config, KobeRun) and (config.model.mode is None or config.model.uses_knowledge)
        return cls(
            train,
            valid,
            test,
            open_knowledge(request.knowledge) if request.knowledge and wants_knowledge else None,
        )

    @property
    def knowledge(self) -> KnowledgeUse:
        """For scoring the new model: its record of a server has no credentials, and this does."""
        return KnowledgeUse(self.store.address if isinstance(self.store, ServedStore) else None, required=True)

    def prepare(self, storage: Location, config: RunConfig) -> tuple[RunConfig, Prepared]:
        if isinstance(config, NrmsRun):
            return config, prepare_clicks(storage, config, self.train, self.valid)
        prepared = prepare_products(storage, config, self.train, self.valid, self.store)
        return settle(config, prepared), prepared
