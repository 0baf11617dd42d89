"""From a checkpoint and its prepared data to a bundle."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

from knowledge.embedded import EmbeddedStore
from knowledge.store import Store
from knowledge.words import WordCounts
from modeling import bundle as files
from modeling.bundle import Bundle
from modeling.checkpoint import BEST_WEIGHTS
from modeling.manifest import write_json
from serve.facts import KnowledgeRecord
from workflows.config import NrmsRun, RunConfig
from workflows.prepare.prepared import Prepared
from workflows.prepare.products import WORD_COUNTS


def make_bundle(
    folder: Path, checkpoint: Path, preset: str, config: RunConfig, prepared: Prepared, store: Store | None
) -> Bundle:
    prepared.folder.model_files.download(folder)
    shutil.copyfile(checkpoint / BEST_WEIGHTS, folder / files.WEIGHTS)
    settings = asdict(config)
    sections = {name: settings[name] for name in ("model", "decode") if name in settings}
    write_json(folder / files.CONFIG, {"preset": preset, **sections})
    if store:
        word_counts = WordCounts(**json.loads((prepared.folder.training_files / WORD_COUNTS).read()))
        write_json(folder / files.KNOWLEDGE, asdict(KnowledgeRecord.of_store(store, word_counts)))
    if isinstance(store, EmbeddedStore):
        shutil.copyfile(store.path, folder / files.KNOWLEDGE_STORE)
    return Bundle.seal(folder, "nrms" if isinstance(config, NrmsRun) else "kobe")
