"""Prints progress, notes and warnings. They go to stderr, so that stdout holds only results."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

T = TypeVar("T")

# Markup is off, since messages quote users' text.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def note(message: str) -> None:
    console.print(message)


def warn(message: str) -> None:
    console.print(f"Warning: {message}", style="yellow")


def progress_bar() -> Progress:
    """Makes a progress bar that shows only on a terminal. Its tasks need a `detail` field."""
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=24),
        TaskProgressColumn(),
        TextColumn("{task.fields[detail]}", markup=False),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        speed_estimate_period=3600,  # One step may take minutes.
        disable=not console.is_terminal,
        redirect_stdout=False,
    )


def tracked(items: Iterable[T], description: str, total: int | None) -> Iterator[T]:
    """Yields the items while a progress bar counts them."""
    with progress_bar() as bar:
        task = bar.add_task(description, total=total, detail="")
        for item in items:
            yield item
            bar.advance(task)
