"""Reads and writes NRMS's files, in a bundle or in prepared data."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors import numpy as arrays
from safetensors.torch import load_file

from modeling import bundle as files
from modeling.manifest import read_json, write_json
from modeling.nrms.activity import Activity
from modeling.nrms.catalogue import Catalogue
from modeling.nrms.config import NrmsConfig
from modeling.nrms.feed.config import FeedConfig
from modeling.nrms.feed.events import Events
from modeling.nrms.feed.model import FeedModel
from modeling.nrms.model import Nrms
from modeling.nrms.pretrained import PretrainedEncoder, pretrained_nrms
from modeling.nrms.ranker import CatalogueSnapshot
from modeling.nrms.texts import TextEncoder, WordEncoder, texts_of
from modeling.nrms.tokenizer import WordTokenizer


class StoredFeed(NamedTuple):
    """A bundle's second stage, its settings, and the events that it starts from."""

    model: FeedModel
    config: FeedConfig
    events: Events


def new_model(config: NrmsConfig, folder: Path, device: torch.device, tuning: bool = False) -> tuple[Nrms, TextEncoder]:
    """Builds an untrained model for the tokenizer or the encoder in `folder`."""
    if config.encoder:
        encoder = PretrainedEncoder(folder / files.ENCODER, config.text_tokens, device, tuning)
        return pretrained_nrms(config, encoder, tuning).to(device), encoder
    tokenizer = WordTokenizer.load(folder / files.TOKENIZER)
    model = Nrms.from_scratch(config, len(tokenizer)).to(device)
    return model, WordEncoder(model, tokenizer)


def load_config(folder: Path) -> NrmsConfig:
    return NrmsConfig(**read_json(folder / files.CONFIG)["model"])


def load_model(folder: Path, device: torch.device) -> tuple[Nrms, TextEncoder]:
    model, encoder = new_model(load_config(folder), folder, device)
    model.load_state_dict(load_file(folder / files.WEIGHTS))
    return model.eval(), encoder


def load_snapshot(folder: Path) -> CatalogueSnapshot:
    vectors = arrays.load_file(folder / files.VECTORS)["vectors"] if (folder / files.VECTORS).exists() else None
    return CatalogueSnapshot(Catalogue.load(folder / files.CATALOGUE), Activity.load(folder / files.ACTIVITY), vectors)


def save_vectors(folder: Path, catalogue: Catalogue, config: NrmsConfig, by_text: Mapping[str, np.ndarray]) -> None:
    vectors = np.stack([by_text[text] for text in texts_of(catalogue.articles, config)])
    arrays.save_file({"vectors": vectors.astype(np.float16)}, folder / files.VECTORS)


def load_feed(folder: Path) -> StoredFeed | None:
    """Reads a bundle's feed. One of format 1 or 2 has none, nor has one that was trained with `feed.enabled` off."""
    if not (folder / files.FEED).exists():
        return None
    config = FeedConfig(**read_json(folder / files.CONFIG)["feed"])
    return StoredFeed(FeedModel(**read_json(folder / files.FEED)), config, Events.load(folder / files.EVENTS))


def save_feed(folder: Path, model: FeedModel, events: Events) -> None:
    write_json(folder / files.FEED, asdict(model))
    events.save(folder / files.EVENTS)
