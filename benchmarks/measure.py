"""Runs a command and watches its memory."""

import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

_SAMPLE_EVERY_S = 2


@dataclass(frozen=True)
class Cost:
    """The time and the peak memory that a command took, with what it printed."""

    seconds: float
    driver_mb: float  # This is the peak resident memory of the command's own process.
    total_mb: float  # This includes all its descendants, and counts shared pages once (PSS).
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:,.0f} s | {self.driver_mb:,.0f} MB | {self.total_mb:,.0f} MB"


def measure(*command: object) -> Cost:
    """Runs a command to its end and returns its cost. It exits if the command fails."""
    start = time.monotonic()
    driver = 0
    total = 0.0
    output = tempfile.TemporaryFile("w+")  # noqa: SIM115
    process = psutil.Popen([str(word) for word in command], stdout=output)
    while process.poll() is None:
        with suppress(psutil.Error):
            driver = max(driver, process.memory_info().rss)
            total = max(total, memory_mb(process))
        with suppress(psutil.TimeoutExpired):
            process.wait(_SAMPLE_EVERY_S)
    if process.returncode:
        raise SystemExit(f"{command} failed with {process.returncode}.")
    with output:
        output.seek(0)
        return Cost(seconds=time.monotonic() - start, driver_mb=driver / 1e6, total_mb=total, output=output.read())


def memory_mb(process: psutil.Process) -> float:
    """Returns the memory of a process and all its descendants, with shared pages counted once."""
    return sum(map(_proportional_size, [process, *process.children(recursive=True)])) / 1e6


def _proportional_size(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        return process.memory_full_info().pss
    return 0
