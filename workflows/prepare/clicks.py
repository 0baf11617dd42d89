"""From click logs to NRMS's shards: one row for each training click, and one for each validation impression."""

import shutil
from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import polars as pl
from safetensors.numpy import save_file

from modeling import bundle as files
from modeling.nrms.catalogue import UNKNOWN, Catalogue, usable_history
from modeling.nrms.tokenizer import WordTokenizer
from modeling.rows import Rows
from workflows.checks import clicks as checks
from workflows.checks.survey import empty_sets, survey
from workflows.cluster.mapping import map_in_ray
from workflows.config import NrmsRun
from workflows.console import note
from workflows.errors import InputError
from workflows.findings import messages, stop_at_failures
from workflows.intake.sieve import Rejects
from workflows.prepare.parent import Parent
from workflows.prepare.prepared import (
    SPLITS,
    Piece,
    Prepared,
    PreparedFolder,
    Summary,
    Written,
    prepare_once,
    writing,
)
from workflows.readers.data import Data
from workflows.readers.lists import impression_rows
from workflows.readers.vectors import read_word_vectors
from workflows.storage import Location

WORD_VECTORS = "word_vectors.safetensors"


def prepare_clicks(
    storage: Location, config: NrmsRun, train: Data, valid: Data | None, parent: Parent | None, rejects: Rejects
) -> Prepared:
    vectors = config.data.word_vectors
    inputs = {
        "train": train.digest,
        "valid": valid.digest if valid else config.data.valid_share,
        "vectors": vectors and [Location.parse(vectors).digest(), config.model.embedding_size],
        "parent": parent and parent.digest,
        "settings": [config.model.history_clicks, config.model.title_tokens, config.model.vocabulary_size],
    }
    return prepare_once(storage, inputs, lambda folder: _prepare(folder, config, train, valid, parent, rejects))


def _prepare(
    folder: PreparedFolder, config: NrmsRun, train: Data, valid: Data | None, parent: Parent | None, rejects: Rejects
) -> Summary:
    logs = [train, valid] if valid else [train]
    surveys = survey(logs, checks.inspector(logs), rejects, map_in_ray)
    rejects.settle()
    stop_at_failures(findings := empty_sets(logs, surveys) or checks.findings(logs, surveys, config.model))
    catalogue = Catalogue.unclicked(train.articles["id"].to_list(), train.articles["title"].to_list())
    later = catalogue.updated(valid.articles["id"].to_list(), valid.articles["title"].to_list()) if valid else catalogue
    inherited = WordTokenizer.load(parent.file(files.TOKENIZER)) if parent else None
    tokenizer = WordTokenizer.train(catalogue.titles, config.model.vocabulary_size, inherited)
    with writing(folder.training_files) as scratch:
        catalogue.save(scratch / files.CATALOGUE)
        if parent:
            shutil.copyfile(parent.file(files.WEIGHTS), scratch / files.WEIGHTS)
        if config.data.word_vectors:
            source = Location.parse(config.data.word_vectors)
            vectors = read_word_vectors(source, tokenizer.vocabulary, config.model.embedding_size)
            note(f"{source} has vectors for {len(vectors):,} of the {len(tokenizer):,} words.")
            save_file(
                {"tokens": np.array([*vectors]), "vectors": np.stack([*vectors.values()])},
                scratch / WORD_VECTORS,
            )

    cutoff = None if valid else _cutoff(surveys[0].sample["time"], config.data.valid_share)
    encode = _Encoder(folder, catalogue, later, cutoff, config.model.history_clicks)
    written, clicks = Written(), np.zeros(len(later), np.int64)
    pieces = Piece.all_of(train, valid)
    for part, clicked in map_in_ray(encode, pieces, "Encoding", stateful=True):
        written.add(part)
        np.add.at(clicks, clicked, 1)
    _require_enough(written, train, valid)
    with writing(folder.model_files) as scratch:
        tokenizer.save(scratch / files.TOKENIZER)
        replace(later, clicks=clicks.tolist()).save(scratch / files.CATALOGUE)
    fingerprints = {
        split: each.fingerprint(log.articles) for split, each, log in zip(SPLITS, surveys, logs, strict=False)
    }
    return Summary(written.train, written.valid, fingerprints, messages(findings, "warn"))


def _cutoff(times: pl.Series, share: float) -> datetime:
    """When the latest `share` of the impressions begins. A burst at the very start stays in training."""
    if times.is_empty():
        return datetime.max
    cutoff = times.sort()[min(int(len(times) * (1 - share)), len(times) - 1)]
    later_times = times.filter(times > times.min()).sort()
    return max(cutoff, later_times[0]) if len(later_times) else cutoff


def _require_enough(written: Written, train: Data, valid: Data | None) -> None:
    if not written.train:
        raise InputError(
            f"{train.rows.label} leaves nothing to train on: no impression before the validation period has "
            "a clicked and an unclicked article that the log lists. Check the ids, or give more data or --valid."
        )
    if not written.counts["scorable"]:
        raise InputError(
            f"{(valid or train).rows.label} leaves nothing to validate on: no validation impression has "
            "both a click and a non-click. Give a --valid that does, or raise data.valid_share."
        )


@dataclass(frozen=True)
class _Encoder:
    folder: PreparedFolder
    catalogue: Catalogue
    valid_catalogue: Catalogue
    cutoff: datetime | None
    history_clicks: int

    def __call__(self, piece: Piece) -> tuple[Written, np.ndarray]:
        impressions = piece.chunk.read()
        held_out = pl.col("time") >= self.cutoff if self.cutoff else pl.lit(piece.is_valid)
        valid = impressions.filter(held_out)
        clicks = self._clicks(impression_rows(impressions.filter(~held_out), self.catalogue))
        written = self.folder.write(piece, clicks, impression_rows(valid, self.valid_catalogue), valid)
        written.counts = Counter(scorable=int((valid["labels"].list.n_unique() == 2).sum()))
        return written, clicks.numbers["clicked"]

    def _clicks(self, impressions: Rows) -> Rows:
        history, shown, labels = (impressions.lists[name] for name in ("history", "candidates", "labels"))
        known = shown.values != UNKNOWN
        clicked, unclicked = (
            shown.keep(known & (labels.values == 1)),
            shown.keep(known & (labels.values == 0)),
        )
        clicked = clicked.keep(unclicked.lengths[clicked.owners] > 0)
        owners = clicked.owners
        return Rows(
            {"row": impressions.numbers["row"][owners], "clicked": clicked.values},
            {
                "history": usable_history(history, self.history_clicks).take(owners),
                "unclicked": unclicked.take(owners),
            },
        )
