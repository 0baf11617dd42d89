"""The one training loop, for both models and any number of workers."""

import math
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import bf16_compress_hook, fp16_compress_hook
from torch.nn.parallel import DistributedDataParallel

from modeling.config import TrainConfig
from modeling.devices import choose_kernels, prefetched
from modeling.errors import TrainingError
from modeling.rows import Rows
from modeling.seeded import seeded_hash
from modeling.training.distributed import DistributedContext
from modeling.training.sampler import BatchSampler


@dataclass(frozen=True)
class StepDone:
    """The event that the trainer reports after each optimiser step."""

    step: int
    total_steps: int
    epoch: int
    loss: float


@dataclass(frozen=True)
class EpochDone:
    """The event that the trainer reports after each epoch, with its validation metrics."""

    epoch: int
    step: int
    metrics: dict[str, float]


Event = StepDone | EpochDone


class Task(Protocol):
    """The interface through which the training loop trains and validates a model."""

    @property
    def model(self) -> nn.Module: ...

    def count(self, rows: Rows) -> int:
        """Counts the terms that `loss` sums over for these rows."""

    def batch(self, rows: Rows, epoch: int) -> Any:
        """Builds the tensors for these rows, on the model's device."""

    def loss(self, model: nn.Module, batch: Any) -> Tensor:
        """Returns the batch's summed loss. The `model` is the task's own, perhaps wrapped for DDP."""

    def validate(self, distributed: DistributedContext) -> dict[str, float]:
        """Returns the metrics over the whole validation set, which are the same on every worker."""

    def selection_metric(self, metrics: dict[str, float]) -> float:
        """Returns the number that chooses which epoch is kept. Higher is better."""


@dataclass
class Progress:
    """The position of a run. With the weights and the optimiser's moments, this is all that resuming needs."""

    step: int = 0
    epochs: int = 0
    step_in_epoch: int = 0
    epoch_loss_sum: float = 0.0
    last_loss: float = math.nan
    best_epoch: int = 0
    # This is the selection metric of the starting weights, if they compete as epoch 0.
    start_merit: float | None = None
    finished: bool = False
    curve: list[dict[str, float]] = field(default_factory=list)  # Each finished epoch adds its metrics.

    def best_selection_metric(self, selection_metric: Callable[[dict[str, float]], float]) -> float | None:
        return selection_metric(self.curve[self.best_epoch - 1]) if self.best_epoch else self.start_merit


@dataclass(frozen=True)
class MicroBatches:
    """One worker's part of a step, as the batches whose gradients are accumulated."""

    batches: list[Any]
    scale: float  # This factor turns their summed loss into a part of the step's mean.


