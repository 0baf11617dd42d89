"""Turns click logs into NRMS's shards: one row for each training click, and one for each validation impression."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from modeling import bundle as files
from modeling.nrms.activity import Activity
from modeling.nrms.catalogue import UNKNOWN, Catalogue, usable_history
from modeling.nrms.config import NrmsConfig
from modeling.nrms.signals import PERIODS_NEEDED
from modeling.rows import Rows
from workflows.errors import InputError
from workflows.news import checks
from workflows.news.config import NrmsRun
from workflows.news.language import ENGLISH, encoder_choice, encoder_for
from workflows.news.readers import own_log, server_log
from workflows.news.readers.discovery import ClickLog
from workflows.news.readers.impressions import activity_in, impression_rows
from workflows.news.text_files import text_inputs, write_text_files
from workflows.stages.config import with_settings
from workflows.stages.findings import messages, stop_at_failures
from workflows.stages.inputs import Inputs, Resources
from workflows.stages.prepared import (
    SPLITS,
    Prepared,
    PreparedFolder,
    SplitChunk,
    Summary,
    Written,
    prepare_once,
    writing,
)
from workflows.stages.profile import empty_sets, profile_data
from workflows.terminal import note

VALID_ACTIVITY = "valid_activity.safetensors"

_ENOUGH_TO_TUNE = 30_000  # By default, an encoder is tuned only on a GPU and with at least this many impressions.
_ENOUGH_FOR_INT8 = 10_000  # Fewer articles take only seconds in float32.
_ROWS_WITHOUT_GPU = 400_000  # Over a pretrained encoder, further passes over a large log gain little.


def prepare_clicks(draft: NrmsRun, inputs: Inputs[ClickLog], resources: Resources) -> Prepared:
    """Writes the shards and the model's files, or reuses those of a run with the same inputs."""
    decided = _decide_settings(draft, inputs, resources.has_gpus)
    config = with_settings(draft, decided)
    key = {
        "train": inputs.train.digest,
        "valid": inputs.valid.digest if inputs.valid else config.data.valid_share,
        "parent": inputs.parent and inputs.parent.digest,
        "texts": text_inputs(config, inputs.parent),
        "settings": [config.model.history_clicks, config.model.counts_activity],
    }
    if config.model.exposure and any(name in inputs.train.format for name in (own_log.CLICKS_ONLY, server_log.NAME)):
        key["exposure"] = True  # Drawn articles are then left out of the counts.
    prepared = prepare_once(resources.storage, key, lambda folder: _prepare(folder, config, inputs, resources))
    return replace(prepared, decided=decided)


