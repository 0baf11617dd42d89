"""Turns products and knowledge into KOBE's shards: one row of tokens for each description."""

import json
from collections import Counter
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from knowledge.entries import Entry
from knowledge.retrieval import Retriever
from knowledge.words import WordCounts
from modeling import bundle as files
from modeling import hub
from modeling.kobe import defaults
from modeling.kobe.attribute_names import AttributeNames
from modeling.kobe.backbones.pretrained import copy_backbone
from modeling.kobe.inputs import InputEncoder, Labels
from modeling.kobe.product import ProductText
from modeling.kobe.stored import load_tokenizer
from modeling.kobe.tokenizer import NOTHING
from modeling.manifest import checksums, write_json
from modeling.rows import Rows
from workflows.errors import InputError
from workflows.products import checks
from workflows.products.backbones import language_of, learning_rate_for
from workflows.products.companions import word_list_in_force, word_list_of, write_companions
from workflows.products.config import KobeRun
from workflows.products.grounder import Grounder
from workflows.products.presets import is_in_chinese
from workflows.products.readers.discovery import Products
from workflows.products.readers.rows import LABELS, PRODUCTS, product_texts, split_keys
from workflows.products.titles import save_titles, title_hashes, trained_titles
from workflows.products.variants import held_out_titles
from workflows.stages.config import with_settings
from workflows.stages.findings import messages, stop_at_failures
from workflows.stages.inputs import Inputs, Resources
from workflows.stages.prepared import (
    SPLITS,
    Prepared,
    PreparedFolder,
    SplitChunk,
    Summary,
    Written,
    prepare_once,
    writing,
)
from workflows.stages.profile import DataProfile, empty_sets, profile_data
from workflows.terminal import note

WORD_COUNTS = "word_counts.json"
MAX_SPLIT_ROWS = 5000  # About this many rows are held out at most, since validation decodes them.
CPU_STEPS = 350  # On a CPU, a pretrained backbone would take hours for one epoch of a large catalogue.
_MEASURED_ROWS = 500


def prepare_products(draft: KobeRun, inputs: Inputs[Products], resources: Resources) -> Prepared:
    """Writes the shards and the model's files, or reuses those of a run with the same inputs."""
    decided = _decide_settings(draft, inputs, resources.has_gpus)
    config = with_settings(draft, decided)
    model = config.model
    parent = inputs.parent
    key = {
        "train": inputs.train.digest,
        "valid": inputs.valid.digest if inputs.valid else config.data.valid_share,
        "knowledge": inputs.store.info.fingerprint if inputs.store else None,
        "parent": parent and parent.digest,
        "backbone": model.backbone and not parent and checksums(hub.locate(model.backbone)),
        "word_list": word_list_of(config),
        "ground": config.data.ground,
        "settings": [
            model.copy,
            model.vocabulary_size,
            model.title_tokens,
            model.description_tokens,
            model.facts,
            model.fact_tokens,
        ],
    }
    prepared = prepare_once(resources.storage, key, lambda folder: _prepare(folder, config, inputs, resources))
    if model.backbone:
        decided |= learning_rate_for(prepared, inputs.own_settings)
    return replace(prepared, decided=decided)


def _decide_settings(draft: KobeRun, inputs: Inputs[Products], has_gpus: bool) -> dict[str, Any]:
    """Decides the settings of a pretrained backbone. It copies by itself, so it gets no copy mechanism."""
    backbone = draft.model.backbone
    if not backbone:
        return {}
    if backbone == "auto":
        backbone = defaults.BACKBONES[is_in_chinese(inputs.train)]

    decided: dict[str, Any] = {"model.backbone": backbone, "model.copy": False}
    if not has_gpus and inputs.own_settings.isdisjoint({"train.epochs", "train.max_steps"}):
        note(f"Without a GPU, training stops after {CPU_STEPS} steps. Give --epochs to train for longer.")
        decided["train.max_steps"] = CPU_STEPS
    return decided


