"""NRMS's own steps on either side of the training loop."""

from dataclasses import replace
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from modeling import bundle as files
from modeling.nrms.activity import Activity
from modeling.nrms.catalogue import Catalogue
from modeling.nrms.config import NrmsConfig
from modeling.nrms.pretrained import TUNED_PREFIX, store_tuned
from modeling.nrms.stored import load_snapshot, new_model, save_vectors
from modeling.nrms.task import NrmsTask
from modeling.nrms.texts import texts_of
from workflows.news.config import NrmsRun
from workflows.news.encoder import vectors_of
from workflows.news.prepare import VALID_ACTIVITY
from workflows.news.text_files import WORD_VECTORS
from workflows.stages.inputs import Resources
from workflows.stages.prepared import Prepared


def new_task(config: NrmsRun, prepared: Prepared, model_files: Path, training_files: Path) -> NrmsTask:
    """Builds the model with its training task, and starts it from any word vectors that were prepared."""
    model, encoder = new_model(config.model, model_files, torch.device("cpu"), tuning=bool(config.model.tune_encoder))
    if (training_files / WORD_VECTORS).exists():
        given = load_file(training_files / WORD_VECTORS)
        with torch.no_grad():
            table = model.get_parameter("news.embedding.weight")
            table.normal_(std=given["vectors"].std().item())  # Words without a vector then weigh the same.
            table[given["tokens"]] = given["vectors"]

    valid = replace(load_snapshot(model_files), activity=Activity.load(training_files / VALID_ACTIVITY))
    return NrmsTask(model, encoder, load_snapshot(training_files), prepared.valid, valid, config.train.seed)


def store_tuned_encoder(folder: Path, config: NrmsConfig, resources: Resources) -> None:
    """Stores a tuned encoder in a bundle as a frozen one is: in its own folder, with the catalogue's vectors."""
    weights = {name: weight.clone() for name, weight in load_file(folder / files.WEIGHTS).items()}
    tuned = {name: weights.pop(name) for name in list(weights) if name.startswith(TUNED_PREFIX)}
    store_tuned(tuned, folder / files.ENCODER)
    save_file(weights, folder / files.WEIGHTS)

    catalogue = Catalogue.load(folder / files.CATALOGUE)
    vectors = vectors_of(
        texts_of(catalogue.articles, config), folder / files.ENCODER, config.text_tokens, resources, {}
    )
    save_vectors(folder, catalogue, config, vectors)
