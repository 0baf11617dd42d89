"""One training run, wherever it is carried out."""

import math
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from modeling.training.checkpoint import load_checkpoint
from modeling.training.distributed import DistributedContext
from modeling.training.sampler import BatchSampler
from modeling.training.trainer import Event, StepDone, Trainer
from workflows.stages.config import RunConfig
from workflows.stages.prepared import Prepared
from workflows.stages.spec import ModelSpec
from workflows.stages.task import build_task
from workflows.storage import Location
from workflows.training.checkpoints import fetch_newest

_REPORT_EVERY_S = 1


@dataclass(frozen=True)
class Job:
    """One training run, as its workers see it."""

    spec: ModelSpec
    config: RunConfig
    prepared: Prepared
    run_folder: Location

    def new_trainer(self, distributed: DistributedContext) -> Trainer:
        train = self.config.train
        sampler = BatchSampler(self.prepared.train, train.batch_size, train.seed)
        return Trainer(build_task(self.spec, self.config, self.prepared), sampler, train, distributed)

    def train(
        self, distributed: DistributedContext, report: Callable[[Event], None], checkpoint: Callable[[Trainer], None]
    ) -> None:
        """Trains from the newest checkpoint to the end. Rank 0 reports every epoch, and a step each second."""
        trainer = self.new_trainer(distributed)
        with tempfile.TemporaryDirectory() as scratch:
            newest = Path(scratch) / "newest"
            if fetch_newest(self.run_folder, newest):
                load_checkpoint(trainer, newest)

        reported = -math.inf

        def report_some(event: Event) -> None:
            nonlocal reported
            is_due = not isinstance(event, StepDone) or time.monotonic() - reported >= _REPORT_EVERY_S
            if is_due and distributed.rank == 0:
                report(event)
                reported = time.monotonic()

        trainer.run(report_some, partial(checkpoint, trainer))
