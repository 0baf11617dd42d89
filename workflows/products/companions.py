"""Writes what a KOBE bundle learns from a sample of its data without training: its guard, classifiers and examples."""

from dataclasses import asdict
from pathlib import Path

import polars as pl

from modeling import bundle as files
from modeling.kobe.classifier import load_classifiers, save_classifiers
from modeling.kobe.guard.claims import LearntTerms
from modeling.kobe.guard.lexicon import read_word_list
from modeling.manifest import write_json
from workflows.products.config import KobeRun
from workflows.products.labels.fitting import fit_classifier
from workflows.products.readers.rows import LABELS, product_texts
from workflows.stages.parent import Parent
from workflows.storage import Location

_EXAMPLES = 20_000


def word_list_of(config: KobeRun) -> str | None:
    """Returns the text of the user's word list for the guard, if the config names one."""
    if not config.data.word_list:
        return None
    file = Location.parse(config.data.word_list)
    return read_word_list(file.read(), str(file))


def word_list_in_force(config: KobeRun, parent: Parent | None) -> str:
    """Returns the config's word list, or else that of the model that training starts from."""
    return word_list_of(config) or (LearntTerms.load(parent.file(files.GUARD)).word_list if parent else "")


def write_companions(folder: Path, sample: pl.DataFrame, config: KobeRun, parent: Parent | None) -> None:
    """Writes the guard's terms, the examples and the classifiers.

    A parent's brands are kept, and so are its word list and classifiers unless new ones replace them.
    """
    sample = sample.gather_every(1 + len(sample) // (_EXAMPLES + 1))
    products = product_texts(sample)
    descriptions = sample["description"].to_list()
    sources = [product.source for product in products]

    before = LearntTerms.load(parent.file(files.GUARD)) if parent else LearntTerms()
    learnt = LearntTerms.from_data(products, descriptions, word_list_in_force(config, parent))
    write_json(folder / files.GUARD, asdict(learnt) | {"brands": sorted({*before.brands, *learnt.brands})})
    write_json(folder / files.EXAMPLES, {"sources": sources, "descriptions": descriptions})

    classifiers = load_classifiers(parent.file(files.CLASSIFIERS)) if parent else {}
    for label in LABELS:
        for name, texts in (("source", sources), ("description", descriptions)):
            if classifier := fit_classifier(texts, sample[label].to_list()):
                classifiers[f"{name}.{label}"] = classifier
    if classifiers:
        save_classifiers(classifiers, folder / files.CLASSIFIERS)