def _prepare(folder: PreparedFolder, config: KobeRun, inputs: Inputs[Products], resources: Resources) -> Summary:
    train, valid = inputs.train, inputs.valid
    sets = inputs.splits
    store = inputs.store
    parent = inputs.parent
    profiles = profile_products(inputs, resources)

    profile = profiles[0]
    share = min(config.data.valid_share, MAX_SPLIT_ROWS / profile.rows)
    held_out = np.zeros(0, np.int64) if valid else held_out_titles(profile, share)
    if not valid and not len(held_out):
        raise InputError(checks.one_title_only(train.rows.label))
    sample = profile.sample.filter(~np.isin(title_hashes(split_keys(profile.sample)), held_out))
    names = AttributeNames.of(product_texts(sample), AttributeNames.stored(parent.bundle) if parent else None)
    sample = _respelt(sample, names)
    descriptions = sample["description"].to_list()
    labels = labels_of(profile)

    if parent:
        tokenizer = load_tokenizer(config.model, parent.bundle.folder)
        labels = Labels(**parent.bundle.json(files.LABELS)).extended(labels)
        (folder.training_files / files.WEIGHTS).write(parent.file(files.WEIGHTS).read_bytes())
        if config.model.backbone:
            (folder.model_files / files.BACKBONE).write(parent.file(files.BACKBONE).read_bytes())
    elif config.model.backbone:
        with writing(folder.model_files) as model, writing(folder.training_files) as training:
            copy_backbone(config.model.backbone, model, training / files.WEIGHTS, language_of(descriptions))
            tokenizer = load_tokenizer(config.model, model)
    else:
        tokenizer = checks.learn_tokenizer(sample, config.model.vocabulary_size)

    word_counts = WordCounts.of([product.subject for product in product_texts(sample)] if store else [])
    retriever = Retriever(store, word_counts, config.model.facts) if store else None
    findings = checks.findings(sets, profiles, config.model, tokenizer, retriever)

    grounder = Grounder.of(sample, word_list_in_force(config, parent)) if config.data.ground else None
    encode = _Encoder(folder, InputEncoder(config.model, tokenizer, labels), held_out, names, retriever, grounder)
    written = Written()
    titles = [trained_titles(parent.bundle)] if parent else []
    for part, its_titles in resources.executor.map(encode, SplitChunk.all_of(train, valid), "Encoding", stateful=True):
        written.add(part)
        titles.append(its_titles)

    with writing(folder.model_files) as scratch:
        tokenizer.save(scratch / files.TOKENIZER)
        write_json(scratch / files.LABELS, asdict(labels))
        save_titles(scratch, titles)
        write_companions(scratch, sample, config, parent)
    (folder.training_files / WORD_COUNTS).write(json.dumps(asdict(word_counts)).encode())

    settled = {
        "has_attributes": bool(labels.aspects or labels.user_categories),
        "has_knowledge": bool(store or written.counts["with_facts"]),
        "short_description": int(np.quantile(encode.target_lengths(sample), 0.25)),
    }
    fingerprints = {split: each.fingerprint(data) for split, each, data in zip(SPLITS, profiles, sets, strict=False)}
    if store:
        fingerprints["knowledge"] = store.info.fingerprint
    return Summary(written.train, written.valid, fingerprints, messages(findings, "warn"), settled, profile.rows)


def profile_products(inputs: Inputs[Products], resources: Resources) -> list[DataProfile]:
    """Profiles each split, and stops at bad rows or at a split that has no good one."""
    profiles = profile_data(inputs.splits, checks.inspect, inputs.context.rejects, resources.executor)
    inputs.context.rejects.settle()
    stop_at_failures(empty_sets(inputs.splits, profiles))
    return profiles


def labels_of(profile: DataProfile) -> Labels:
    return Labels(_by_frequency(profile.counts, "aspect"), _by_frequency(profile.counts, "user_category"))


def _by_frequency(counts: Counter, attribute: str) -> list[str]:
    """Lists an attribute's values, the most frequent first."""
    ranked = sorted((-count, value) for (name, value), count in counts.items() if name == attribute)
    return [value for _, value in ranked]


def _respelt(products: pl.DataFrame, names: AttributeNames) -> pl.DataFrame:
    attributes = (names.respell(each).attributes for each in product_texts(products))
    return products.with_columns(
        attributes=pl.Series([each and json.dumps(each) for each in attributes], dtype=pl.String)
    )


@dataclass(frozen=True)
class _Encoder:
    """A task that tokenises one chunk, splits it into training and validation rows, and writes their shards."""

    folder: PreparedFolder
    inputs: InputEncoder
    held_out: np.ndarray  # These are the hashes of the validation titles.
    names: AttributeNames
    retriever: Retriever | None
    grounder: Grounder | None

    def __call__(self, split_chunk: SplitChunk) -> tuple[Written, np.ndarray]:
        """Returns what was written, and the hashes of the titles that are trained on."""
        products = split_chunk.chunk.read()
        hashes = title_hashes(split_keys(products))
        held_out = np.isin(hashes, self.held_out) | split_chunk.is_valid
        rows = self._encode(products)
        train = rows.take(np.flatnonzero(~held_out))
        valid = rows.take(np.flatnonzero(held_out))

        written = self.folder.write(split_chunk, train, valid, products.filter(held_out))
        written.counts["with_facts"] = len(train) - int((train.lists["knowledge"].values == NOTHING).sum())
        return written, hashes[~held_out]

    def target_lengths(self, sample: pl.DataFrame) -> list[int]:
        """Returns the lengths in tokens of some descriptions, as the model is taught them."""
        some = sample.gather_every(max(4, len(sample) // _MEASURED_ROWS))
        _, descriptions, _ = self._examples(some.with_columns(facts=pl.lit(None, PRODUCTS["facts"])))
        return list(map(len, self.inputs.tokenizer.encode(descriptions)))

    def _encode(self, products: pl.DataFrame) -> Rows:
        texts, descriptions, entries = self._examples(products)
        rows = self.inputs.encode(
            [text.source for text in texts],
            products["aspect"].to_list(),
            products["user_category"].to_list(),
            [[entry.text for entry in each] for each in entries],
        )
        targets = self.inputs.targets(descriptions)
        return Rows({**rows.numbers, "row": products["row"].to_numpy()}, {**rows.lists, "target": targets})

    def _examples(self, products: pl.DataFrame) -> tuple[list[ProductText], list[str], list[list[Entry]]]:
        """Returns the products, their descriptions and their entries, as the model is to learn them."""
        texts = list(map(self.names.respell, product_texts(products)))
        descriptions = products["description"].to_list()
        if self.retriever:
            entries = self.retriever.retrieve([text.subject for text in texts])
        else:
            entries = [[Entry("", text) for text in facts] for facts in products["facts"].fill_null([]).to_list()]

        if self.grounder:
            for at, row in enumerate(products.select("description", *LABELS).iter_rows(named=True)):
                texts[at], descriptions[at] = self.grounder.ground(texts[at], row, entries[at], self.inputs.fits)
        return texts, descriptions, entries
