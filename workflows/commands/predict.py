"""`copydesk predict`: a model's answer for every row of a data set, in input order."""

import hashlib
import json
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import polars as pl

from modeling.bundle import CATALOGUE
from modeling.manifest import MANIFEST
from modeling.nrms.activity import Activity
from modeling.nrms.catalogue import Catalogue
from modeling.nrms.ranker import Ranker
from modeling.nrms.stored import load_config
from serve.predictors import Predictor
from serve.products.describer import Describer, own_word_list
from serve.schemas import ModelId
from workflows import environment
from workflows.errors import InputError
from workflows.files.chunks import Chunk
from workflows.files.context import ReadContext
from workflows.files.output import check_output
from workflows.news.predict import activity_in, rank_impressions
from workflows.news.readers import ebnerd
from workflows.news.readers.articles import articles_in
from workflows.products.predict import describe_products
from workflows.products.write_back import ENDINGS as CATALOGUE_ENDINGS
from workflows.products.write_back import write_back
from workflows.stages.data import Data, screened_data
from workflows.stages.findings import enforce
from workflows.stages.handle import ModelHandle
from workflows.storage import Location
from workflows.terminal import note, tracked, warn

ENDINGS = {"nrms": (".txt", ".zip"), "kobe": (".jsonl", *CATALOGUE_ENDINGS)}
SHARD_ROWS = {"nrms": 20_000, "kobe": 1000}  # the most work that an interruption can cost a worker
_SHARDS_WITHOUT_RAY = 2
_ADDED_COLUMNS = ("description", "facts", "warnings", "model_version")


def predict(model: ModelHandle, path: str, output: Location, context: ReadContext, **options: Any) -> int:
    """Write the answers, whole or not at all, and return their number. `options` go into each request."""
    check_output(output, ENDINGS[model.kind], path, context)
    data = screened_data(model.kind, path, context, answers=False, chunk_lines=SHARD_ROWS[model.kind])
    if not data.rows.lines:
        raise InputError(f"{data.rows.label} has no rows. Give a file that holds data.")
    answer, chunks = _Answers(model, data.articles, _exposure(model, data, context), options), data.rows.chunks
    if len(chunks) <= _SHARDS_WITHOUT_RAY:
        return _join(map(answer, tracked(chunks, "Predicting", len(chunks))), output, model, data)
    shards = _Shards(environment.storage() / "predictions" / _key(model, data, options), answer)
    shards.complete(chunks)
    rows = _join((shards.file(chunk).read() for chunk in chunks), output, model, data)
    shards.folder.remove()
    return rows


def _exposure(model: ModelHandle, data: Data, context: ReadContext) -> Activity:
    """What the log showed, and when, if the model asks. Its labels are never read."""
    folder = model.models.locate(model.reference).folder
    if model.kind != "nrms" or not load_config(folder).counts_activity:
        return Activity.none()
    articles = Catalogue.load(folder / CATALOGUE).updated(articles_in(data.articles))
    return Activity.total(context.map(partial(_exposure_in, articles), data.rows.chunks, "Counting"))


def _exposure_in(articles: Catalogue, chunk: Chunk) -> Activity:
    return activity_in(articles, chunk.read())


def _join(shards: Iterable[bytes], output: Location, model: ModelHandle, data: Data) -> int:
    rows, warnings = 0, Counter[str]()

    def counted() -> Iterator[bytes]:
        nonlocal rows
        for shard in shards:
            rows += shard.count(b"\n")
            if model.kind == "kobe":
                warnings.update(warning for line in shard.splitlines() for warning in json.loads(line)["warnings"])
            yield shard

    if output.name.lower().endswith(CATALOGUE_ENDINGS):
        numbers = (row for chunk in data.rows.chunks for row in chunk.read()["row"])
        cells = (_cells(json.loads(line)) for shard in counted() for line in shard.splitlines())
        write_back(data, output, _ADDED_COLUMNS, zip(numbers, cells, strict=True))
    else:
        with _created(output, data) as file:
            for shard in counted():
                file.write(shard)
    for warning, count in warnings.most_common(5):
        warn(f"{count:,} product(s): {warning}")
    return rows


