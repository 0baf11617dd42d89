"""What a training run was asked for, and the data that it names."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from knowledge.connection import JOB_RETRIES
from knowledge.elastic import ElasticStore
from knowledge.embedded import EmbeddedStore
from knowledge.open import StoreLocation, open_store
from modeling.bundle import Kind
from serve.products.facts import KnowledgeUse, own_knowledge
from workflows.cluster.preflight import NodeRequirement, reachable_knowledge, readable_file
from workflows.errors import InputError
from workflows.files.context import ReadContext
from workflows.files.options import ReadOptions
from workflows.news.prepare import prepare_clicks, settle_clicks
from workflows.products.knowledge import locate_knowledge
from workflows.products.prepare import prepare_products, settle_products, with_backbone
from workflows.stages.config import KobeRun, NrmsRun, Override, RunConfig, resolve
from workflows.stages.data import Data, open_data, screened_data
from workflows.stages.parent import Parent
from workflows.stages.prepared import Prepared
from workflows.storage import Location


@dataclass(frozen=True)
class TrainRequest:
    kind: Kind
    name: str
    data: str
    valid: str | None = None
    test: str | None = None
    knowledge: str | None = None
    preset: str | None = None
    init: str | None = None
    overrides: list[Override] = field(default_factory=list)
    read: ReadOptions = field(default_factory=ReadOptions)

    def configure(self, preset: str | None, parent: Parent | None, more: Sequence[Override] = ()) -> RunConfig:
        """Before a preset has been picked, any will do for checking the settings."""
        config = resolve(self.kind, preset or "tiny", [*(parent.settings if parent else []), *self.overrides, *more])
        if parent:
            parent.require_same_architecture(config)
        return config


@dataclass(frozen=True)
class Inputs:
    train: Data
    valid: Data | None
    test: Data | None
    parent: Parent | None
    place: StoreLocation | None
    store: EmbeddedStore | ElasticStore | None
    context: ReadContext

    @classmethod
    def open(cls, request: TrainRequest, context: ReadContext) -> "Inputs":
        if request.knowledge and request.kind == "nrms":
            raise InputError("NRMS takes no knowledge. Leave out --knowledge.")
        parent = Parent.find(request.init, request.kind) if request.init else None
        config = request.configure(request.preset, parent)
        train = open_data(request.kind, request.data, context)
        valid = open_data(request.kind, request.valid, context) if request.valid else None
        # The test data is scored last, when a bad line would cost the whole run.
        test = screened_data(request.kind, request.test, context) if request.test else None
        place = None
        if isinstance(config, KobeRun) and (config.model.mode is None or config.model.uses_knowledge):
            inherited = own_knowledge(parent.bundle) if parent else None
            place = locate_knowledge(request.knowledge, context) if request.knowledge else inherited
        return cls(train, valid, test, parent, place, open_store(place, JOB_RETRIES) if place else None, context)

    @property
    def requirements(self) -> list[NodeRequirement]:
        """What Ray's workers will read."""
        files = [
            chunk.parts[0].file
            for data in (self.train, self.valid, self.test)
            if data
            for chunk in data.rows.chunks[:1]
        ]
        return [readable_file("the data", file) for file in files] + (
            [reachable_knowledge(self.place)] if self.place else []
        )

    @property
    def knowledge(self) -> KnowledgeUse:
        """For scoring the new model: its own record of a server has no credentials, and this does."""
        return KnowledgeUse(self.place, required=True)

    def prepare(self, storage: Location, config: RunConfig, has_gpus: bool = False) -> tuple[RunConfig, Prepared]:
        rejects = self.context.rejects
        if isinstance(config, NrmsRun):
            config = settle_clicks(config, self.train, has_gpus)
            prepared = prepare_clicks(storage, config, self.train, self.valid, self.parent, rejects)
        else:
            config = with_backbone(config, self.train)
            prepared = prepare_products(storage, config, self.train, self.valid, self.store, self.parent, rejects)
            config = settle_products(config, prepared)
        for data in (self.train, self.valid):
            if data and rejects.file:  # if prepared data was reused, its bad rows are not yet written
                self.context.screen(data.rows)
        return config, prepared
