"""`copydesk predict`: writes a model's answer for every row of a data set, in input order."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import TypeAdapter

from modeling.manifest import MANIFEST
from workflows import environment
from workflows.commands.specs import SPECS
from workflows.errors import InputError
from workflows.files.chunks import Chunk
from workflows.files.context import ReadContext
from workflows.files.output import check_output, is_input
from workflows.news.spec import NRMS
from workflows.products.answers import extras_in, paired
from workflows.products.in_place import IN_PLACE_ENDINGS, InPlace
from workflows.products.memory import memory_of
from workflows.products.predict import TextPredictions
from workflows.products.review import remove_review, review_file
from workflows.products.spec import KOBE
from workflows.products.worklist import Worklist, wanted_in
from workflows.stages.findings import enforce
from workflows.stages.handle import ModelHandle
from workflows.stages.inputs import ModelData
from workflows.stages.spec import ModelSpec, Predictions
from workflows.storage import Location
from workflows.terminal import note, progress_bar, tracked, warn

_SHARDS_WITHOUT_RAY = 2


@dataclass(frozen=True)
class Written:
    """What `predict` did with a catalogue. The fields are keys of its `--json` output."""

    rows: int
    statuses: dict[str, int]
    reused: int
    skipped: int
    review_file: str | None


def predict_ranks(model: ModelHandle, path: str, output: Location, context: ReadContext) -> int:
    """Writes the ranks of each impression's candidates, whole or not at all, and returns the number of impressions."""
    check_output(output, NRMS.output_endings, path, context)
    log = _open(NRMS, path, context)
    predictions = NRMS.predictions(model, log, context, {})
    chunks = log.rows.chunks
    if len(chunks) <= _SHARDS_WITHOUT_RAY:
        answers = [predictions.answer(chunk) for chunk in tracked(chunks, "Predicting", len(chunks))]
        return predictions.write(answers, log, output)
    with _answers_from_ray(predictions, chunks, model, [_settings(model, predictions, {}), log.digest]) as shards:
        return predictions.write(shards, log, output)


def predict_texts(
    model: ModelHandle,
    path: str,
    output: Location,
    context: ReadContext,
    options: dict[str, Any],
    in_place: bool = False,
    only_empty: bool = False,
) -> Written:
    """Writes a text for each product, whole or not at all. The `options` go into each request."""
    check_output(output, IN_PLACE_ENDINGS if in_place else KOBE.output_endings, path, context)
    review = review_file(output)
    if in_place:
        check_output(review, (".csv",), path, context)
    context.in_place = in_place
    data = _open(KOBE, path, context)
    shop_file = InPlace.plan(data, output, extras_in(options), only_empty) if in_place else None

    predictions = KOBE.predictions(model, data, context, options)
    assert isinstance(predictions, TextPredictions)
    settings = _settings(model, predictions, options)
    held_back = 0
    with ExitStack() as stack:
        memory = stack.enter_context(memory_of(output, environment.storage(), settings))
        work = Worklist(data, wanted_in(data, only_empty), memory)
        if work.reused:
            note(f"Reusing the answers for {work.reused:,} unchanged product(s), and describing {work.due:,}.")
        else:
            note(f"Describing {work.due:,} product(s).")
        if work.due <= _SHARDS_WITHOUT_RAY * KOBE.rows_per_shard:
            fresh = _describe_here(predictions, work)
        else:
            predictions.unload()
            fresh = stack.enter_context(_answers_from_ray(predictions, work.chunks, model, [settings, work.digest()]))
        if shop_file:
            held_back = shop_file.write(paired(work.joined(fresh), data))
        else:
            predictions.write(work.joined(fresh), data, output)
            if output.name.lower().endswith(IN_PLACE_ENDINGS) and not is_input(review, path, context):
                remove_review(review)  # The file that it was about has just been replaced.

    for warning, count in work.warnings.most_common(5):
        warn(f"{count:,} product(s): {warning}")
    listed = str(review) if held_back else None
    return Written(sum(work.statuses.values()), work.statuses, work.reused, work.skipped, listed)


