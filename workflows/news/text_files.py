"""Writes the files that NRMS reads articles with: a tokenizer and any word vectors, or an encoder and its vectors."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save_file

from modeling import bundle as files
from modeling import hub
from modeling.manifest import checksums
from modeling.nrms.catalogue import Catalogue
from modeling.nrms.config import NrmsConfig
from modeling.nrms.pretrained import copy_encoder
from modeling.nrms.stored import load_config, load_snapshot, save_vectors
from modeling.nrms.texts import texts_of
from modeling.nrms.tokenizer import WordTokenizer
from workflows.news.config import NrmsRun
from workflows.news.encoder import vectors_of
from workflows.news.readers.word_vectors import read_word_vectors
from workflows.stages.inputs import Resources
from workflows.stages.parent import Parent
from workflows.storage import Location
from workflows.terminal import note

WORD_VECTORS = "word_vectors.safetensors"


def text_inputs(config: NrmsRun, parent: Parent | None) -> list[Any]:
    """Lists, for a cache key, all that the text files depend on beside the articles and the parent."""
    model = config.model
    vectors = config.data.word_vectors
    common = [model.text_tokens, model.abstract]
    if model.encoder:
        encoder = [model.tune_encoder, None if parent else checksums(hub.locate(model.encoder))]
        return [*common, *encoder, *(["int8"] if config.data.int8_vectors else [])]
    return [*common, model.vocabulary_size, vectors and [Location.parse(vectors).digest(), model.embedding_size]]


def write_text_files(
    training: Path,
    model: Path,
    catalogue: Catalogue,
    later: Catalogue,
    config: NrmsRun,
    parent: Parent | None,
    resources: Resources,
) -> None:
    """Writes the tokenizer or the encoder, any vectors, and a parent's weights.

    The folder `training` gets what only training needs, for the articles of `catalogue`. The folder `model` gets the
    bundle's files, for those of `later`.
    """
    settings = config.model
    texts = texts_of(catalogue.articles, settings)
    if parent:
        shutil.copyfile(parent.file(files.WEIGHTS), training / files.WEIGHTS)
    if not settings.encoder:
        _write_words(training, model, texts, config, parent)
        return

    if parent:
        shutil.copytree(parent.file(files.ENCODER), model / files.ENCODER)
    else:
        copy_encoder(settings.encoder, model / files.ENCODER)

    if not settings.tune_encoder:
        texts += texts_of(later.articles, settings)
        known = inherited_vectors(parent, settings)
        int8 = bool(config.data.int8_vectors)
        vectors = vectors_of(texts, model / files.ENCODER, settings.text_tokens, resources, known, int8)
        save_vectors(training, catalogue, settings, vectors)
        save_vectors(model, later, settings, vectors)


def inherited_vectors(parent: Parent | None, settings: NrmsConfig) -> dict[str, np.ndarray]:
    """Returns the parent's vectors by text, unless it truncated its texts to another length."""
    if not parent:
        return {}
    theirs = load_config(parent.bundle.folder)
    if theirs.text_tokens != settings.text_tokens:
        return {}

    snapshot = load_snapshot(parent.bundle.folder)
    assert snapshot.vectors is not None
    return dict(zip(texts_of(snapshot.catalogue.articles, theirs), snapshot.vectors, strict=True))


def _write_words(training: Path, model: Path, texts: list[str], config: NrmsRun, parent: Parent | None) -> None:
    inherited = WordTokenizer.load(parent.file(files.TOKENIZER)) if parent else None
    tokenizer = WordTokenizer.train(texts, config.model.vocabulary_size, inherited)
    tokenizer.save(model / files.TOKENIZER)

    if config.data.word_vectors:
        file = Location.parse(config.data.word_vectors)
        vectors = read_word_vectors(file, tokenizer.vocabulary, config.model.embedding_size)
        note(f"{file} has vectors for {len(vectors):,} of the {len(tokenizer):,} words.")
        save_file({"tokens": np.array([*vectors]), "vectors": np.stack([*vectors.values()])}, training / WORD_VECTORS)
