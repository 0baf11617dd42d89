"""What each Ray Train worker runs."""

import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import ray.train
import ray.train.torch
import torch
from ray.util.queue import Queue

from modeling.errors import TrainingError
from modeling.training.checkpoint import load_checkpoint, save_checkpoint
from modeling.training.distributed import DistributedContext
from modeling.training.sampler import BatchSampler
from modeling.training.trainer import Event, StepDone, Trainer
from workflows.stages.config import RunConfig
from workflows.stages.prepared import Prepared
from workflows.storage import Location
from workflows.training.checkpoints import checkpoint_name, fetch_newest
from workflows.training.tasks import build_task

_REPORT_EVERY_S = 1


@dataclass(frozen=True)
class Job:
    config: RunConfig
    prepared: Prepared
    run_folder: Location


class Worker:
    """Rank 0 tells the driver what happens through `events`."""

    def __init__(self, job: Job, threads: int, events: Queue) -> None:
        self._job, self._threads, self._events = job, threads, events
        self._last_report = 0.0

    def run(self) -> None:
        torch.set_num_threads(self._threads)
        config, prepared = self._job.config, self._job.prepared
        distributed = DistributedContext.current(ray.train.torch.get_device())
        sampler = BatchSampler(prepared.train, config.train.batch_size, config.train.seed)
        trainer = Trainer(build_task(config, prepared), sampler, config.train, distributed)
        with tempfile.TemporaryDirectory() as scratch:
            if fetch_newest(self._job.run_folder, Path(scratch) / "newest"):
                load_checkpoint(trainer, Path(scratch) / "newest")
        try:
            trainer.run(self._report if distributed.rank == 0 else lambda _: None, lambda: self._checkpoint(trainer))
        except TrainingError as error:
            # Every rank sees the same loss, so all stop here. Raising would make Ray Train try again.
            self._events.put(error)

    def _report(self, event: Event) -> None:
        now = time.monotonic()
        if not isinstance(event, StepDone) or now - self._last_report >= _REPORT_EVERY_S:
            self._events.put(event)
            self._last_report = now

    def _checkpoint(self, trainer: Trainer) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            checkpoint = None
            if trainer.distributed.rank == 0:
                save_checkpoint(trainer, Path(scratch))
                checkpoint = ray.train.Checkpoint.from_directory(scratch)
            ray.train.report({"step": trainer.progress.step}, checkpoint, checkpoint_name(trainer.progress))
