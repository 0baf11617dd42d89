"""Runs the workers with Ray Train, relays what they report, and starts them again when one is lost."""

import logging
import signal
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from ray.exceptions import RayError
from ray.train import CheckpointConfig, FailureConfig, RunConfig, ScalingConfig, TrainingFailedError
from ray.train.torch import TorchTrainer
from ray.util.queue import Queue

from modeling.cpu.variables import FORGET_KERNELS, KEEP_FREED_MEMORY, SPIN_BRIEFLY
from modeling.training.trainer import Event
from serve.cluster.nodes import on_this_node, responsive_nodes
from workflows.cluster.hardware import Hardware
from workflows.cluster.preflight import last_line
from workflows.cluster.waiting import Wait
from workflows.errors import RunError
from workflows.terminal import note, warn
from workflows.training.checkpoints import CHECKPOINTS_KEPT, saved_checkpoints
from workflows.training.job import Job
from workflows.training.network import OnRaysInterface
from workflows.training.worker import Worker


def launch(job: Job, hardware: Hardware, watch: Callable[[Iterator[Event]], None]) -> None:
    """Trains to the end, while a thread watches the workers' events. The result is left as the newest checkpoint."""
    logging.getLogger("ray.train").setLevel(logging.ERROR)
    events = Queue(actor_options=on_this_node())
    with ThreadPoolExecutor(1) as thread:
        watching = thread.submit(watch, _received(events))
        try:
            _launch_until_done(job, hardware, events)
        finally:
            events.put(None)
    events.shutdown()
    watching.result()


def _received(events: Queue) -> Iterator[Event]:
    for event in iter(events.get, None):
        if isinstance(event, Exception):
            raise event
        yield event


def _launch_until_done(job: Job, hardware: Hardware, events: Queue) -> None:
    """Launches the workers again after each failure, until training ends or has failed too often in a row.

    Ray Train's own retries would wait for ever for a node that no autoscaler will replace. The batch does not depend on
    the number of workers, so training goes on with those that are left.
    """
    failures = 0
    newest: str | None = None
    current = hardware
    new_wait = partial(Wait, str(hardware), job.config.cluster.wait_minutes)
    wait = new_wait()
    while error := _attempt(job, current, events):
        if type(getattr(error, "controller_failure", None)).__name__ == "WorkerGroupStartupTimeoutError":
            wait.go_on()
        else:
            wait = new_wait()
            before = newest
            newest = next((checkpoint.name for checkpoint in saved_checkpoints(job.run_folder)), None)
            # A new checkpoint starts the count again, since a long run may lose many nodes, one at a time.
            failures = failures + 1 if newest == before else 1
            if failures > job.config.cluster.max_failures:
                raise RunError(f"Training failed {failures} time(s) in a row: {_cause(error)}") from error
            warn(f"Training was cut off, and goes on from its last checkpoint: {_cause(error)}")

        left = hardware.shrunk_to(responsive_nodes())
        if left.workers == 0:
            raise RunError("No node that is left can hold a worker. Bring one back.") from error
        if left != current:
            note(f"Going on with {left}.")
        current = left


def _attempt(job: Job, hardware: Hardware, events: Queue) -> Exception | None:
    """Launches the workers once, and returns the error that cut them off, or None if they finished."""
    # Ray picks its config classes as it is imported, and mypy sees only the older ones.
    no_retries = FailureConfig(controller_failure_limit=0, max_preemption_failures=0)  # type: ignore[call-arg]
    trainer = TorchTrainer(
        Worker(job, hardware.cpus_per_worker, events).run,
        torch_config=OnRaysInterface(),
        scaling_config=ScalingConfig(
            num_workers=hardware.workers, use_gpu=hardware.gpus, resources_per_worker=hardware.resources
        ),
        run_config=RunConfig(  # type: ignore[call-arg]
            name=f"launch-{uuid.uuid4().hex[:8]}",  # Ray Train does nothing under a finished run's name.
            storage_path=job.run_folder.path,
            storage_filesystem=job.run_folder.filesystem,
            worker_runtime_env={"env_vars": KEEP_FREED_MEMORY | FORGET_KERNELS | SPIN_BRIEFLY},
            checkpoint_config=CheckpointConfig(num_to_keep=CHECKPOINTS_KEPT),
            failure_config=no_retries,
        ),
    )
    try:
        with _ctrl_c_interrupts():
            trainer.fit()
    except (TrainingFailedError, RayError, OSError) as error:
        return error
    return None


@contextmanager
def _ctrl_c_interrupts() -> Iterator[None]:
    """Makes Ctrl-C an interruption again, since Ray Train answers it by stopping its workers and exiting with 0."""
    handler = signal.getsignal(signal.SIGINT)
    try:
        yield
    except SystemExit:
        raise KeyboardInterrupt from None
    finally:
        signal.signal(signal.SIGINT, handler)


def _cause(error: BaseException) -> str:
    worker_failures = getattr(error, "worker_failures", {})
    first = next(iter(worker_failures.values()), getattr(error, "controller_failure", error))
    return last_line(first)[:300]
