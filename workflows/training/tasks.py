"""Builds each model's task from prepared data."""

import tempfile
from dataclasses import replace
from pathlib import Path

import torch
from safetensors.torch import load_file

from modeling import bundle as files
from modeling.kobe import stored as kobe_files
from modeling.kobe.task import KobeTask
from modeling.nrms.activity import Activity
from modeling.nrms.stored import load_snapshot, new_model
from modeling.nrms.task import NrmsTask
from modeling.training.trainer import Task
from workflows.news.prepare import VALID_ACTIVITY
from workflows.news.text_files import WORD_VECTORS
from workflows.stages.config import KobeRun, NrmsRun, RunConfig
from workflows.stages.prepared import Prepared


def build_task(config: RunConfig, prepared: Prepared) -> Task:
    torch.manual_seed(config.train.seed)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        prepared.folder.model_files.download(folder)
        prepared.folder.training_files.download(folder / "training")
        task = _nrms(config, prepared, folder) if isinstance(config, NrmsRun) else _kobe(config, prepared, folder)
        if (inherited := folder / "training" / files.WEIGHTS).exists():
            weights = task.model.state_dict()
            for name, parents in load_file(inherited).items():
                if name in weights:  # a signal may have been switched off
                    weights[name][: len(parents)] = parents  # new words and labels are rows at the end
        return task


def _nrms(config: NrmsRun, prepared: Prepared, folder: Path) -> NrmsTask:
    training = folder / "training"
    model, encoder = new_model(config.model, folder, torch.device("cpu"), tuning=bool(config.model.tune_encoder))
    if (training / WORD_VECTORS).exists():
        given = load_file(training / WORD_VECTORS)
        with torch.no_grad():
            table = model.get_parameter("news.embedding.weight")
            table.normal_(std=given["vectors"].std().item())  # so that words without a vector weigh the same
            table[given["tokens"]] = given["vectors"]
    valid = replace(load_snapshot(folder), activity=Activity.load(training / VALID_ACTIVITY))
    return NrmsTask(model, encoder, load_snapshot(training), prepared.valid, valid, config.train.seed)


def _kobe(config: KobeRun, prepared: Prepared, folder: Path) -> KobeTask:
    model, inputs = kobe_files.new_model(config.model, folder)
    return KobeTask(model, inputs.tokenizer, prepared.valid, config.decode)
