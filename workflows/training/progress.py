"""Shows training's progress, and records its curves."""

import time
from collections import deque
from collections.abc import Callable, Iterable
from datetime import timedelta
from functools import partial

from modeling.training.trainer import EpochDone, Event, StepDone
from serve.errors import RegistryError
from serve.registry.runs import Run
from workflows.terminal import console, note, progress_bar, warn

_LOG_EVERY_S = 5
_PLAIN_LINE_EVERY_S = 30  # A log file gets lines instead of a bar.
_REST_AFTER_FAILURE_S = 60


def watch(events: Iterable[Event], run: Run, batch_size: int) -> None:
    """Shows the workers' events as a progress bar or as plain lines, and logs the losses and scores to the run."""
    recent: deque[tuple[float, int]] = deque(maxlen=120)
    recorder = _Recorder()
    logged = 0.0
    printed = time.monotonic()

    with progress_bar() as bar:
        task = bar.add_task("Starting workers", total=None, detail="")
        for event in events:
            now = time.monotonic()
            if isinstance(event, EpochDone):
                scores = ", ".join(f"{name} {value:.4f}" for name, value in event.metrics.items())
                note(f"Epoch {event.epoch}: {scores}")
                recorder.attempt(partial(log_epoch, run, event.epoch, event.metrics))
                continue

            if recent and event.step <= recent[-1][1]:  # The workers went back to a checkpoint.
                recent.clear()
            recent.append((now, event.step))
            first_time, first_step = recent[0]
            steps_per_s = (event.step - first_step) / max(now - first_time, 1e-9)
            detail = f"loss {event.loss:.3f}, {steps_per_s * batch_size:,.0f} rows/s"
            bar.update(
                task, description=f"Epoch {event.epoch}", completed=event.step, total=event.total_steps, detail=detail
            )

            if now - logged >= _LOG_EVERY_S:
                recorder.attempt(partial(run.log_metrics, "train", {"loss": event.loss}, event.step))
                logged = now
            if not console.is_terminal and now - printed >= _PLAIN_LINE_EVERY_S and steps_per_s > 0:
                note(_plain_line(event, detail, steps_per_s))
                printed = now


def log_epoch(run: Run, epoch: int, metrics: dict[str, float]) -> None:
    valid = dict(metrics)
    train_loss = valid.pop("train_loss")
    run.log_metrics("valid", valid, epoch)
    run.log_metrics("train", {"epoch_loss": train_loss}, epoch)


class _Recorder:
    """Logs to MLflow without letting its failures stop training.

    The epochs that MLflow missed are in the checkpoint, and are logged at the end.
    """

    def __init__(self) -> None:
        self._resting_until = 0.0

    def attempt(self, log: Callable[[], None]) -> None:
        try:
            if time.monotonic() >= self._resting_until:
                log()
        except RegistryError:
            warn("MLflow is not answering. Training goes on, and will need it again at the end.")
            self._resting_until = time.monotonic() + _REST_AFTER_FAILURE_S


def _plain_line(event: StepDone, detail: str, steps_per_s: float) -> str:
    left = timedelta(seconds=round((event.total_steps - event.step) / steps_per_s))
    return f"Step {event.step:,} of {event.total_steps:,}: {detail}, at most {left} left"
