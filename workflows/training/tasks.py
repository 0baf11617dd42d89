"""Builds each model's task from prepared data."""

import tempfile
from pathlib import Path

import torch
from safetensors.torch import load_file

from modeling import bundle as files
from modeling.kobe.inputs import Labels
from modeling.kobe.model import Kobe
from modeling.kobe.task import KobeTask
from modeling.kobe.tokenizer import TextTokenizer
from modeling.loop import Task
from modeling.manifest import read_json
from modeling.nrms.catalogue import Catalogue
from modeling.nrms.model import Nrms
from modeling.nrms.task import NrmsTask
from modeling.nrms.tokenizer import WordTokenizer
from workflows.config import KobeRun, NrmsRun, RunConfig
from workflows.prepare.clicks import WORD_VECTORS
from workflows.prepare.prepared import Prepared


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
                weights[name][: len(parents)] = parents  # new words and labels are rows at the end
        return task


def _nrms(config: NrmsRun, prepared: Prepared, folder: Path) -> NrmsTask:
    training = folder / "training"
    tokenizer = WordTokenizer.load(folder / files.TOKENIZER)
    model = Nrms(config.model, len(tokenizer))
    if (training / WORD_VECTORS).exists():
        given = load_file(training / WORD_VECTORS)
        with torch.no_grad():
            table = model.news.embedding.weight
            table.normal_(std=given["vectors"].std().item())  # so that words without a vector weigh the same
            table[given["tokens"]] = given["vectors"]
    catalogue, valid_catalogue = (
        Catalogue.load(training / files.CATALOGUE),
        Catalogue.load(folder / files.CATALOGUE),
    )
    return NrmsTask(model, tokenizer, catalogue, prepared.valid, valid_catalogue, config.train.seed)


def _kobe(config: KobeRun, prepared: Prepared, folder: Path) -> KobeTask:
    tokenizer = TextTokenizer.load(folder / files.TOKENIZER)
    model = Kobe(config.model, len(tokenizer), Labels(**read_json(folder / files.LABELS)))
    return KobeTask(model, tokenizer, prepared.valid, config.decode)
