"""Starts the workers with Ray Train, and relays what they report."""

import logging
import threading
import uuid
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass

import ray
import ray.train
from ray.train.torch import TorchTrainer
from ray.util.queue import Empty, Queue

from modeling.events import Event
from workflows import environment
from workflows.config import ClusterConfig
from workflows.errors import InputError, RunError
from workflows.ray_session import cores
from workflows.training.worker import Job, Worker

# By default glibc returns each large tensor to the kernel, and the next step faults its pages back in.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**32), "MALLOC_ARENA_MAX": "1"}


@dataclass(frozen=True)
class Hardware:
    workers: int
    gpus: bool
    cpus_per_worker: int

    def __str__(self) -> str:
        return f"{self.workers} worker(s), each with {'a GPU and ' if self.gpus else ''}{self.cpus_per_worker} CPU(s)"


def choose_hardware(config: ClusterConfig) -> Hardware:
    resources = ray.cluster_resources()
    found_gpus = int(resources.get("GPU", 0))
    gpus = found_gpus > 0 if config.gpus is None else config.gpus
    workers = config.workers or (max(found_gpus, 1) if gpus else 1)
    local = environment.ray_address() is None
    hardware = Hardware(workers, gpus, config.cpus_per_worker or (max(cores() // workers, 1) if local else 1))
    if (gpus and workers > found_gpus) or workers * hardware.cpus_per_worker > resources.get("CPU", 0):
        raise InputError(
            f"Training needs {hardware}, but Ray has {found_gpus} GPU(s) and {resources.get('CPU', 0):g} CPU(s). "
            "Lower --workers or cluster.cpus_per_worker, or set cluster.gpus=false."
        )
    return hardware


def launch(job: Job, hardware: Hardware) -> Iterator[Event]:
    """Train to the end, yielding the workers' events. The result is the run folder's newest checkpoint."""
    logging.getLogger("ray.train").setLevel(logging.ERROR)
    events = Queue(actor_options={"num_cpus": 0})
    worker = Worker(job, hardware.cpus_per_worker, events)
    trainer = TorchTrainer(
        worker.run,
        scaling_config=ray.train.ScalingConfig(
            num_workers=hardware.workers,
            use_gpu=hardware.gpus,
            resources_per_worker={"CPU": hardware.cpus_per_worker},
        ),
        run_config=ray.train.RunConfig(
            name=f"launch-{uuid.uuid4().hex[:8]}",  # Ray Train does nothing under a finished run's name
            storage_path=job.run_folder.path,
            storage_filesystem=job.run_folder.filesystem,
            worker_runtime_env={"env_vars": _KEEP_FREED_MEMORY},
            checkpoint_config=ray.train.CheckpointConfig(num_to_keep=2),
            failure_config=ray.train.FailureConfig(max_failures=job.config.cluster.max_failures),
        ),
    )
    outcome = _fit_in_background(trainer)
    while not (outcome.done() and events.empty()):
        try:
            event = events.get(timeout=0.5)
        except Empty:
            continue
        if isinstance(event, Exception):
            outcome.exception()  # let the workers finish first
            raise event
        yield event
    events.shutdown()
    if error := outcome.exception():
        raise RunError(f"Training failed, and failed again when retried: {error}") from error


def _fit_in_background(trainer: TorchTrainer) -> Future:
    """On the main thread, `fit` would take over Ctrl-C and turn it into a successful exit."""
    outcome: Future = Future()

    def fit() -> None:
        try:
            outcome.set_result(trainer.fit())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=fit, daemon=True).start()
    return outcome
