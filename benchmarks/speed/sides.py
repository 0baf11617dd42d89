"""Runs the sides of a comparison in turn, each in a process of its own, and prints their medians as table rows."""

import json
import shutil
import statistics
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from benchmarks.measure import measure

HEADER = "| Work | Unit | copydesk | Peer | Its figure | Ratio | Our GB | Its GB |\n" + "| --- " * 8 + "|"


@dataclass(frozen=True)
class Side:
    """A command. If it `reports`, its last line of output has its figures as JSON."""

    name: str
    command: Sequence[object]
    reports: bool = False
    emptied: Path | None = None  # This folder is removed before each run.

    @classmethod
    def module(
        cls, name: str, module: str, *arguments: object, python: object = sys.executable, env: Sequence[str] = ()
    ) -> "Side":
        """Makes a side of a module of this package. The words in `env` go to the program of that name."""
        return cls(name, ["env", *env, python, "-m", f"benchmarks.speed.{module}", *arguments], reports=True)

    def run(self) -> dict[str, float]:
        if self.emptied:
            shutil.rmtree(self.emptied, ignore_errors=True)
        cost = measure(*self.command)
        reported = json.loads(cost.output.splitlines()[-1]) if self.reports else {}
        return {"wall": cost.seconds, "gb": cost.total_mb / 1000, **reported}


class Medians(NamedTuple):
    name: str
    figures: dict[str, float]


def take_turns(rounds: int, *sides: Side) -> list[Medians]:
    """Runs every side once in each round, so that a machine's changes of pace reach them all."""
    runs = zip(*([side.run() for side in sides] for _ in range(rounds)), strict=True)
    return [
        Medians(side.name, {figure: statistics.median(run[figure] for run in its) for figure in its[0]})
        for side, its in zip(sides, runs, strict=True)
    ]


def compare(work: str, unit: str, ours: Medians, peer: Medians, figure: str = "wall", peers: str | None = None) -> None:
    """Prints one row. A unit that ends in /s is a rate, and any other a time. A ratio above 1 means ours is faster."""
    mine, theirs = ours.figures[figure], peer.figures[peers or figure]
    ratio = mine / theirs if unit.endswith("/s") else theirs / mine
    memory = [f"{side.figures['gb']:.1f}" for side in (ours, peer)]
    cells = [work, unit, _rounded(mine), peer.name, _rounded(theirs), f"{ratio:.2f}×", *memory]
    print(f"| {' | '.join(cells)} |", flush=True)


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
