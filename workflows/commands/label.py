"""`copydesk label`: writes the catalogue again, with its missing aspects and user categories filled in."""

import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from modeling.kobe.inputs import Labels
from workflows.errors import InputError
from workflows.files.context import ReadContext
from workflows.files.output import check_output
from workflows.products.labels.aspects import AspectLabeller, Seeds
from workflows.products.labels.fitting import fit_classifier
from workflows.products.readers.discovery import Products
from workflows.products.readers.rows import product_texts
from workflows.products.spec import KOBE
from workflows.products.write_back import TABLE_ENDINGS, write_back
from workflows.storage import Location
from workflows.terminal import note, warn

_SAMPLE = 40_000


@dataclass(frozen=True)
class Agreement:
    """How well a labeller agrees with labels that the data already has, and that it did not learn from."""

    rows: int
    agreement: float
    majority: float  # This is what always giving the commonest label would score.

    @classmethod
    def of(cls, given: Sequence[str | None], found: Sequence[str | None]) -> "Agreement | None":
        """Compares the labels on the rows that have a given one. Returns None if no row has."""
        pairs = [pair for pair in zip(given, found, strict=True) if pair[0]]
        if not pairs:
            return None
        agreeing = sum(one == other for one, other in pairs)
        commonest = max(Counter(label for label, _ in pairs).values())
        return cls(rows=len(pairs), agreement=agreeing / len(pairs), majority=commonest / len(pairs))


@dataclass(frozen=True)
class Labelled:
    """The result of labelling a catalogue."""

    rows: int
    added: dict[str, dict[str, int]]  # For each kind of label, this counts how often each value was filled in.
    checks: dict[str, Agreement | None]


def label(path: str, output: Location, seeds: Seeds, context: ReadContext) -> Labelled:
    """Learns labellers from a sample of the catalogue, and writes every product with its missing labels filled in."""
    check_output(output, (*TABLE_ENDINGS, ".jsonl"), path, context)
    data = KOBE.open_screened(path, context)
    sample, known = _samples(data)

    aspect_labeller = AspectLabeller(seeds, sample["description"].to_list())
    own = Labels(aspects=sample["aspect"].drop_nulls().unique().to_list(), user_categories=[])
    category_classifier = fit_classifier(_texts(known), known["user_category"].to_list())
    if not category_classifier:
        note("Too few products have a user category to learn from, so none is added. Label some, or go without.")

    def aspects_of(products: pl.DataFrame) -> list[str | None]:
        return list(map(own.aspect, aspect_labeller.label(products["description"].to_list())))

    def categories_of(products: pl.DataFrame) -> Sequence[str | None]:
        if not category_classifier:
            return [None] * len(products)
        return category_classifier.classify(_texts(products))

    added: dict[str, Counter] = {"aspect": Counter(), "user_category": Counter()}

    def rows() -> Iterator[tuple[int, list[str | None]]]:
        for chunk in data.rows.chunks:
            products = chunk.read()
            aspects = _filled(products["aspect"].to_list(), aspects_of(products), added["aspect"])
            categories = _filled(products["user_category"].to_list(), categories_of(products), added["user_category"])
            for row, aspect, category in zip(products["row"].to_list(), aspects, categories, strict=True):
                yield row, [aspect, category]

    count = write_back(data, output, [context.columns.get(name, name) for name in added], rows(), replace=True)
    if own.aspects and added["aspect"].keys() - set(own.aspects):
        warn(f"The data's own aspects are {', '.join(sorted(own.aspects))}. Give those seed words with --seeds.")

    checks = {"aspect": Agreement.of(sample["aspect"].to_list(), aspects_of(sample)), "user_category": _held_out(known)}
    return Labelled(count, {name: dict(counts.most_common()) for name, counts in added.items()}, checks)


def _samples(data: Products) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Returns an even sample of all the products, and a sample of those that have a user category."""
    stride = 1 + data.rows.lines // _SAMPLE
    samples, labelled = [], []
    for chunk in data.rows.chunks:
        products = chunk.read()
        samples.append(products.gather_every(stride))
        labelled.append(products.drop_nulls("user_category").head(1 + _SAMPLE // len(data.rows.chunks) * stride))
    if not sum(map(len, samples)):
        raise InputError(f"{data.rows.label} has no rows. Give a file that holds data.")
    return pl.concat(samples), pl.concat(labelled)


def _filled(given: Sequence[str | None], guesses: Sequence[str | None], added: Counter) -> list[str | None]:
    """Returns the given labels with a guess in place of each missing one, and counts those guesses in `added`."""
    labels = []
    for before, guess in zip(given, guesses, strict=True):
        if guess and not before:
            added[guess] += 1
        labels.append(before or guess)
    return labels


def _texts(products: pl.DataFrame) -> list[str]:
    return [
        f"{product.source} {text}"
        for product, text in zip(product_texts(products), products["description"], strict=True)
    ]


def _held_out(known: pl.DataFrame) -> Agreement | None:
    """Measures a classifier of user categories on a fifth of the titles, which are kept from its training."""
    is_held = pl.Series([zlib.crc32(each.source.encode()) % 5 == 0 for each in product_texts(known)], dtype=pl.Boolean)
    kept, held = known.filter(~is_held), known.filter(is_held)
    classifier = fit_classifier(_texts(kept), kept["user_category"].to_list())
    return Agreement.of(held["user_category"].to_list(), classifier.classify(_texts(held))) if classifier else None
