"""Runs a command and watches its memory."""

import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

_SAMPLE_EVERY_S = 2


@dataclass(frozen=True)
class Cost:
    seconds: float
    driver_mb: float  # the command's own peak resident memory
    total_mb: float  # with all its descendants, shared pages counted once (PSS)
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:,.0f} s | {self.driver_mb:,.0f} MB | {self.total_mb:,.0f} MB"


def measure(*command: object) -> Cost:
    start, driver, total = time.monotonic(), 0, 0.0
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
        return Cost(time.monotonic() - start, driver / 1e6, total, output.read())


def memory_mb(process: psutil.Process) -> float:
    return sum(map(_proportional_size, [process, *process.children(recursive=True)])) / 1e6


def _proportional_size(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        return process.memory_full_info().pss
    return 0
