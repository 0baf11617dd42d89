"""The steps before and after the training loop that are particular to KOBE."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

from knowledge.embedded import EmbeddedStore
from knowledge.store import Store
from knowledge.words import WordCounts
from modeling import bundle as files
from modeling.kobe.backbones.transformer import Kobe
from modeling.kobe.stored import new_model
from modeling.kobe.task import KobeTask
from modeling.manifest import write_json
from serve.products.facts import KnowledgeRecord
from workflows.products.config import KobeRun
from workflows.products.prepare import WORD_COUNTS
from workflows.stages.prepared import Prepared


def new_task(config: KobeRun, prepared: Prepared, model_files: Path, training_files: Path) -> KobeTask:
    """Builds a new KOBE model, and the task that trains and validates it."""
    model, input_encoder = new_model(config.model, model_files)
    if isinstance(model, Kobe) and (training_files / files.WEIGHTS).exists():
        model.mute_attributes_and_knowledge()  # The parent's weights then replace those that it has.
    return KobeTask(model, input_encoder.tokenizer, prepared.valid, config.decode)


def store_knowledge(folder: Path, store: Store, prepared: Prepared) -> None:
    """Records in a bundle which knowledge it was trained with. An embedded store goes into the bundle too."""
    word_counts = WordCounts(**json.loads((prepared.folder.training_files / WORD_COUNTS).read()))
    write_json(folder / files.KNOWLEDGE, asdict(KnowledgeRecord.of_store(store, word_counts)))
    if isinstance(store, EmbeddedStore):
        shutil.copyfile(store.path, folder / files.KNOWLEDGE_STORE)