class Trainer:
    """Trains a task's model with AdamW, validates it after each epoch, and keeps the best weights."""

    def __init__(self, task: Task, sampler: BatchSampler, config: TrainConfig, distributed: DistributedContext) -> None:
        self.task = task
        self.sampler = sampler
        self.config = config
        self.distributed = distributed
        choose_kernels(distributed.device)
        self.model = task.model.to(distributed.device)
        self.optimizer = torch.optim.AdamW(
            _parameter_groups(self.model, config),
            betas=(0.9, config.beta2),
            weight_decay=config.weight_decay,
            fused=True,
        )
        self.progress = Progress()
        self.best_weights: dict[str, Tensor] = {}

        planned = sum(sampler.steps(epoch) for epoch in range(config.epochs))
        self.total_steps = min(planned, config.max_steps or planned)
        on_gpu = distributed.device.type == "cuda"
        # No loss scaling is needed, since bfloat16 has float32's range. Older GPUs train in float32.
        self._bfloat16 = config.mixed_precision and on_gpu and torch.cuda.is_bf16_supported(False)

    def run(self, report: Callable[[Event], None], checkpoint: Callable[[], None]) -> None:
        """Trains until the run is finished. Every worker calls `report` and `checkpoint` at the same steps."""
        model: nn.Module = self.model
        if self.distributed.size > 1:
            model = DistributedDataParallel(model, gradient_as_bucket_view=True)
            if self.distributed.compress_gradients:
                model.register_comm_hook(None, bf16_compress_hook if self._bfloat16 else fp16_compress_hook)
        progress = self.progress

        if self.config.keep_start and progress.step == 0:
            progress.start_merit = self.task.selection_metric(self._validate())
            self._keep_weights()

        while not progress.finished:
            model.train()
            for micro_batches in prefetched(self.micro_batches(progress.epochs, skip=progress.step_in_epoch)):
                self.step(model, micro_batches)
                report(StepDone(progress.step, self.total_steps, progress.epochs + 1, progress.last_loss))
                if progress.step == self.total_steps:
                    break
                if progress.step % self.config.checkpoint_steps == 0:
                    checkpoint()

            self._close_epoch()
            report(EpochDone(progress.epochs, progress.step, progress.curve[-1]))
            checkpoint()

    def micro_batches(self, epoch: int, skip: int = 0) -> Iterator[MicroBatches]:
        """Yields this worker's micro-batches for each step of an epoch after the first `skip`."""
        for rows in self.sampler.batches(epoch, skip):
            scale = 1 / self.task.count(rows)
            pieces = [piece for piece in self.distributed.share(rows).split(self.config.accumulate) if len(piece)]
            # The last batch can have fewer rows than there are workers, and DDP still needs every worker's backward
            # pass.
            if not pieces:
                pieces = [rows.take(np.arange(1))]
                scale = 0.0
            yield MicroBatches([self.task.batch(piece, epoch) for piece in pieces], scale)

    def step(self, model: nn.Module, micro_batches: MicroBatches) -> None:
        """Takes one optimiser step, and raises TrainingError if the loss or its gradient is not finite."""
        progress, distributed = self.progress, self.distributed
        # Seeding each step makes dropout replayable without storing any generator's state.
        torch.manual_seed(int(seeded_hash(self.config.seed, progress.step, distributed.rank)[0]))
        loss = self._backward(model, micro_batches)

        gradients = [weight.grad for weight in self.model.parameters() if weight.grad is not None]
        norm = nn.utils.get_total_norm(gradients, foreach=True)
        loss_value, norm_value = torch.stack([distributed.sum(loss), norm]).tolist()
        if not math.isfinite(loss_value + norm_value):
            raise TrainingError(
                f"The loss or its gradient stopped being finite at step {progress.step + 1} (loss {loss_value}). "
                f"Train again with a lower train.learning_rate than {self.config.learning_rate:g}, "
                "or more train.warmup_steps."
            )

        if norm_value > self.config.clip_norm:
            nn.utils.clip_grads_with_norm_(self.model.parameters(), self.config.clip_norm, norm)
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak"] * learning_rate_factor(self.config, progress.step, self.total_steps)
        self.optimizer.step()
        self.optimizer.zero_grad()

        progress.step += 1
        progress.step_in_epoch += 1
        progress.epoch_loss_sum += loss_value
        progress.last_loss = loss_value

    def _backward(self, model: nn.Module, micro_batches: MicroBatches) -> Tensor:
        """Leaves the whole batch's mean gradient on every worker, and returns this worker's part of the mean loss."""
        total = torch.zeros((), device=self.distributed.device)
        for batch in micro_batches.batches:
            defer = isinstance(model, DistributedDataParallel) and batch is not micro_batches.batches[-1]
            with model.no_sync() if defer else nullcontext():  # type: ignore[operator]
                with torch.autocast(self.distributed.device.type, torch.bfloat16, enabled=self._bfloat16):
                    loss = self.task.loss(model, batch) * micro_batches.scale
                (loss * self.distributed.size).backward()  # DDP averages over workers, and we want their sum.
            total += loss.detach()
        return total

    def _validate(self) -> dict[str, float]:
        self.model.eval()
        with torch.inference_mode():
            return self.task.validate(self.distributed)

    def _keep_weights(self) -> None:
        self.progress.best_epoch = self.progress.epochs
        self.best_weights = {name: w.to("cpu", copy=True) for name, w in self.model.state_dict().items()}

    def _close_epoch(self) -> None:
        """Validates, keeps the weights if they are the best so far, and decides whether the run is finished."""
        progress = self.progress
        metrics = self._validate()
        metrics["train_loss"] = progress.epoch_loss_sum / progress.step_in_epoch
        progress.curve.append(metrics)
        progress.epochs += 1
        progress.step_in_epoch = 0
        progress.epoch_loss_sum = 0.0

        best = progress.best_selection_metric(self.task.selection_metric)
        if best is None or self.task.selection_metric(metrics) > best:
            self._keep_weights()

        stale_epochs = progress.epochs - progress.best_epoch
        progress.finished = progress.step >= self.total_steps or 0 < self.config.patience <= stale_epochs


def _parameter_groups(model: nn.Module, config: TrainConfig) -> list[dict[str, Any]]:
    """Groups the trainable weights by their peak learning rate.

    A model may have `own_rates`, which maps the beginnings of weights' names to learning rates of their own.
    """
    own: dict[str, float] = getattr(model, "own_rates", {})
    groups: dict[float, list[Tensor]] = {}
    for name, weight in model.named_parameters():
        if not weight.requires_grad:
            continue
        peak = next((rate for start, rate in own.items() if name.startswith(start)), config.learning_rate)
        groups.setdefault(peak, []).append(weight)
    return [{"params": weights, "peak": peak} for peak, weights in groups.items()]


def learning_rate_factor(config: TrainConfig, step: int, total_steps: int) -> float:
    """Returns the fraction of the peak learning rate for the step that follows `step` finished ones."""
    if step < config.warmup_steps:
        return (step + 1) / config.warmup_steps
    if config.schedule == "linear":
        return (total_steps - step) / (total_steps - config.warmup_steps)
    if config.schedule == "inverse_sqrt":
        return math.sqrt(max(config.warmup_steps, 1) / (step + 1))
    return 1.0
