"""`copydesk predict`: a model's answer for every row of a data set, in input order."""

import json
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from modeling.nrms.ranker import Ranker
from serve.predictors import Predictor
from serve.recommender import Recommender
from workflows.batch import describe_products, rank_impressions, ranker_for
from workflows.console import tracked
from workflows.errors import InputError
from workflows.readers.data import Data
from workflows.readers.lines import Chunk
from workflows.storage import Location

ENDINGS = {"nrms": ".txt", "kobe": ".jsonl"}


def predict(predictor: Predictor, data: Data, output: Location) -> int:
    """Write the answers, whole or not at all, and return their number."""
    kind = predictor.card.kind
    if not output.name.lower().endswith(ENDINGS[kind]) or output.is_folder():
        raise InputError(f"Cannot write {kind}'s answers to {output}. Give a file that ends in {ENDINGS[kind]}.")
    answer, rows = _Lines(predictor, data.articles), 0
    with output.create() as file:
        for chunk in tracked(data.rows.chunks, "Predicting", len(data.rows.chunks)):
            lines = answer(chunk)
            file.write("".join(f"{line}\n" for line in lines).encode())
            rows += len(lines)
    return rows


@dataclass(frozen=True)
class _Lines:
    predictor: Predictor
    articles: pl.DataFrame

    @cached_property
    def _ranker(self) -> Ranker:
        assert isinstance(self.predictor, Recommender)
        return ranker_for(self.predictor, self.articles)

    def __call__(self, chunk: Chunk) -> list[str]:
        rows = chunk.read()
        if isinstance(self.predictor, Recommender):
            ranks = rank_impressions(self._ranker, rows).tolist()
            return [
                f"{name} [{','.join(map(str, each))}]" for name, each in zip(rows["impression"], ranks, strict=True)
            ]
        return [
            json.dumps(
                {
                    "title": title,
                    "description": answer.descriptions[0].text,
                    **answer.model_dump(exclude={"descriptions"}),
                },
                ensure_ascii=False,
            )
            for title, answer in zip(rows["title"], describe_products(self.predictor, rows), strict=True)
        ]
