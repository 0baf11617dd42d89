"""Connects NRMS to the training loop."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch.nn.functional as F
from torch import Tensor, nn

from modeling.devices import on_device
from modeling.nrms.activity import Activity
from modeling.nrms.batches import draw_negatives, training_batch
from modeling.nrms.candidates import Candidates
from modeling.nrms.metrics import MetricAccumulator, ranks_of
from modeling.nrms.model import Batch, Nrms
from modeling.nrms.ranker import CatalogueSnapshot, Ranker
from modeling.nrms.signals import category_codes, category_share, timed_signals
from modeling.nrms.texts import TextEncoder, texts_of
from modeling.rows import Ragged, Rows
from modeling.seeded import seeded_uniform
from modeling.training.distributed import DistributedContext
from modeling.training.sampler import Blocks

# This fraction of impressions trains without the click rate, so that the other weights also suit a log without labels.
_CLICK_RATE_HIDDEN = 0.5


@dataclass
class NrmsTask:
    """The batches, loss and validation of NRMS.

    A training row is one click: `time`, `history`, `clicked` and its impression's `unclicked`. A validation row is one
    impression: `time`, `history`, `candidates` and `labels`.
    """

    model: Nrms
    encoder: TextEncoder
    snapshot: CatalogueSnapshot
    valid: Blocks
    valid_snapshot: CatalogueSnapshot
    seed: int

    @cached_property
    def _tokens(self) -> Ragged:
        return self.encoder.tokens(texts_of(self.snapshot.catalogue.articles, self.model.config))

    @cached_property
    def _categories(self) -> np.ndarray:
        return category_codes(self.snapshot.catalogue.categories, {})

    @cached_property
    def _published(self) -> np.ndarray:
        return np.array(self.snapshot.catalogue.published, float)

    def count(self, rows: Rows) -> int:
        return len(rows)

    def batch(self, rows: Rows, epoch: int) -> Batch:
        # The clicked article comes first. The paper shuffles it in, which a softmax cannot tell from this.
        negatives = draw_negatives(rows, self.model.config.negatives, self.seed, epoch)
        candidates = np.column_stack([rows.numbers["clicked"], negatives])

        signals = self.signals(rows, candidates)
        if "click_rate" in signals:
            signals["click_rate"][seeded_uniform(self.seed, epoch, rows.numbers["row"], -1) < _CLICK_RATE_HIDDEN] = 0

        batch = training_batch(rows, candidates, self._texts, self.model.device)
        return replace(batch, signals={name: on_device(values, self.model.device) for name, values in signals.items()})

    def _texts(self, articles: np.ndarray) -> Any:
        if self.snapshot.vectors is None:
            return self.encoder.pack(self._tokens.take(articles))
        return on_device(self.snapshot.vectors[articles].astype(np.float32), self.model.device)

    def signals(self, rows: Rows, candidates: np.ndarray) -> dict[str, np.ndarray]:
        """Computes each configured signal for each click's candidates."""
        config = self.model.config
        history = rows.lists["history"]
        times = rows.numbers["time"][:, None]
        signals = timed_signals(config, self.snapshot.activity, candidates, self._published[candidates], times)
        if config.category:
            read = history.with_values(self._categories[history.values])
            readers = np.arange(len(rows))[:, None]
            signals["category"] = category_share(read, readers, self._categories[candidates])
        return signals

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        return -F.log_softmax(model(batch).float(), -1)[:, 0].sum()

    def validate(self, distributed: DistributedContext) -> dict[str, float]:
        ranker = Ranker(self.model, self.encoder, self.valid_snapshot)
        ranker.observe(Activity.none())  # The snapshot already holds what the validation period showed.

        mine = MetricAccumulator()
        for rows in distributed.share_of(self.valid):
            shown = rows.lists["candidates"]
            users = ranker.embed_users(rows.lists["history"])
            scored = ranker.score(users, Candidates(ranker.articles, rows.numbers["time"], shown))
            scores = shown.with_values(np.concatenate([each.scores for each in scored]))
            mine.add(ranks_of(scores, ranker.articles.tiebreaks[shown.values]), rows.lists["labels"].values)

        total = MetricAccumulator()
        for accumulator in distributed.gather(mine):
            total.merge(accumulator)
        return total.means()

    def selection_metric(self, metrics: dict[str, float]) -> float:
        return metrics["auc"]
