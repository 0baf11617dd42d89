"""Shows training's progress, and records its curves."""

import time
from collections import deque
from collections.abc import Iterable
from datetime import timedelta

from modeling.events import EpochDone, Event, StepDone
from serve.registry import Run
from workflows.console import console, note, progress_bar

_LOG_EVERY_S = 5
_PLAIN_LINE_EVERY_S = 30  # a log file gets lines instead of a bar


def watch(events: Iterable[Event], run: Run, batch_size: int) -> None:
    recent: deque[tuple[float, int]] = deque(maxlen=120)
    logged, printed = 0.0, time.monotonic()
    with progress_bar() as bar:
        task = bar.add_task("Starting workers", total=None, detail="")
        for event in events:
            now = time.monotonic()
            if isinstance(event, EpochDone):
                metrics = dict(event.metrics)
                run.log_metrics("train", {"epoch_loss": metrics.pop("train_loss")}, event.epoch)
                run.log_metrics("valid", metrics, event.epoch)
                note(
                    f"Epoch {event.epoch}: " + ", ".join(f"{name} {value:.4f}" for name, value in event.metrics.items())
                )
                continue
            recent.append((now, event.step))
            steps_per_s = (event.step - recent[0][1]) / max(now - recent[0][0], 1e-9)
            detail = f"loss {event.loss:.3f}, {steps_per_s * batch_size:,.0f} rows/s"
            bar.update(
                task,
                description=f"Epoch {event.epoch}",
                completed=event.step,
                total=event.total_steps,
                detail=detail,
            )
            if now - logged >= _LOG_EVERY_S:
                run.log_metrics("train", {"loss": event.loss}, event.step)
                logged = now
            if not console.is_terminal and now - printed >= _PLAIN_LINE_EVERY_S and steps_per_s > 0:
                note(_plain_line(event, detail, steps_per_s))
                printed = now


def _plain_line(event: StepDone, detail: str, steps_per_s: float) -> str:
    left = timedelta(seconds=round((event.total_steps - event.step) / steps_per_s))
    return f"Step {event.step:,} of {event.total_steps:,}: {detail}, at most {left} left"