def _decide_settings(draft: NrmsRun, inputs: Inputs[ClickLog], has_gpus: bool) -> dict[str, Any]:
    """Decides the settings that were left to the data and the hardware."""
    model, train = draft.model, inputs.train
    if model.encoder and draft.data.word_vectors:
        raise InputError("A pretrained encoder takes no data.word_vectors. Leave them out, or give --preset paper.")

    decided: dict[str, Any] = {}
    if model.encoder == "auto":
        decided["model.encoder"] = encoder_for(train.articles["title"].to_list())
        note(encoder_choice(decided["model.encoder"]))
    if model.tune_encoder is None or not model.encoder:
        decided["model.tune_encoder"] = bool(model.encoder and has_gpus and train.rows.lines >= _ENOUGH_TO_TUNE)
    if draft.data.int8_vectors is None:
        is_measured = decided.get("model.encoder", model.encoder) == ENGLISH
        decided["data.int8_vectors"] = is_measured and not has_gpus and len(train.articles) >= _ENOUGH_FOR_INT8
    if model.exposure and train.format == own_log.CLICKS_ONLY:
        note(f"{train.rows.label} does not say what was shown, so model.exposure is off.")
        decided["model.exposure"] = False

    epochs = max(_ROWS_WITHOUT_GPU // max(train.rows.lines, 1), 1)
    length_is_unset = inputs.own_settings.isdisjoint({"train.epochs", "train.max_steps"})
    if model.encoder and not has_gpus and length_is_unset and epochs < draft.train.epochs:
        note(f"Without a GPU, so many rows get {epochs} epoch(s). Give --epochs to train for longer.")
        decided["train.epochs"] = epochs
    return decided


def _prepare(folder: PreparedFolder, config: NrmsRun, inputs: Inputs[ClickLog], resources: Resources) -> Summary:
    train, valid = inputs.train, inputs.valid
    logs = inputs.splits
    rejects = inputs.context.rejects
    profiles = profile_data(logs, checks.inspector(logs), rejects, resources.executor)
    rejects.settle()
    findings = empty_sets(logs, profiles) or checks.findings(logs, profiles, config.model)
    stop_at_failures(findings)

    catalogue = Catalogue.of(train.catalogue.records)
    later = catalogue.updated(valid.catalogue.records) if valid else catalogue
    cutoff = None if valid else _cutoff(profiles[0].sample["time"], config.data.valid_share)
    encode = _Encoder(folder, catalogue, later, cutoff, config.model)
    written = Written()
    clicks = np.zeros(len(later), np.int64)
    held_out = []

    def training_activity() -> Iterator[Activity]:
        for part in resources.executor.map(encode, SplitChunk.all_of(train, valid), "Encoding", stateful=True):
            written.add(part.written)
            np.add.at(clicks, part.clicked, 1)
            held_out.append(part.valid_activity)
            yield part.activity

    activity = Activity.total(training_activity())  # This also fills `written`, `clicks` and `held_out`.
    valid_activity = Activity.total(held_out)
    _require_enough(written, train, valid)

    with writing(folder.training_files) as training, writing(folder.model_files) as model:
        catalogue.save(training / files.CATALOGUE)
        replace(later, clicks=clicks.tolist()).save(model / files.CATALOGUE)
        write_text_files(training, model, catalogue, later, config, inputs.parent, resources)
        if config.model.counts_activity:
            activity.save(training / files.ACTIVITY)
            # The validation period may have only clicks, and no showings.
            start = valid_activity.periods.min() if len(valid_activity) else activity.periods.max(initial=0)
            recent = activity.keep(activity.periods >= start - PERIODS_NEEDED)
            recent.plus(valid_activity).save(model / files.ACTIVITY)
            # Validation sees what was shown but not what was clicked, as `predict` would.
            recent.followed_by(valid_activity.without_clicks()).save(training / VALID_ACTIVITY)

    fingerprints = {split: each.fingerprint(log) for split, each, log in zip(SPLITS, profiles, logs, strict=False)}
    return Summary(written.train, written.valid, fingerprints, messages(findings, "warn"), rows=profiles[0].rows)


def _cutoff(times: pl.Series, share: float) -> datetime:
    """Returns the time at which the latest `share` of the impressions begins.

    A burst of impressions at the very start stays in training.
    """
    if times.is_empty():
        return datetime.max
    cutoff = times.sort()[min(int(len(times) * (1 - share)), len(times) - 1)]
    later_times = times.filter(times > times.min()).sort()
    return max(cutoff, later_times[0]) if len(later_times) else cutoff


def _require_enough(written: Written, train: ClickLog, valid: ClickLog | None) -> None:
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
class _Encoded:
    """What encoding one chunk gives: what was written, the articles clicked in training, and each split's activity."""

    written: Written
    clicked: np.ndarray
    activity: Activity
    valid_activity: Activity


@dataclass(frozen=True)
class _Encoder:
    """A task that splits one chunk into training and validation rows, and writes their shards."""

    folder: PreparedFolder
    catalogue: Catalogue
    valid_catalogue: Catalogue
    cutoff: datetime | None
    config: NrmsConfig

    def __call__(self, split_chunk: SplitChunk) -> _Encoded:
        impressions = split_chunk.chunk.read()
        held_out = pl.col("time") >= self.cutoff if self.cutoff else pl.lit(split_chunk.is_valid)
        valid = impressions.filter(held_out)
        train = impressions.filter(~held_out)
        train_rows = impression_rows(train, self.catalogue)
        valid_rows = impression_rows(valid, self.valid_catalogue)

        clicks = self._clicks(train_rows)
        written = self.folder.write(split_chunk, clicks, valid_rows, valid)
        written.counts = Counter(scorable=int((valid["labels"].list.n_unique() == 2).sum()))
        return _Encoded(
            written=written,
            clicked=clicks.numbers["clicked"],
            activity=activity_in(self.catalogue, train, self.config, with_clicks=True),
            valid_activity=activity_in(self.valid_catalogue, valid, self.config, with_clicks=True),
        )

    def _clicks(self, impressions: Rows) -> Rows:
        """Makes a row for each click on a known article, if its impression also has a known unclicked one."""
        history, shown, labels = (impressions.lists[name] for name in ("history", "candidates", "labels"))
        known = shown.values != UNKNOWN
        clicked = shown.keep(known & (labels.values == 1))
        unclicked = shown.keep(known & (labels.values == 0))
        clicked = clicked.keep(unclicked.lengths[clicked.owners] > 0)

        owners = clicked.owners
        return Rows(
            {name: column[owners] for name, column in impressions.numbers.items()} | {"clicked": clicked.values},
            {
                "history": usable_history(history, self.config.history_clicks).take(owners),
                "unclicked": unclicked.take(owners),
            },
        )
