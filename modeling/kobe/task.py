"""Connects KOBE to the training loop."""

import math
from copy import deepcopy
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from modeling.cpu.inference import optimize_for_inference
from modeling.kobe.backbones.generator import Generator
from modeling.kobe.batches import Sequences, Source, teacher_forcing
from modeling.kobe.config import DecodeConfig
from modeling.kobe.decoding.search import generate
from modeling.kobe.metrics import Scorer
from modeling.kobe.tokenizer import TextTokenizer
from modeling.rows import Rows
from modeling.training.distributed import DistributedContext
from modeling.training.sampler import Blocks

_VALID_ROWS_AT_ONCE = 64

Batch = tuple[Source, Sequences, Tensor]


@dataclass
class KobeTask:
    """The batches, loss and validation of KOBE.

    A row is one description: `title`, `aspect`, `user_category`, `knowledge` and `target`.
    """

    model: Generator
    tokenizer: TextTokenizer
    valid: Blocks
    decode: DecodeConfig

    def count(self, rows: Rows) -> int:
        return len(rows.lists["target"].values) - len(rows)

    def batch(self, rows: Rows, epoch: int) -> Batch:
        source = Source.of(rows, self.model.device)
        written, following_T = teacher_forcing(rows.lists["target"], self.model.device)
        return source, written, following_T

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        return self._cross_entropy(model, batch, self.model.config.label_smoothing)

    def _cross_entropy(self, model: nn.Module, batch: Batch, smoothing: float) -> Tensor:
        source, written, following_T = batch
        logits_TV = model(source, written)
        return F.cross_entropy(logits_TV.float(), following_T, reduction="sum", label_smoothing=smoothing)

    def validate(self, distributed: DistributedContext) -> dict[str, float]:
        """Returns the loss per token and the BLEU of greedy search. A beam would cost more than a small epoch."""
        loss_and_count = torch.zeros(2, dtype=torch.float64, device=distributed.device)
        pairs: list[tuple[str, str]] = []
        optimized = optimize_for_inference(deepcopy(self.model))
        for rows in distributed.share_of(self.valid):
            for part in rows.split(math.ceil(len(rows) / _VALID_ROWS_AT_ONCE)):
                loss_and_count[0] += self._cross_entropy(optimized, self.batch(part, 0), smoothing=0.0)
            loss_and_count[1] += self.count(rows)
            if self.model.config.backbone and self.model.config.keep_by == "loss":
                continue  # A pretrained model takes minutes to decode, for a number that chooses nothing here.
            texts = generate(optimized, rows, replace(self.decode, search="greedy"))
            for text, target in zip(texts, rows.lists["target"].tolist(), strict=True):
                pairs.append((self.tokenizer.decode(text), self.tokenizer.decode(target)))

        loss, count = distributed.sum(loss_and_count).tolist()
        pairs = [pair for workers_pairs in distributed.gather(pairs) for pair in workers_pairs]
        if not pairs:
            return {"loss": loss / count}
        outputs, references = zip(*pairs, strict=True)
        return {"loss": loss / count, "greedy_bleu": Scorer(references).bleu(outputs)}

    def selection_metric(self, metrics: dict[str, float]) -> float:
        return metrics["greedy_bleu"] if self.model.config.keep_by == "bleu" else -metrics["loss"]
