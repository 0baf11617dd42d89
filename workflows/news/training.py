"""Builds NRMS and its task for the training loop."""

from dataclasses import replace
from pathlib import Path

import torch
from safetensors.torch import load_file

from modeling.nrms.activity import Activity
from modeling.nrms.stored import load_snapshot, new_model
from modeling.nrms.task import NrmsTask
from workflows.news.config import NrmsRun
from workflows.news.prepare import VALID_ACTIVITY
from workflows.news.text_files import WORD_VECTORS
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