def _cells(answer: dict[str, Any]) -> list[str | None]:
    facts = (": ".join(filter(None, fact.values())) for fact in answer["facts"])
    claims = ("Unsupported {kind}: {text}.".format(**claim) for claim in answer["unsupported"])
    model = ModelId(**answer["model"]).label
    return [answer["description"], "\n".join(facts), "\n".join([*claims, *answer["warnings"]]), model]


@contextmanager
def _created(output: Location, data: Data) -> Iterator[Any]:
    """A .zip is a leaderboard's submission, and each leaderboard has its own name for the file inside."""
    with output.create() as file:
        if output.name.lower().endswith(".zip"):
            name = "predictions.txt" if data.format == ebnerd.NAME else "prediction.txt"
            with (
                zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive,
                archive.open(name, "w", force_zip64=True) as member,
            ):
                yield member
        else:
            yield file


def _key(model: ModelHandle, data: Data, options: dict[str, Any]) -> str:
    """Finished shards are reused only for the same model, input and knowledge."""
    predictor = model.load()
    knowledge = [predictor.knowledge_fingerprint(), own_word_list()] if isinstance(predictor, Describer) else None
    manifest = (model.models.locate(model.reference).folder / MANIFEST).read_text()
    parts = [model.reference, model.int8, manifest, data.digest, knowledge, options, SHARD_ROWS[model.kind]]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:20]


@dataclass(frozen=True)
class _Answers:
    """The lines of output for a chunk. The model is loaded by whichever process first calls this."""

    model: ModelHandle
    articles: pl.DataFrame
    exposure: Activity
    options: dict[str, Any]

    @cached_property
    def _answerer(self) -> Describer | Ranker:
        predictor: Predictor = self.model.load()
        if isinstance(predictor, Describer):
            return predictor
        ranker = predictor.ranker_with(articles_in(self.articles))
        ranker.activity = ranker.activity.followed_by(self.exposure)
        return ranker

    def __call__(self, chunk: Chunk) -> bytes:
        return "".join(f"{line}\n" for line in self._lines(chunk.read())).encode()

    def _lines(self, rows: pl.DataFrame) -> Iterator[str]:
        if isinstance(self._answerer, Ranker):
            for name, ranks in zip(rows["impression"], rank_impressions(self._answerer, rows).tolist(), strict=True):
                yield f"{name} [{','.join(map(str, ranks))}]"
        else:
            for product, answer in zip(
                rows.iter_rows(named=True), describe_products(self._answerer, rows, **self.options), strict=True
            ):
                given = {"id": product["id"], "attributes": product["attributes"] and json.loads(product["attributes"])}
                first = (
                    answer.descriptions[0].model_dump() if answer.descriptions else {"text": None, "unsupported": []}
                )
                written = {"title": product["title"], "description": first["text"], "unsupported": first["unsupported"]}
                fields = written | {name: value for name, value in given.items() if value}
                yield json.dumps(fields | answer.model_dump(exclude={"descriptions"}), ensure_ascii=False)


@dataclass(frozen=True)
class _Shards:
    folder: Location
    answer: _Answers

    def file(self, chunk: Chunk) -> Location:
        return self.folder / f"{chunk.index:07}"

    def complete(self, chunks: list[Chunk]) -> None:
        finished = {file.name for file in self.folder.children()}
        missing = [chunk for chunk in chunks if self.file(chunk).name not in finished]
        if len(missing) < len(chunks):
            note(f"Carrying on: {len(chunks) - len(missing):,} of {len(chunks):,} shards are already done.")
        if missing:
            self._run(missing)

    def _run(self, chunks: list[Chunk]) -> None:
        from workflows.cluster import preflight, ray_data, session  # small inputs never pay for importing Ray

        with preflight.shared_storage() as storage, session.ray_session():
            requirements = [
                storage,
                preflight.readable_file("the data", chunks[0].parts[0].file),
                *self.answer.model.requirements,
            ]
            enforce(preflight.check_nodes(requirements))
            for _ in ray_data.map_in_ray(self._write, chunks, "Predicting", stateful=True, use_gpus=True):
                pass

    def _write(self, chunk: Chunk) -> None:
        self.file(chunk).write(self.answer(chunk))
