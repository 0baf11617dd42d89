"""From a checkpoint and its prepared data to a bundle."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

from safetensors.torch import load_file, save_file

from knowledge.embedded import EmbeddedStore
from knowledge.store import Store
from knowledge.words import WordCounts
from modeling import bundle as files
from modeling.bundle import Bundle
from modeling.manifest import write_json
from modeling.nrms.catalogue import Catalogue
from modeling.nrms.config import NrmsConfig
from modeling.nrms.pretrained import TUNED_PREFIX, store_tuned
from modeling.nrms.stored import save_vectors
from modeling.nrms.texts import texts_of
from modeling.training.checkpoint import BEST_WEIGHTS
from serve.products.facts import KnowledgeRecord
from workflows import environment
from workflows.news.encoder import vectors_of
from workflows.products.prepare import WORD_COUNTS
from workflows.stages.config import NrmsRun, RunConfig
from workflows.stages.prepared import Prepared


def make_bundle(
    folder: Path, checkpoint: Path, preset: str, config: RunConfig, prepared: Prepared, store: Store | None
) -> Bundle:
    prepared.folder.model_files.download(folder)
    shutil.copyfile(checkpoint / BEST_WEIGHTS, folder / files.WEIGHTS)
    settings = asdict(config)
    sections = {name: settings[name] for name in ("model", "decode") if name in settings}
    write_json(folder / files.CONFIG, {"preset": preset, **sections})
    if isinstance(config, NrmsRun) and config.model.tune_encoder:
        _freeze_encoder(folder, config.model)
    if store:
        word_counts = WordCounts(**json.loads((prepared.folder.training_files / WORD_COUNTS).read()))
        write_json(folder / files.KNOWLEDGE, asdict(KnowledgeRecord.of_store(store, word_counts)))
    if isinstance(store, EmbeddedStore):
        shutil.copyfile(store.path, folder / files.KNOWLEDGE_STORE)
    return Bundle.seal(folder, "nrms" if isinstance(config, NrmsRun) else "kobe")


def _freeze_encoder(folder: Path, config: NrmsConfig) -> None:
    """A tuned encoder is stored as a frozen one is: in its own folder, with the catalogue's vectors."""
    weights = {name: weight.clone() for name, weight in load_file(folder / files.WEIGHTS).items()}
    tuned = {name: weights.pop(name) for name in list(weights) if name.startswith(TUNED_PREFIX)}
    store_tuned(tuned, folder / files.ENCODER)
    save_file(weights, folder / files.WEIGHTS)
    catalogue = Catalogue.load(folder / files.CATALOGUE)
    texts = texts_of(catalogue.articles, config)
    vectors = vectors_of(texts, folder / files.ENCODER, config.text_tokens, environment.storage(), {})
    save_vectors(folder, catalogue, config, vectors)
