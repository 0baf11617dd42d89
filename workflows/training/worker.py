"""The code that each Ray Train worker runs."""

import tempfile
from pathlib import Path

import ray.train
import ray.train.torch
import torch
from ray.util.queue import Queue

from modeling.errors import TrainingError
from modeling.training.checkpoint import save_checkpoint
from modeling.training.distributed import DistributedContext
from modeling.training.trainer import Trainer
from workflows.training.checkpoints import checkpoint_name
from workflows.training.job import Job


class Worker:
    """Trains a job from its newest checkpoint. Rank 0 tells the driver what happens through `events`."""

    def __init__(self, job: Job, threads: int, events: Queue) -> None:
        self._job = job
        self._threads = threads
        self._events = events

    def run(self) -> None:
        torch.set_num_threads(self._threads)
        distributed = DistributedContext.current(
            ray.train.torch.get_device(), self._job.config.cluster.compress_gradients
        )
        try:
            self._job.train(distributed, self._events.put, _checkpoint)
        except TrainingError as error:
            # Every rank sees the same loss, so all stop here. Raising would make Ray Train try again.
            self._events.put(error)


def _checkpoint(trainer: Trainer) -> None:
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
