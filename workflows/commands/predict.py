"""`copydesk predict`: writes a model's answer for every row of a data set, in input order."""

import hashlib
import json
from dataclasses import dataclass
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
from workflows.files.output import check_output
from workflows.news.spec import NRMS
from workflows.stages.findings import enforce
from workflows.stages.handle import ModelHandle
from workflows.stages.spec import Predictions
from workflows.storage import Location
from workflows.terminal import note, tracked

_SHARDS_WITHOUT_RAY = 2


def predict(model: ModelHandle, path: str, output: Location, context: ReadContext, **options: Any) -> int:
    """Writes the answers, whole or not at all, and returns their number. The `options` go into each request."""
    spec = SPECS[model.kind]
    check_output(output, spec.output_endings, path, context)
    data = spec.open_screened(path, context, needs_answers=False, chunk_lines=spec.rows_per_shard)
    if not data.rows.lines:
        raise InputError(f"{data.rows.label} has no rows. Give a file that holds data.")

    predictions = spec.predictions(model, data, context, options)
    chunks = data.rows.chunks
    if len(chunks) <= _SHARDS_WITHOUT_RAY:
        return predictions.write(map(predictions.answer, tracked(chunks, "Predicting", len(chunks))), data, output)

    # Finished shards are reused only for the same model, input and options.
    manifest = (model.folder() / MANIFEST).read_text()
    key = [model.reference, model.int8, manifest, data.digest, predictions.cache_key(), options, spec.rows_per_shard]
    name = hashlib.sha256(json.dumps(key).encode()).hexdigest()[:20]
    shards = _Shards(environment.storage() / "predictions" / name, predictions)

    missing = shards.missing(chunks)
    if len(missing) < len(chunks):
        note(f"Carrying on: {len(chunks) - len(missing):,} of {len(chunks):,} shards are already done.")
    if missing:
        _write_in_ray(shards, missing, model)
    rows = predictions.write((shards.file(chunk).read() for chunk in chunks), data, output)
    shards.folder.remove()
    return rows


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
    from workflows.cluster import preflight, ray_data, session  # Small inputs never pay for importing Ray.

    with preflight.shared_storage() as storage, session.ray_session():
        data = preflight.readable_file("the data", chunks[0].parts[0].file)
        enforce(preflight.check_nodes([storage, data, *preflight.model_requirements(model)]))
        for _ in ray_data.map_in_ray(shards.write, chunks, "Predicting", stateful=True, use_gpus=True):
            pass
