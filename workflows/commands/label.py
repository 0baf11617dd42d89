"""`copydesk label`: the catalogue again, with its missing aspects and user categories filled in."""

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
from workflows.products.readers.rows import product_texts
from workflows.products.spec import KOBE
from workflows.products.write_back import TABLE_ENDINGS, write_back
from workflows.storage import Location
from workflows.terminal import note, warn

_SAMPLE = 40_000


@dataclass(frozen=True)
class Agreement:
    """With labels that the data already has, and that the labeller did not learn from."""

    rows: int
    agreement: float
    majority: float  # what always giving the commonest label would score

    @classmethod
    def of(cls, given: Sequence[str | None], found: Sequence[str | None]) -> "Agreement | None":
        if not (pairs := [pair for pair in zip(given, found, strict=True) if pair[0]]):
            return None
        commonest = Counter(label for label, _ in pairs).most_common(1)[0][1]
        return cls(len(pairs), sum(one == other for one, other in pairs) / len(pairs), commonest / len(pairs))


@dataclass(frozen=True)
class Labelled:
    rows: int
    added: dict[str, dict[str, int]]  # for each kind of label, how often each value was filled in
    checks: dict[str, Agreement | None]


def label(path: str, output: Location, seeds: Seeds, context: ReadContext) -> Labelled:
    check_output(output, (*TABLE_ENDINGS, ".jsonl"), path, context)
    data = KOBE.open_screened(path, context)
    stride = 1 + data.rows.lines // _SAMPLE
    samples, labelled = [], []
    for products in (chunk.read() for chunk in data.rows.chunks):
        samples.append(products.gather_every(stride))
        labelled.append(products.drop_nulls("user_category").head(1 + _SAMPLE // len(data.rows.chunks) * stride))
    if not sum(map(len, samples)):
        raise InputError(f"{data.rows.label} has no rows. Give a file that holds data.")
    sample, known = pl.concat(samples), pl.concat(labelled)
    aspects, own = (
        AspectLabeller(seeds, sample["description"].to_list()),
        Labels(sample["aspect"].drop_nulls().unique().to_list(), []),
    )
    audiences = fit_classifier(_texts(known), known["user_category"].to_list())
    if not audiences:
        note("Too few products have a user category to learn from, so none is added. Label some, or go without.")

    def aspects_of(products: pl.DataFrame) -> list[str | None]:
        return list(map(own.aspect, aspects.label(products["description"].to_list())))

    added: dict[str, Counter] = {"aspect": Counter(), "user_category": Counter()}

    def rows() -> Iterator[tuple[int, list[str | None]]]:
        for products in (chunk.read() for chunk in data.rows.chunks):
            found = aspects_of(products), audiences.classify(_texts(products)) if audiences else [None] * len(products)
            for (row, *given), *guesses in zip(products.select("row", *added).rows(), *found, strict=True):
                for counts, before, guess in zip(added.values(), given, guesses, strict=True):
                    counts.update([guess] if guess and not before else [])
                yield row, [before or guess for before, guess in zip(given, guesses, strict=True)]

    count = write_back(data, output, [context.columns.get(name, name) for name in added], rows(), replace=True)
    if own.aspects and added["aspect"].keys() - set(own.aspects):
        warn(f"The data's own aspects are {', '.join(sorted(own.aspects))}. Give those seed words with --seeds.")
    checks = {"aspect": Agreement.of(sample["aspect"].to_list(), aspects_of(sample)), "user_category": _held_out(known)}
    return Labelled(count, {name: dict(counts.most_common()) for name, counts in added.items()}, checks)


def _texts(products: pl.DataFrame) -> list[str]:
    return [
        f"{product.source} {text}"
        for product, text in zip(product_texts(products), products["description"], strict=True)
    ]


def _held_out(known: pl.DataFrame) -> Agreement | None:
    """Of a classifier that a fifth of the titles were kept from."""
    is_held = pl.Series([zlib.crc32(each.source.encode()) % 5 == 0 for each in product_texts(known)], dtype=pl.Boolean)
    kept, held = known.filter(~is_held), known.filter(is_held)
    classifier = fit_classifier(_texts(kept), kept["user_category"].to_list())
    return Agreement.of(held["user_category"].to_list(), classifier.classify(_texts(held))) if classifier else None
