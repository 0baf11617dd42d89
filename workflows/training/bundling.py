"""From a checkpoint and its prepared data to a bundle."""

import shutil
from dataclasses import asdict
from pathlib import Path

from knowledge.embedded import EmbeddedStore
from knowledge.store import Store
from modeling import bundle as files
from modeling.bundle import Bundle
from modeling.checkpoint import BEST_WEIGHTS
from modeling.manifest import write_json
from workflows.config import NrmsRun, RunConfig
from workflows.prepare.prepared import Prepared


def make_bundle(folder: Path, checkpoint: Path, config: RunConfig, prepared: Prepared, store: Store | None) -> Bundle:
    prepared.folder.model_files.download(folder)
    shutil.copyfile(checkpoint / BEST_WEIGHTS, folder / files.WEIGHTS)
    settings = asdict(config)
    write_json(folder / files.CONFIG, {name: settings[name] for name in ("model", "decode") if name in settings})
    if isinstance(store, EmbeddedStore):
        shutil.copyfile(store.path, folder / files.KNOWLEDGE_STORE)
    return Bundle.seal(folder, "nrms" if isinstance(config, NrmsRun) else "kobe")
