"""Runs the workers with Ray Train, relays what they report, and starts them again when one is lost."""

import logging
import threading
import uuid
from collections.abc import Generator, Iterator
from concurrent.futures import Future

from ray.train.v2.api.config import CheckpointConfig, FailureConfig, RunConfig, ScalingConfig
from ray.train.v2.torch.torch_trainer import TorchTrainer
from ray.util.queue import Empty, Queue

from modeling.events import Event
from workflows.cluster.checks import last_line
from workflows.cluster.hardware import Hardware
from workflows.cluster.nodes import on_this_node, responsive_nodes
from workflows.console import note, warn
from workflows.errors import RunError
from workflows.training.checkpoints import saved_checkpoints
from workflows.training.worker import Job, Worker

# By default glibc returns each large tensor to the kernel, and the next step faults its pages back in.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**32), "MALLOC_ARENA_MAX": "1"}


def launch(job: Job, hardware: Hardware) -> Iterator[Event]:
    """Train to the end, yielding the workers' events. The result is the run folder's newest checkpoint.

    Ray Train's own retries would wait for ever for a node that no autoscaler will replace. The batch does not
    depend on the number of workers, so we go on with those that are left.
    """
    logging.getLogger("ray.train").setLevel(logging.ERROR)
    failures, newest, current = 0, None, hardware
    while error := (yield from _attempt(job, current)):
        if type(getattr(error, "controller_failure", None)).__name__ == "WorkerGroupStartupTimeoutError":
            reason = "nodes may be starting" if hardware.autoscales else "the cluster is busy"
            note(f"Still waiting for {current}: {reason}.")
        else:
            before, newest = newest, next((checkpoint.name for checkpoint in saved_checkpoints(job.run_folder)), None)
            failures = failures + 1 if newest == before else 1  # a long run may lose many nodes, one at a time
            if failures > job.config.cluster.max_failures:
                raise RunError(f"Training failed {failures} time(s) in a row: {_cause(error)}") from error
            warn(f"Training was cut off, and goes on from its last checkpoint: {_cause(error)}")
        if (left := hardware.shrunk_to(responsive_nodes())).workers == 0:
            raise RunError("No node that is left can hold a worker. Bring one back.") from error
        if left != current:
            note(f"Going on with {left}.")
        current = left


def _attempt(job: Job, hardware: Hardware) -> Generator[Event, None, BaseException | None]:
    events = Queue(actor_options=on_this_node())
    trainer = TorchTrainer(
        Worker(job, hardware.cpus_per_worker, events).run,
        scaling_config=ScalingConfig(
            num_workers=hardware.workers, use_gpu=hardware.gpus, resources_per_worker=hardware.resources
        ),
        run_config=RunConfig(
            name=f"launch-{uuid.uuid4().hex[:8]}",  # Ray Train does nothing under a finished run's name
            storage_path=job.run_folder.path,
            storage_filesystem=job.run_folder.filesystem,
            worker_runtime_env={"env_vars": _KEEP_FREED_MEMORY},
            checkpoint_config=CheckpointConfig(num_to_keep=2),
            failure_config=FailureConfig(controller_failure_limit=0, max_preemption_failures=0),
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
    return outcome.exception()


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


def _cause(error: BaseException) -> str:
    first = next(iter(getattr(error, "worker_failures", {}).values()), getattr(error, "controller_failure", error))
    return last_line(first)[:300]