def predict_feeds(model: ModelHandle, path: str, since: str | None, output: Location, context: ReadContext) -> int:
    """Writes a recommender's feed for each visit of a log, and returns their number. A replay is one process."""
    from workflows.news.feed.predict import write_feeds

    check_output(output, (".jsonl",), path, context)
    start = None if since is None else _seconds(since, context.options.timezone)
    log = NRMS.open_screened(path, context, needs_answers=False)
    if not log.rows.lines:
        raise InputError(f"{log.rows.label} has no rows. Give a file that holds data.")
    return write_feeds(model.load(), log, start, output)


def _seconds(since: str, zone: str | None) -> float:
    try:
        is_compact_date = len(since) == len("20250601")  # Pydantic would take it for seconds.
        moment = datetime.fromisoformat(since) if is_compact_date else TypeAdapter(datetime).validate_python(since)
    except ValueError:
        raise InputError(
            f"--since {since} is not a time. Write 2025-06-01, 2025-06-01T08:00Z or epoch seconds."
        ) from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(zone or "UTC"))).timestamp()


def _open(spec: ModelSpec[Any, ModelData], path: str, context: ReadContext) -> ModelData:
    data = spec.open_screened(path, context, needs_answers=False, chunk_lines=spec.rows_per_shard)
    if not data.rows.lines:
        raise InputError(f"{data.rows.label} has no rows. Give a file that holds data.")
    return data


def _settings(model: ModelHandle, predictions: Predictions, options: dict[str, Any]) -> list[Any]:
    """Gives, as JSON values, all that the answers depend on beside the data."""
    return [model.reference, model.int8, (model.folder() / MANIFEST).read_text(), predictions.cache_key(), options]


def _describe_here(predictions: TextPredictions, work: Worklist) -> Iterator[bytes]:
    """Describes the products that are due in this process, so that an interruption costs one batch at most."""
    batches = []
    with progress_bar() as bar:
        task = bar.add_task("Describing", total=work.due, detail="")
        for batch in work.saved(batch for chunk in work.chunks for batch in predictions.answer_in_batches(chunk)):
            batches.append(batch)
            bar.advance(task, batch.count(b"\n"))
    return iter(batches)


@contextmanager
def _answers_from_ray(
    predictions: Predictions, chunks: list[Chunk], model: ModelHandle, key: list[Any]
) -> Iterator[Iterator[bytes]]:
    """Gives each chunk's answers. Their shards are removed on success, and otherwise serve a run with the same key."""
    name = hashlib.sha256(json.dumps([*key, SPECS[model.kind].rows_per_shard]).encode()).hexdigest()[:20]
    shards = _Shards(environment.storage() / "predictions" / name, predictions)
    missing = shards.missing(chunks)
    if len(missing) < len(chunks):
        note(f"Carrying on: {len(chunks) - len(missing):,} of {len(chunks):,} shards are already done.")
    if missing:
        _write_in_ray(shards, missing, model)
    yield (shards.file(chunk).read() for chunk in chunks)
    shards.folder.remove()


@dataclass(frozen=True)
class _Shards:
    """Each chunk's answers as a file in storage, so that an interrupted job can carry on."""

    folder: Location
    predictions: Predictions

    def file(self, chunk: Chunk) -> Location:
        return self.folder / f"{chunk.index:07}"

    def missing(self, chunks: list[Chunk]) -> list[Chunk]:
        finished = {file.name for file in self.folder.children()}
        return [chunk for chunk in chunks if self.file(chunk).name not in finished]

    def write(self, chunk: Chunk) -> None:
        self.file(chunk).write(self.predictions.answer(chunk))


def _write_in_ray(shards: _Shards, chunks: list[Chunk], model: ModelHandle) -> None:
    from workflows.cluster import hardware, preflight, ray_data, session  # Small inputs never pay for importing Ray.

    with preflight.shared_storage() as storage, session.ray_session():
        data = preflight.readable_file("the data", chunks[0].parts[0].file)
        enforce(preflight.check_nodes([storage, data, *preflight.model_requirements(model)]))
        use_gpus = hardware.gpu_supply().usable >= 1
        shards = replace(shards, predictions=shards.predictions.with_model(replace(model, use_gpu=use_gpus)))
        for _ in ray_data.map_in_ray(shards.write, chunks, "Predicting", stateful=True, use_gpus=use_gpus):
            pass
