"""`copydesk check`: finds everything that is wrong with some data, without training on it."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from modeling.bundle import Kind
from workflows.commands.specs import SPECS
from workflows.files.context import ReadContext
from workflows.products.knowledge import build_store
from workflows.products.readers.dumps import Dump
from workflows.stages.config import Override
from workflows.stages.findings import Finding, messages
from workflows.stages.profile import empty_sets, profile_data


@dataclass
class Checked:
    """The result of checking a data set or a knowledge dump."""

    rows: int
    fingerprint: str
    findings: list[Finding]
    preset: str | None = None
    lengths: dict[str, pl.Series] = field(default_factory=dict)  # These are in tokens, for a sample of the texts.


def check_data(
    kind: Kind,
    paths: list[str],
    knowledge: str | None,
    preset: str | None,
    overrides: list[Override],
    context: ReadContext,
) -> Checked:
    """Checks the training data, which is the first of `paths`, and any validation data after it."""
    spec = SPECS[kind]
    spec.resolve(preset or "tiny", overrides)  # A mistyped setting is refused before the data is read.
    trains = not preset or spec.presets[preset].trains
    splits = [spec.open_data(path, context if trains else context.for_rows(False, None)) for path in paths]
    profiles = profile_data(splits, spec.inspector(splits), context.rejects, context.executor)

    checked = Checked(profiles[0].rows, profiles[0].fingerprint(splits[0]), empty_sets(splits, profiles))
    if not checked.findings:
        checked.preset = preset or spec.default_preset(splits[0].rows.lines, has_gpus=False)
        draft = spec.resolve(checked.preset, overrides)
        checked.findings, checked.lengths = spec.check(splits, profiles, draft, knowledge, context)
        if not spec.presets[checked.preset].trains:  # Such a preset cuts no text.
            checked.findings = [each for each in checked.findings if each.check != "lengths"]
        if not trains:
            checked.findings += spec.check_untrained(profiles[0])
        if not messages(checked.findings, "fail"):
            checked.findings.append(spec.check_size(checked.preset, checked.rows))
    checked.findings = _of_reading(context) + checked.findings
    return checked


def check_knowledge(path: str, context: ReadContext) -> Checked:
    """Checks a knowledge dump by loading it into a temporary store."""
    dump = Dump.find(path, None, context)
    with tempfile.TemporaryDirectory() as scratch:
        store = build_store(dump, Path(scratch) / "store.sqlite")
        counts = f"{dump} has {store.info.entities:,} entities, under {store.count_mentions():,} names."
        repeats = store.count_repeats()

    worry = f"{repeats:,} abstracts are for an entity that already has one. Each is kept, as a further sense."
    findings = [Finding("counts", "pass", counts), Finding.of("duplicates", repeats, worry, "No entity comes twice.")]
    return Checked(store.info.entities, store.info.fingerprint, _of_reading(context) + findings)


def _of_reading(context: ReadContext) -> list[Finding]:
    return [*_bad_rows(context), *(Finding("reading", "warn", message) for message in context.all_warnings())]


def _bad_rows(context: ReadContext) -> list[Finding]:
    rejects = context.rejects
    if rejects.file:
        rejects.settle()
        skipped = f"{rejects.count:,} bad row(s) are skipped, and were written to {rejects.file}."
        return [Finding.of("rows", rejects.count, skipped, "Every row can be read.")]
    if rejects.count:
        return [Finding("rows", "fail", message) for message in rejects.describe()]
    return [Finding("rows", "pass", "Every row can be read.")]
