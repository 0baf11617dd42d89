"""Computes the articles' vectors with a pretrained encoder."""

import hashlib
import json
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
from workflows.files.executor import SerialExecutor
from workflows.stages.inputs import Resources
from workflows.storage import Location

_ENCODING = "Encoding articles"
_TEXTS_PER_TASK = 1024
_TEXTS_WITHOUT_RAY = 100_000  # A run that needs Ray for nothing else encodes this many by itself.


def vectors_of(
    texts: Sequence[str],
    folder: Path,
    text_tokens: int,
    resources: Resources,
    known: Mapping[str, np.ndarray],
    int8: bool = False,
) -> dict[str, np.ndarray]:
    """Returns each text's vector from the encoder in `folder`, together with those already `known`.

    New vectors are cached in the storage, for whichever run asks next.
    """
    encoder = PretrainedEncoder(folder, text_tokens, torch.device("cpu"), int8=int8)
    # Texts are sorted by length, so that a batch needs little padding.
    missing = sorted(set(texts) - known.keys(), key=lambda text: (len(text), text))
    if not missing:
        return dict(known)
    key = hashlib.sha256(json.dumps([encoder.fingerprint, int8, missing]).encode()).hexdigest()[:20]
    stored = resources.storage / "vectors" / f"{key}.safetensors"

    if not stored.is_file():
        tasks = [missing[start : start + _TEXTS_PER_TASK] for start in range(0, len(missing), _TEXTS_PER_TASK)]
        if len(missing) <= (_TEXTS_WITHOUT_RAY if resources.is_alone else _TEXTS_PER_TASK):
            vectors = np.concatenate([*SerialExecutor().map(encoder.encode, tasks, _ENCODING)])
        else:
            vectors = _encode_on_workers(tasks, folder, text_tokens, resources, int8)
        stored.write(safetensors.save({"vectors": vectors.astype(np.float16)}))
    return {**known, **dict(zip(missing, safetensors.load(stored.read())["vectors"], strict=True))}


def _encode_on_workers(
    tasks: list[list[str]], folder: Path, text_tokens: int, resources: Resources, int8: bool
) -> np.ndarray:
    shared = resources.storage / "vectors" / f"encoder-{uuid.uuid4().hex}"
    try:
        shared.upload(folder)
        work = _Encode(shared, text_tokens, resources.has_gpus, int8)
        parts = resources.executor.map(work, tasks, _ENCODING, stateful=True, use_gpus=work.use_gpu)
        return np.concatenate([*parts])
    finally:
        shared.remove()


@dataclass(frozen=True)
class _Encode:
    """A task that encodes texts. Each worker downloads and loads the encoder once."""

    folder: Location
    text_tokens: int
    use_gpu: bool
    int8: bool

    @cached_property
    def _encoder(self) -> PretrainedEncoder:
        with tempfile.TemporaryDirectory() as scratch:
            self.folder.download(Path(scratch))
            encoder = PretrainedEncoder(Path(scratch), self.text_tokens, best_device(self.use_gpu), int8=self.int8)
            encoder.encode([""])  # This loads the encoder while its files are still there.
            return encoder

    def __call__(self, texts: list[str]) -> np.ndarray:
        return self._encoder.encode(texts).astype(np.float16)
