"""Trains one worker's job in this process. Ray Train would take half a minute to start, and add nothing."""

import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue

import torch
from safetensors import SafetensorError

from modeling.training.checkpoint import save_checkpoint
from modeling.training.distributed import DistributedContext
from modeling.training.trainer import Event, Trainer
from workflows.cluster.hardware import Hardware
from workflows.cluster.preflight import last_line
from workflows.errors import RunError
from workflows.stages.prepared import writing
from workflows.storage import Location
from workflows.training.checkpoints import CHECKPOINTS_KEPT, checkpoint_name
from workflows.training.job import Job


def train_here(job: Job, hardware: Hardware, watch: Callable[[Iterator[Event]], None]) -> None:
    """Trains to the end, while a thread watches the events. The result is left as the newest checkpoint."""
    torch.set_num_threads(hardware.cpus_per_worker)
    checkpoint = partial(_checkpoint, job.run_folder / f"launch-{uuid.uuid4().hex[:8]}")
    events: SimpleQueue = SimpleQueue()
    with ThreadPoolExecutor(1) as thread:
        watching = thread.submit(watch, iter(events.get, None))
        try:
            job.train(DistributedContext(torch.device("cpu")), events.put, checkpoint)
        except (RuntimeError, MemoryError, SafetensorError) as error:  # Memory or the disk may have run out.
            raise RunError(f"Training failed: {last_line(error)[:300]}") from error
        finally:
            events.put(None)
    watching.result()


def _checkpoint(launch: Location, trainer: Trainer) -> None:
    with writing(launch / checkpoint_name(trainer.progress)) as scratch:
        save_checkpoint(trainer, scratch)
    for older in launch.children()[:-CHECKPOINTS_KEPT]:
        older.remove()
