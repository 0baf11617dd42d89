"""The training job, and the code that each Ray Train worker runs for it."""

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
from workflows.stages.spec import ModelSpec
from workflows.stages.task import build_task
from workflows.storage import Location
from workflows.training.checkpoints import checkpoint_name, fetch_newest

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


class Worker:
    """Trains a job from its newest checkpoint. Rank 0 tells the driver what happens through `events`."""

    def __init__(self, job: Job, threads: int, events: Queue) -> None:
        self._job = job
        self._threads = threads
        self._events = events
        self._last_report = 0.0

    def run(self) -> None:
        torch.set_num_threads(self._threads)
        distributed = DistributedContext.current(
            ray.train.torch.get_device(), self._job.config.cluster.compress_gradients
        )
        trainer = self._job.new_trainer(distributed)
        with tempfile.TemporaryDirectory() as scratch:
            newest = Path(scratch) / "newest"
            if fetch_newest(self._job.run_folder, newest):
                load_checkpoint(trainer, newest)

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
        """Saves a checkpoint, which Ray uploads and deletes while training goes on."""
        checkpoint = None
        if trainer.distributed.rank == 0:
            ray.train.get_all_reported_checkpoints()  # This waits for the last upload, so that none pile up.
            folder = tempfile.mkdtemp(prefix="checkpoint-")
            save_checkpoint(trainer, Path(folder))
            checkpoint = ray.train.Checkpoint.from_directory(folder)
        ray.train.report(
            {"step": trainer.progress.step},
            checkpoint,
            checkpoint_name(trainer.progress),
            checkpoint_upload_mode=ray.train.CheckpointUploadMode.ASYNC,
            delete_local_checkpoint_after_upload=True,
        )
