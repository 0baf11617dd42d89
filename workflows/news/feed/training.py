"""Trains the feed's second stage on the feed's own task, by replaying the training log."""

import tempfile
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
import torch

from modeling import bundle as files
from modeling.nrms.catalogue import Catalogue
from modeling.nrms.feed.config import FeedConfig
from modeling.nrms.feed.events import Events
from modeling.nrms.feed.fitting import Example, fit
from modeling.nrms.feed.model import FeedModel
from modeling.nrms.feed.ranker import FeedRanker
from modeling.nrms.feed.state import LONG, WINDOWS
from modeling.nrms.ranker import Ranker
from modeling.nrms.stored import load_feed, load_model, load_snapshot, save_feed
from serve.news.catalogue_view import CatalogueView
from workflows.news.feed.most_read import best_half_life
from workflows.news.feed.playback import play, reader_of
from workflows.news.feed.timeline import Timeline
from workflows.news.readers.discovery import ClickLog
from workflows.stages.inputs import Inputs, Resources
from workflows.stages.prepared import Prepared, SplitChunk
from workflows.storage import Location
from workflows.terminal import note

_EVENTS_STORED = 2_000_000
_SAMPLED_PER_EXAMPLE = 4  # The examples are the newest of this many times as many visits, drawn from the whole log.
_HELD_OUT_PER_EXAMPLE = 0.2


def train_feed(
    folder: Path, config: FeedConfig, prepared: Prepared, inputs: Inputs[ClickLog], resources: Resources
) -> None:
    """Adds the feed's files to a bundle's folder. The work is one task, which on a cluster runs on a worker."""
    note("Training the feed.")
    start, inherited = None, Events()
    if inputs.parent and (theirs := load_feed(inputs.parent.bundle.folder)):
        ids = Catalogue.load(inputs.parent.file(files.CATALOGUE)).ids
        start, inherited = theirs.model, theirs.events.renumbered(Catalogue.load(folder / files.CATALOGUE).rows(ids))

    cutoff = None if inputs.valid else min(table["time"].sort()[0] for table in prepared.valid_as_read())
    shared = resources.storage / "feeds" / uuid.uuid4().hex
    try:
        shared.upload(folder)
        rows = sum(log.rows.lines for log in inputs.splits)
        work = _Training(config, SplitChunk.all_of(inputs.train, inputs.valid), rows, cutoff, start, inherited)
        ((model, events),) = resources.executor.map(work, [shared], "Replaying")
    finally:
        shared.remove()
    save_feed(folder, model, events)


@dataclass(frozen=True)
class _Training:
    """A task that learns a feed's half-life and weights, and returns them with the events to start serving from."""

    config: FeedConfig
    chunks: Sequence[SplitChunk]
    rows: int
    cutoff: datetime | None  # Without validation data of its own, the log is held out from this time on.
    start: FeedModel | None  # This and the next are the parent's.
    inherited: Events

    def __call__(self, bundle: Location) -> tuple[FeedModel, Events]:
        with tempfile.TemporaryDirectory() as scratch:
            bundle.download(folder := Path(scratch))
            ranker = Ranker(*load_model(folder, torch.device("cpu")), load_snapshot(folder))
            ranker.articles.texts.encode()

        timeline = Timeline.of(
            self._tables(), ranker.catalogue, _SAMPLED_PER_EXAMPLE * self.config.examples / self.rows
        )
        earlier = self.inherited.between(end=timeline.times[0])
        visits = timeline.scorable
        held_out = timeline.visits["held_out"].to_numpy()[visits]
        training = visits[~held_out][-self.config.examples :]
        validation = visits[held_out][: round(_HELD_OUT_PER_EXAMPLE * self.config.examples)]

        start = self.start or FeedModel.untrained()
        # A log that is shorter than the parent's long window cannot tell a better half-life.
        if not self.start or np.ptp(timeline.times) >= start.half_life * WINDOWS[LONG]:
            start = replace(start, half_life=best_half_life(timeline, training, len(ranker.catalogue), start.half_life))
        feed = FeedRanker(ranker, start, self.config, earlier)
        model = fit(start, list(examples(timeline, np.union1d(training, validation), ranker, feed)))

        events = Events()
        for block in timeline.blocks(first_wanted=len(timeline)):
            events = events.plus(block.condensed()).newest(_EVENTS_STORED)
        return model, self.inherited.merged_with(events, self.inherited.end).newest(_EVENTS_STORED)

    def _tables(self) -> Iterator[pl.DataFrame]:
        for each in self.chunks:
            held_out = pl.col("time") >= self.cutoff if self.cutoff else pl.lit(each.is_valid)
            yield each.chunk.read().with_columns(held_out=held_out)


def examples(timeline: Timeline, visits: np.ndarray, ranker: Ranker, feed: FeedRanker) -> Iterator[Example]:
    """Yields each visit's candidates as the feed would have gathered them, if they hold an article that was clicked."""
    view = CatalogueView(ranker, feed, by_dates=True)
    held_out = timeline.visits["held_out"].to_numpy()
    for visit, now in play(timeline, visits, feed.state.add):
        reader = reader_of(timeline, visit, ranker)
        allowed = view.is_live(now)
        allowed[reader.history] = False
        pool = feed.pool(reader, allowed, now)
        if (clicked := np.isin(pool.rows, timeline.clicked[visit])).any():
            yield Example.of(pool, clicked, bool(held_out[visit]))
