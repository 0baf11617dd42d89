"""Checks a set of products for problems that would spoil training or its scores."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from knowledge.retrieval import Retriever
from modeling.kobe.config import KobeConfig
from modeling.kobe.tokenizer import TextTokenizer
from modeling.kobe.writing.plain import has_facts
from workflows.products.readers.discovery import Products
from workflows.products.readers.rows import LABELS, product_texts
from workflows.products.variants import keys_of
from workflows.stages.findings import Finding
from workflows.stages.profile import DataProfile, hashes_of

_MEASURED = 1000
_MOST_LABELS = 1000
_MOST_BARE = 0.2


def inspect(products: pl.DataFrame, _: int) -> DataProfile:
    """Profiles one chunk of products."""
    labels = {(name, value): n for name in LABELS for value, n in products[name].drop_nulls().value_counts().rows()}
    keys = {
        "id": hashes_of(products.select("id").drop_nulls()),
        "row": hashes_of(products.drop("row", "facts")),
        **keys_of(products),
    }
    sample = products.select("title", "attributes", "description", *LABELS, has_facts=pl.col("facts").list.len() > 0)
    return DataProfile([sample], Counter(labels), [keys])


def learn_tokenizer(sample: pl.DataFrame, size: int) -> TextTokenizer:
    """Trains a tokenizer on a sample's distinct inputs and on its descriptions."""
    sources = dict.fromkeys(product.source for product in product_texts(sample))
    return TextTokenizer.train([*sources, *sample["description"].drop_nulls()], size)


def findings(
    sets: Sequence[Products],
    profiles: Sequence[DataProfile],
    config: KobeConfig,
    tokenizer: TextTokenizer,
    retriever: Retriever | None,
) -> list[Finding]:
    """Runs every check. The training data comes first in `sets`, and then any validation data."""
    found = [finding for data, each in zip(sets, profiles, strict=True) for finding in _of_one(data, each)]
    if len(profiles) > 1:
        found.append(_overlap(train=profiles[0], valid=profiles[1]))
    elif profiles[0].rows - profiles[0].repeats("title") < 2:
        found.append(Finding("titles", "warn", one_title_only(sets[0].rows.label)))
    return [*found, *_lengths(profiles[0], config, tokenizer), *_coverage(_some(profiles[0]), retriever)]


def one_title_only(name: str) -> str:
    return f"{name} has one title only, so none can be held out. Give more products, or --valid."


def _overlap(train: DataProfile, valid: DataProfile) -> Finding:
    title, stem, text = (np.isin(valid.in_order(key), train.in_order(key)) for key in ("title", "stem", "description"))
    worry = (
        f"{(stem | text).sum():,} validation products overlap with the training data: {title.sum():,} have one of its "
        f"titles, {(stem & ~title).sum():,} are variants of those, and {text.sum():,} have one of its "
        "descriptions. That flatters BLEU. Keep a product's variants together, or leave out --valid."
    )
    return Finding.of("overlap", (stem | text).any(), worry, "No validation title or description is in training.")


def _of_one(data: Products, profile: DataProfile) -> Iterator[Finding]:
    """Checks one set of products by itself: its size, labels and duplicates."""
    name = data.rows.label
    values = Counter(label for label, _ in profile.counts)
    labels = "".join(f", {values[label]:,} values of {label}" for label in LABELS if values[label])
    titles = profile.rows - profile.repeats("title")
    yield Finding("counts", "pass", f"{name} is {data.format}: {profile.rows:,} products, {titles:,} titles{labels}.")

    for label in (label for label in LABELS if values[label] > _MOST_LABELS):
        advice = f"Choose another column with --column {label}=NAME, or none with --column {label}=."
        yield Finding("labels", "warn", f"{name} has {values[label]:,} values of {label}, too many to learn. {advice}")

    rows, ids = profile.repeats("row"), profile.repeats("id")
    repeats = f"{name} repeats {ids:,} ids and {rows:,} whole rows."
    yield Finding.of("duplicates", ids or rows > profile.rows / 20, f"{repeats} Was a file joined in twice?", repeats)


def what_rows_offer(profile: DataProfile) -> list[Finding]:
    """Says how many products have a description, and warns if many give a writer nothing but a title to go by."""
    some = _some(profile)
    bare = sum(not has_facts(product) for product in product_texts(some)) / len(some)
    said = f"{bare:.0%} of products have no fact beyond their title, brand, tags and categories."
    advice = "Their texts can say little. Add attributes such as a material or a size."
    return [
        Finding(
            "descriptions", "pass", f"{some['description'].count() / len(some):.0%} of products have a description."
        ),
        Finding.of("facts", bare > _MOST_BARE, f"{said} {advice}", said),
    ]


def _some(profile: DataProfile) -> pl.DataFrame:
    return profile.sample.gather_every(1 + len(profile.sample) // _MEASURED)


def token_lengths(profile: DataProfile, tokenizer: TextTokenizer) -> dict[str, pl.Series]:
    """Returns the lengths in tokens of a sample of the titles and of the descriptions."""
    some = _some(profile)
    texts = {
        "title": [each.source for each in product_texts(some)],
        "description": some["description"].fill_null("").to_list(),
    }
    return {name: pl.Series(list(map(len, tokenizer.encode(each)))) for name, each in texts.items()}


def _lengths(profile: DataProfile, config: KobeConfig, tokenizer: TextTokenizer) -> Iterator[Finding]:
    for name, lengths in token_lengths(profile, tokenizer).items():
        limit = getattr(config, f"{name}_tokens")
        share = (lengths > limit).sum() / len(lengths)
        truncated = f"{share:.1%} of {name}s are cut to {limit} tokens."
        yield Finding.of(
            "lengths", share > 0.05, f"{truncated} Raise model.{name}_tokens to keep them whole.", truncated
        )


def _coverage(products: pl.DataFrame, retriever: Retriever | None) -> Iterator[Finding]:
    """Checks what share of the products has any facts, if there is knowledge at all."""
    if retriever:
        matched = sum(map(bool, retriever.retrieve([product.subject for product in product_texts(products)])))
    elif products["has_facts"].is_not_null().any():
        matched = int(products["has_facts"].sum())
    else:
        return

    share = f"{matched / len(products):.0%} of products match the knowledge."
    yield Finding.of("knowledge", matched < len(products) / 10, f"Only {share} Is it in their language?", share)
