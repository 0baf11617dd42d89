"""Turns what `train` or `tune` was asked for into a final config and prepared data."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from knowledge.connection import JOB_RETRIES
from knowledge.open import open_store
from modeling.bundle import Kind
from workflows.commands.specs import SPECS
from workflows.errors import InputError
from workflows.files.context import ReadContext
from workflows.files.options import ReadOptions
from workflows.stages.config import Override, RunConfig, flatten
from workflows.stages.inputs import Inputs, Resources
from workflows.stages.parent import Parent
from workflows.stages.prepared import Prepared
from workflows.stages.spec import ModelSpec


@dataclass(frozen=True)
class TrainRequest:
    """The arguments of `train` or `tune`, before anything has been opened."""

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
    searched: list[str] = field(default_factory=list)  # These are the keys of the settings that `tune` varies.
    more_data: list[str] = field(default_factory=list)  # These are trained on together with `data`.

    @property
    def spec(self) -> ModelSpec:
        return SPECS[self.kind]

    def draft(self, preset: str | None, parent: Parent | None, more: Sequence[Override] = ()) -> RunConfig:
        """Makes a checked config that is not yet final. Before a preset has been picked, any will do for checking."""
        inherited = self.spec.inherited_settings(parent) if parent else []
        draft = self.spec.resolve(preset or "tiny", [*inherited, *self.overrides, *more])

        wanted = flatten(draft)
        for setting in inherited:
            if parent and setting.key in self.spec.architecture and wanted[setting.key] != setting.value:
                raise InputError(
                    f"{setting.key} is {wanted[setting.key]}, but {parent.reference} has {setting.value}. "
                    "Leave that setting out, or train without --init."
                )
        return draft

    def trains(self, parent: Parent | None) -> bool:
        """Tells whether anything will be trained. A preset that is still to be picked always trains."""
        preset = self.preset or (parent and parent.preset)
        return self.spec.presets[preset].trains if preset else True

    def open(self, context: ReadContext) -> Inputs:
        """Opens the data, the knowledge and the model to start from."""
        spec = self.spec
        if self.knowledge and not spec.takes_knowledge:
            raise InputError(f"{self.kind.upper()} takes no knowledge. Leave out --knowledge.")
        parent = Parent.find(self.init, self.kind) if self.init else None
        draft = self.draft(self.preset, parent)

        trains = self.trains(parent)
        if parent and trains != spec.presets[parent.preset].trains:
            raise InputError(f"{parent.reference} has the preset {parent.preset}. Leave out --preset or --init.")
        if self.searched and not trains:
            raise InputError("That preset trains nothing, so there is nothing to tune. Run `copydesk train`.")
        reading = context if trains else context.for_rows(needs_answers=False, chunk_lines=None)

        paths = list(dict.fromkeys([self.data, *self.more_data]))
        train = spec.open_together(paths, reading) if len(paths) > 1 else spec.open_data(self.data, reading)
        valid = spec.open_data(self.valid, reading) if self.valid else None
        # The test data is screened now. It is scored last, when a bad line would cost the whole run.
        test = spec.open_screened(self.test, context, needs_answers=trains) if self.test else None
        knowledge = spec.locate_knowledge(draft, self.knowledge, parent, context)
        return Inputs(
            train=train,
            valid=valid,
            test=test,
            parent=parent,
            knowledge=knowledge,
            store=open_store(knowledge, JOB_RETRIES) if knowledge else None,
            context=context,
            own_settings=frozenset([*(override.key for override in self.overrides), *self.searched]),
        )

    def prepare(self, preset: str, inputs: Inputs, resources: Resources) -> tuple[RunConfig, Prepared]:
        """Prepares the data, and returns the final config with it."""
        draft = self.draft(preset, inputs.parent)
        prepared = self.spec.prepare(preset, draft, inputs, resources)
        if inputs.context.rejects.file:  # If prepared data was reused, its bad rows are not yet written.
            for data in inputs.splits:
                inputs.context.screen(data.rows)
        return self.spec.finalise(draft, prepared), prepared
