"""`copydesk check`: everything that is wrong with some data, without training on it."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from knowledge.retrieval import Retriever
from knowledge.words import WordCounts
from modeling.bundle import Kind
from workflows.files.context import ReadContext
from workflows.news import checks as click_checks
from workflows.products import checks as product_checks
from workflows.products.knowledge import build_store, open_knowledge
from workflows.products.readers.dumps import Dump
from workflows.products.readers.rows import product_texts
from workflows.stages.config import KobeRun, NrmsRun, Override, resolve
from workflows.stages.data import Data, open_data
from workflows.stages.findings import Finding
from workflows.stages.presets import enough_data, pick_preset
from workflows.stages.profile import DataProfile, empty_sets, profile_data


@dataclass
class Checked:
    rows: int
    fingerprint: str
    findings: list[Finding]
    preset: str | None = None
    lengths: dict[str, pl.Series] = field(default_factory=dict)  # in tokens, of a sample


def check_data(
    kind: Kind,
    paths: list[str],
    knowledge: str | None,
    preset: str | None,
    overrides: list[Override],
    context: ReadContext,
) -> Checked:
    """`paths` are the training data, and then any validation data."""
    resolve(kind, preset or "tiny", overrides)
    sets = [open_data(kind, path, context) for path in paths]
    inspect = click_checks.inspector(sets) if kind == "nrms" else product_checks.inspect
    profiles = profile_data(sets, inspect, context.rejects, context.map)
    checked = Checked(profiles[0].rows, profiles[0].fingerprint(sets[0].articles), empty_sets(sets, profiles))
    if not checked.findings:
        checked.preset = preset or pick_preset(kind, sets[0].rows.lines, has_gpus=False)
        config = resolve(kind, checked.preset, overrides)
        if isinstance(config, NrmsRun):
            checked.findings = click_checks.findings(sets, profiles, config.model)
            checked.lengths = {"title": click_checks.title_lengths(sets[0])}
        else:
            _check_products(checked, sets, profiles, config, knowledge, context)
        checked.findings.append(enough_data(kind, checked.preset, checked.rows))
    checked.findings[:0] = _bad_rows(context)
    return checked


def _check_products(
    checked: Checked,
    sets: list[Data],
    profiles: list[DataProfile],
    config: KobeRun,
    knowledge: str | None,
    context: ReadContext,
) -> None:
    tokenizer, retriever = product_checks.learn_tokenizer(profiles[0].sample, config.model.vocabulary_size), None
    if knowledge:
        counts = WordCounts.of([product.subject for product in product_texts(profiles[0].sample)])
        retriever = Retriever(open_knowledge(knowledge, context), counts, config.model.facts)
    checked.findings = product_checks.findings(sets, profiles, config.model, tokenizer, retriever)
    checked.lengths = product_checks.token_lengths(profiles[0], tokenizer)


def check_knowledge(path: str, context: ReadContext) -> Checked:
    dump = Dump.find(path, None, context)
    with tempfile.TemporaryDirectory() as scratch:
        store = build_store(dump, Path(scratch) / "store.sqlite")
        counts = f"{dump} has {store.info.entities:,} entities, under {store.count_mentions():,} names."
        repeats = store.count_repeats()
    worry = f"{repeats:,} abstracts are for an entity that already has one. Each is kept, as a further sense."
    findings = [Finding("counts", "pass", counts), Finding.of("duplicates", repeats, worry, "No entity comes twice.")]
    return Checked(store.info.entities, store.info.fingerprint, _bad_rows(context) + findings)


def _bad_rows(context: ReadContext) -> list[Finding]:
    rejects = context.rejects
    if rejects.file:
        rejects.settle()
        skipped = f"{rejects.count:,} bad row(s) are skipped, and were written to {rejects.file}."
        return [Finding.of("rows", rejects.count, skipped, "Every row can be read.")]
    if rejects.count:
        return [Finding("rows", "fail", message) for message in rejects.describe()]
    return [Finding("rows", "pass", "Every row can be read.")]
