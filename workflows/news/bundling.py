"""Finishes an NRMS bundle: settles which articles it may recommend, stores their vectors, and trains its feed."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from safetensors.torch import load_file, save_file

from modeling import bundle as files
from modeling.nrms.catalogue import UNKNOWN, Catalogue
from modeling.nrms.pretrained import TUNED_PREFIX, store_tuned
from modeling.nrms.stored import load_snapshot, save_vectors
from modeling.nrms.texts import texts_of
from workflows.errors import InputError
from workflows.news.config import NrmsRun
from workflows.news.encoder import vectors_of
from workflows.news.feed.training import train_feed
from workflows.news.readers.discovery import ClickLog
from workflows.news.text_files import inherited_vectors
from workflows.stages.inputs import Inputs, Resources
from workflows.stages.prepared import Prepared


def finish_bundle(
    folder: Path, config: NrmsRun, prepared: Prepared, inputs: Inputs[ClickLog], resources: Resources
) -> None:
    model = config.model
    trained = load_snapshot(folder)
    catalogue = _recommendable(trained.catalogue, inputs)
    catalogue.save(folder / files.CATALOGUE)
    if model.counts_activity:
        new_rows = np.append(catalogue.rows(trained.catalogue.ids), UNKNOWN)  # An unknown article stays so.
        trained.activity.renumbered(new_rows).save(folder / files.ACTIVITY)

    if model.encoder:
        known = {}
        if model.tune_encoder:
            _store_tuned_encoder(folder)
        else:
            assert trained.vectors is not None
            known = inherited_vectors(inputs.parent, model)
            known |= zip(texts_of(trained.catalogue.articles, model), trained.vectors, strict=True)
        texts = texts_of(catalogue.articles, model)
        save_vectors(
            folder, catalogue, model, vectors_of(texts, folder / files.ENCODER, model.text_tokens, resources, known)
        )

    if config.feed.enabled:
        train_feed(folder, config.feed, prepared, inputs, resources)


def _recommendable(trained: Catalogue, inputs: Inputs[ClickLog]) -> Catalogue:
    """Keeps the parent's articles and the logs' own, except the withdrawn and those that only a log names."""
    inherited = Catalogue.load(inputs.parent.file(files.CATALOGUE)) if inputs.parent else Catalogue()
    articles = {article.id: article for article in inherited.articles}
    for given in (log.catalogue for log in inputs.splits):
        articles |= {article.id: article for article in given.records if article.id not in given.unlisted}
    withdrawn = frozenset().union(*(log.catalogue.withdrawn for log in inputs.splits))

    catalogue = Catalogue.of(article for article in articles.values() if article.id not in withdrawn)
    if not len(catalogue):
        raise InputError("No article is left to recommend. Publish some, or give --articles PATH.")
    clicks = [np.append(each.clicks, 0)[each.rows(catalogue.ids)] for each in (trained, inherited)]
    return replace(catalogue, clicks=np.maximum(*clicks).astype(int).tolist())


def _store_tuned_encoder(folder: Path) -> None:
    """Moves a tuned encoder's weights to where a frozen one's are."""
    weights = {name: weight.clone() for name, weight in load_file(folder / files.WEIGHTS).items()}
    tuned = {name: weights.pop(name) for name in list(weights) if name.startswith(TUNED_PREFIX)}
    store_tuned(tuned, folder / files.ENCODER)
    save_file(weights, folder / files.WEIGHTS)
