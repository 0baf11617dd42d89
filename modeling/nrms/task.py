"""What the training loop needs to train NRMS."""

from dataclasses import dataclass
from functools import cached_property

import torch.nn.functional as F
from torch import Tensor, nn

from modeling.feed import Blocks
from modeling.nrms.batches import draw_negatives, training_batch
from modeling.nrms.catalogue import Catalogue
from modeling.nrms.metrics import Tally
from modeling.nrms.model import Batch, Nrms
from modeling.nrms.ranker import Ranker
from modeling.nrms.tokenizer import WordTokenizer
from modeling.rows import Ragged, Rows
from modeling.team import Team


@dataclass
class NrmsTask:
    """A training row is one click: `history`, `clicked` and its impression's `unclicked`.

    A validation row is one impression: `history`, `candidates` and `labels`.
    """

    model: Nrms
    tokenizer: WordTokenizer
    catalogue: Catalogue
    valid: Blocks
    valid_catalogue: Catalogue
    seed: int

    @cached_property
    def _titles(self) -> Ragged:
        return self.tokenizer.encode(self.catalogue.titles, self.model.config.title_tokens)

    def count(self, rows: Rows) -> int:
        return len(rows)

    def batch(self, rows: Rows, epoch: int) -> Batch:
        negatives = draw_negatives(rows, self.model.config.negatives, self.seed, epoch)
        return training_batch(rows, negatives, self._titles, self.model.device)

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        return -F.log_softmax(model(batch).float(), -1)[:, 0].sum()

    def validate(self, team: Team) -> dict[str, float]:
        ranker = Ranker(self.model, self.tokenizer, self.valid_catalogue)
        mine, total = Tally(), Tally()
        for rows in team.share_of(self.valid):
            mine.add(ranker.rank(rows.lists["history"], rows.lists["candidates"]), rows.lists["labels"].values)
        for tally in team.gather(mine):
            total.merge(tally)
        return total.means()

    def merit(self, metrics: dict[str, float]) -> float:
        return metrics["auc"]
