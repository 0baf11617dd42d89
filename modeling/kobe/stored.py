"""Reads KOBE's files, in a bundle or in prepared data."""

from pathlib import Path

from modeling import bundle as files
from modeling.kobe.backbones.generator import Generator
from modeling.kobe.backbones.pretrained import untrained
from modeling.kobe.backbones.pretrained_tokenizer import PretrainedTokenizer
from modeling.kobe.backbones.transformer import Kobe
from modeling.kobe.config import KobeConfig
from modeling.kobe.inputs import InputEncoder, Labels
from modeling.kobe.tokenizer import TextTokenizer
from modeling.manifest import read_json


def load_tokenizer(config: KobeConfig, folder: Path) -> TextTokenizer:
    tokenizer_class = PretrainedTokenizer if config.backbone else TextTokenizer
    return tokenizer_class.load(folder / files.TOKENIZER)


def new_model(config: KobeConfig, folder: Path) -> tuple[Generator, InputEncoder]:
    """Builds an untrained model for the tokenizer and the labels in `folder`."""
    tokenizer = load_tokenizer(config, folder)
    labels = Labels(**read_json(folder / files.LABELS))
    model = untrained(config, folder, labels) if config.backbone else Kobe(config, len(tokenizer), labels)
    return model, InputEncoder(config, tokenizer, labels)
