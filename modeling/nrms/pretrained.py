"""NRMS over a pretrained text encoder. Every new weight starts at 0, where the score is plain similarity.

Shapes are as in `modeling/nrms/model.py`.
"""

import hashlib
import threading
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor, nn

from modeling import hub
from modeling.cpu.inference import optimize_for_inference
from modeling.cpu.linear import Linear
from modeling.manifest import checksums, read_json, write_json
from modeling.nrms.batches import pack_lists
from modeling.nrms.config import NrmsConfig
from modeling.nrms.model import AdditivePooling, Lists, Nrms, Recency, SelfAttention
from modeling.nrms.recipe import DENSE_WEIGHTS, copy_recipe
from modeling.nrms.texts import TextEncoder
from modeling.rows import Ragged

TUNED_PREFIX = "news.backbone."  # The names of a tuned encoder's weights start with this in a checkpoint.

_USE = "use.json"  # This file says how the model's outputs become one vector.
_SHARPNESS = 4.0  # Unscaled cosines are too close together for a softmax.


class Backbone(nn.Module):
    """A pretrained network that gives each text a unit vector, by its own pooling and any Dense layers."""

    def __init__(self, folder: Path, use: Mapping[str, Any]) -> None:
        super().__init__()
        self.backbone = hub.load_encoder(folder)
        self._pooling = use.get("pooling") or ("cls" if use["first_token"] else "mean")
        self._activations = use.get("dense", [])
        # The Dense layers are never tuned, so they are no part of a checkpoint.
        for name, weight in (load_file(folder / DENSE_WEIGHTS) if self._activations else {}).items():
            self.register_buffer(f"dense_{name.replace('.', '_')}", weight.clone(), persistent=False)

    def forward(self, tokens: Lists) -> Tensor:
        mask_NL = tokens.mask_GL
        ids_NL = tokens.pad(tokens.places_T).masked_fill(~mask_NL, self.backbone.config.pad_token_id or 0)
        states_NLD = self.backbone(input_ids=ids_NL, attention_mask=mask_NL.long()).last_hidden_state.float()
        vectors_ND = self._pool(states_NLD, mask_NL.unsqueeze(2))
        for at, activation in enumerate(self._activations):
            weight, bias = self.get_buffer(f"dense_{at}_weight"), getattr(self, f"dense_{at}_bias", None)
            vectors_ND = getattr(nn, activation)()(F.linear(vectors_ND, weight, bias))
        return F.normalize(vectors_ND.float())

    def _pool(self, states_NLD: Tensor, mask_NL1: Tensor) -> Tensor:
        if self._pooling == "cls":
            return states_NLD[:, 0]
        if self._pooling == "max":
            return states_NLD.masked_fill(~mask_NL1, -torch.inf).amax(1)
        sums_ND = (states_NLD * mask_NL1).sum(1)
        return sums_ND / mask_NL1.sum(1) if self._activations else sums_ND  # Only a Dense layer minds the scale.


class PretrainedEncoder(TextEncoder):
    """A pretrained text encoder in a folder. It is loaded on first use, since Transformers takes seconds to import."""

    texts_at_once = 64

    def __init__(
        self, folder: Path, text_tokens: int, device: torch.device, trainable: bool = False, int8: bool = False
    ) -> None:
        self._folder = folder
        self._device = device
        self._trainable = trainable
        self._int8 = int8
        self._use = read_json(folder / _USE)
        self.size = self._use["size"]
        self._text_tokens = min(text_tokens, self._use["most_tokens"])

        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(self._text_tokens)
        self._tokenizer.encode_special_tokens = True  # A "[SEP]" in a headline is ordinary text.

        self._module: Backbone | None = None
        self._loading = threading.Lock()

    @cached_property
    def fingerprint(self) -> str:
        """Hashes the encoder's files and token limit. Encoders with the same fingerprint give the same vectors."""
        return hashlib.sha256(repr([checksums(self._folder), self._text_tokens]).encode()).hexdigest()[:32]

    @property
    def module(self) -> Backbone:
        with self._loading:
            if self._module is None:
                module = Backbone(self._folder, self._use).to(self._device)
                self._module = module if self._trainable else optimize_for_inference(module, self._int8)
        return self._module

    def tokens(self, texts: Sequence[str]) -> Ragged:
        prefixed = [self._use.get("prefix", "") + text for text in texts]
        return Ragged.of(text.ids or [0] for text in self._tokenizer.encode_batch_fast(prefixed))

    def pack(self, tokens: Ragged) -> Lists:
        return pack_lists(tokens, next(self.module.parameters()).device)

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """Encodes texts, rounded as stored vectors are, so that it makes no difference whether a vector was stored."""
        return super().encode(texts).astype(np.float16).astype(np.float32)


def copy_encoder(name: str, folder: Path) -> None:
    """Copies all that is needed of an encoder into `folder`. The `name` is a Hugging Face name or a folder."""
    source = hub.locate(name)
    model, tokenizer = hub.load_encoder(source), hub.load_tokenizer(source)
    model.save_pretrained(folder)
    tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"), pretty=False)

    most_tokens = getattr(model.config, "max_position_embeddings", 514) - 2  # RoBERTa skips two positions.
    write_json(
        folder / _USE, copy_recipe(name, source, folder, model.config.hidden_size) | {"most_tokens": most_tokens}
    )


def store_tuned(weights: Mapping[str, Tensor], folder: Path) -> None:
    """Replaces the weights in an encoder's folder with those from a checkpoint."""
    model = hub.load_encoder(folder)
    model.load_state_dict({name.removeprefix(TUNED_PREFIX): each for name, each in weights.items()}, assign=True)
    model.save_pretrained(folder)


class ResidualUserEncoder(nn.Module):
    """A user encoder in which the paper's two layers are a correction to the mean of the history.

    The vector `appeal` is the taste that all readers share.
    """

    def __init__(self, config: NrmsConfig, size: int) -> None:
        super().__init__()
        self.attention = SelfAttention(size, config)
        self.correction = Linear(config.heads * config.head_size, size, bias=False)
        self.pooling = AdditivePooling(size, config)
        for weight in (self.correction.weight, self.pooling.query.weight):
            nn.init.zeros_(weight)
        self.recency = Recency(config)
        self.appeal = nn.Parameter(torch.zeros(size))
        self.sharpness = nn.Parameter(torch.zeros(1))

    def forward(self, news_ND: Tensor, histories: Lists) -> Tensor:
        states_TD = news_ND.index_select(0, histories.places_T) + self.correction(self.attention(news_ND, histories))
        taste_BD = F.normalize(self.pooling(states_TD, histories, self.recency(histories)))
        return _SHARPNESS * self.sharpness.exp() * taste_BD + self.appeal


def pretrained_nrms(config: NrmsConfig, encoder: PretrainedEncoder, tuning: bool = False) -> Nrms:
    """Builds NRMS over an encoder. The model holds the encoder only for tuning, and otherwise takes its vectors."""
    return Nrms(config, encoder.module if tuning else nn.Identity(), ResidualUserEncoder(config, encoder.size))
