"""Chooses a pretrained encoder, and computes the articles' vectors with it."""

import hashlib
import json
import re
import tempfile
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from safetensors import numpy as safetensors

from modeling.devices import best_device
from modeling.nrms.pretrained import PretrainedEncoder
from workflows.stages.inputs import Resources
from workflows.storage import Location

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_TEXTS_PER_TASK = 1024
_ENGLISH_WORD = re.compile(
    r"\b(the|and|with|from|after|how|why|what|this|that|you|your|says|are|over)\b", re.IGNORECASE
)
# Products' titles have few such words. These others are in other languages too, so they count only in plain ASCII.
_LIKELY_ENGLISH_WORD = re.compile(rf"{_ENGLISH_WORD.pattern}|\b(for|of|by)\b", re.IGNORECASE)
_ASCII_SHARE = 0.95
_ENGLISH_SHARE = 0.2  # Titles count as English if this share of them has such a word. In MIND, about half do.


def encoder_for(titles: Sequence[str]) -> str:
    """Names the pretrained encoder that suits the titles' language."""
    sample = titles[:: 1 + len(titles) // 5000]
    is_ascii = sum(title.isascii() for title in sample) >= _ASCII_SHARE * len(sample)
    word = _LIKELY_ENGLISH_WORD if is_ascii else _ENGLISH_WORD
    english = sum(bool(word.search(title)) for title in sample)
    return ENGLISH if english >= _ENGLISH_SHARE * len(sample) else MULTILINGUAL


def vectors_of(
    texts: Sequence[str], folder: Path, text_tokens: int, resources: Resources, known: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Returns each text's vector from the encoder in `folder`, together with those already `known`.

    New vectors are cached in the storage, for whichever run asks next.
    """
    encoder = PretrainedEncoder(folder, text_tokens, torch.device("cpu"))
    # Texts are sorted by length, so that a batch needs little padding.
    missing = sorted(set(texts) - known.keys(), key=lambda text: (len(text), text))
    if not missing:
        return dict(known)
    key = hashlib.sha256(json.dumps([encoder.fingerprint, missing]).encode()).hexdigest()[:20]
    stored = resources.storage / "vectors" / f"{key}.safetensors"

    if not stored.is_file():
        if len(missing) <= _TEXTS_PER_TASK:
            vectors = encoder.encode(missing)
        else:
            vectors = _encode_in_tasks(missing, folder, text_tokens, resources)
        stored.write(safetensors.save({"vectors": vectors.astype(np.float16)}))
    return {**known, **dict(zip(missing, safetensors.load(stored.read())["vectors"], strict=True))}


def _encode_in_tasks(texts: list[str], folder: Path, text_tokens: int, resources: Resources) -> np.ndarray:
    shared = resources.storage / "vectors" / f"encoder-{uuid.uuid4().hex}"
    try:
        shared.upload(folder)
        tasks = [texts[start : start + _TEXTS_PER_TASK] for start in range(0, len(texts), _TEXTS_PER_TASK)]
        work = _Encode(shared, text_tokens)
        return np.concatenate([*resources.executor.map(work, tasks, "Encoding articles", stateful=True, use_gpus=True)])
    finally:
        shared.remove()


@dataclass(frozen=True)
class _Encode:
    """A task that encodes texts. Each worker downloads and loads the encoder once."""

    folder: Location
    text_tokens: int

    @cached_property
    def _encoder(self) -> PretrainedEncoder:
        with tempfile.TemporaryDirectory() as scratch:
            self.folder.download(Path(scratch))
            encoder = PretrainedEncoder(Path(scratch), self.text_tokens, best_device())
            encoder.encode([""])  # This loads the encoder while its files are still there.
            return encoder

    def __call__(self, texts: list[str]) -> np.ndarray:
        return self._encoder.encode(texts).astype(np.float16)
