"""Prepares the preset `instruct`: the shop's voice, and a few products to score the writer on. Nothing is trained."""

import json
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import polars as pl

from knowledge.words import WordCounts
from modeling import bundle as files
from modeling import hub
from modeling.kobe.grounding import ground
from modeling.kobe.guard.claims import LearntTerms
from modeling.kobe.guard.editor import Guard
from modeling.kobe.instruct.config import is_url
from modeling.kobe.instruct.examples import Example
from modeling.kobe.instruct.stored import save_voice
from modeling.kobe.verifier.verifier import CAUTIOUS, Verifier
from modeling.manifest import write_json
from workflows.products.companions import word_list_in_force
from workflows.products.config import KobeRun
from workflows.products.prepare import WORD_COUNTS, labels_of, profile_products
from workflows.products.presets import chat_model_for, is_in_chinese
from workflows.products.readers.discovery import Products
from workflows.products.readers.rows import PRODUCTS, product_texts, split_keys
from workflows.products.titles import save_titles, title_hashes
from workflows.stages.inputs import Inputs, Resources
from workflows.stages.prepared import SPLITS, Prepared, PreparedFolder, Summary, prepare_once, writing

_CANDIDATES = 500  # The voice is chosen from this many descriptions.
_VOICE_LENGTHS = (40, 400)  # These are in characters.
# A small model copies its examples' habits, so a text that says more than this beyond its row would teach it to invent.
_MOST_ADDED_FACTS = 3


def prepare_instruct(draft: KobeRun, inputs: Inputs[Products], resources: Resources) -> Prepared:
    decided = _decide_model(draft, inputs.train, resources.has_gpus)
    key = {
        "train": inputs.train.digest,
        "valid": inputs.valid and inputs.valid.digest,
        "knowledge": inputs.store.info.fingerprint if inputs.store else None,
        "word_list": word_list_in_force(draft, inputs.parent),
        "instruct": [draft.instruct.examples, draft.instruct.scored_products],
    }
    prepared = prepare_once(resources.storage, key, lambda folder: _prepare(folder, draft, inputs, resources))
    return replace(prepared, decided=decided)


def _decide_model(draft: KobeRun, data: Products, has_gpus: bool) -> dict[str, str]:
    """Settles which model writes, in a form that means the same in another folder or on another day."""
    backbone = str(draft.model.backbone)
    if is_url(backbone):
        from modeling.kobe.instruct.remote import RemoteChatModel  # Its client is slow to import.

        return {"instruct.served_model": RemoteChatModel(backbone, draft.instruct).name}
    if backbone == "auto":
        return {"model.backbone": chat_model_for(is_in_chinese(data), has_gpus)}
    folder = hub.locate(backbone)
    return {"model.backbone": str(folder.resolve()) if Path(backbone).expanduser().is_dir() else backbone}


def _prepare(folder: PreparedFolder, config: KobeRun, inputs: Inputs[Products], resources: Resources) -> Summary:
    sets = inputs.splits
    profiles = profile_products(inputs, resources)

    sample = profiles[0].sample
    scored = _spread(profiles[-1].sample, config.instruct.scored_products)
    is_scored = np.isin(title_hashes(split_keys(sample)), title_hashes(split_keys(scored)))
    if is_scored.all():  # A catalogue this small cannot spare them.
        is_scored[:] = False
    terms = LearntTerms(word_list=word_list_in_force(config, inputs.parent))
    voice = choose_voice(sample.filter(~is_scored), Guard(terms), config.instruct.examples)
    labels = labels_of(profiles[0])

    with writing(folder.model_files) as scratch:
        save_voice(scratch, voice)
        save_titles(scratch, [title_hashes(pl.Series([each.product.title or "" for each in voice], dtype=pl.String))])
        write_json(scratch / files.LABELS, asdict(labels))
        write_json(scratch / files.GUARD, asdict(terms))
    word_counts = WordCounts.of([product.subject for product in product_texts(sample)] if inputs.store else [])
    (folder.training_files / WORD_COUNTS).write(json.dumps(asdict(word_counts)).encode())
    valid = folder.write_as_read(0, scored.with_columns(facts=pl.lit(None, PRODUCTS["facts"])))

    settled = {"has_attributes": bool(labels.aspects or labels.user_categories), "has_knowledge": bool(inputs.store)}
    fingerprints = {split: each.fingerprint(data) for split, each, data in zip(SPLITS, profiles, sets, strict=False)}
    return Summary({}, {valid: len(scored)}, fingerprints, [], settled, profiles[0].rows)


def _spread(products: pl.DataFrame, count: int) -> pl.DataFrame:
    return products[np.linspace(0, len(products) - 1, min(count, len(products)), dtype=int)]


def choose_voice(products: pl.DataFrame, guard: Guard, count: int) -> list[Example]:
    """Picks the shop's texts that say most of their rows and least beyond them. What they add is put into the row."""
    is_fit = pl.col("description").str.len_chars().is_between(*_VOICE_LENGTHS)
    described = _spread(products.filter(is_fit).unique("description", keep="first", maintain_order=True), _CANDIDATES)

    ranked: list[tuple[int, Example]] = []
    for product, text in zip(product_texts(described), described["description"], strict=True):
        verifier = Verifier(product, guard.lexicon, strictness=CAUTIOUS)
        verdict, covered = verifier.verify(text), sum(verifier.coverage(text))
        is_faulty = verdict.faults or verifier.row_faults or guard.objections_to(text)
        is_contradicted = any(claim.source for claim in verdict.unsupported)
        if covered and not (is_faulty or is_contradicted) and len(verdict.unsupported) <= _MOST_ADDED_FACTS:
            ranked.append((len(verdict.unsupported) - covered, Example(product, text)))
    best = [each for _, each in sorted(ranked, key=lambda pair: pair[0])[:count]]
    return [Example(*ground(each.product, each.description, guard.lexicon, kept_share=1)) for each in best]
