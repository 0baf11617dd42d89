"""Measures what the guard and the tidying cost, in ms a text: python -m benchmarks.speed.guard MODEL TITLES."""

import statistics
import sys
from collections import defaultdict
from dataclasses import replace
from itertools import product
from pathlib import Path

from benchmarks.speed import timing
from serve.schemas import DescribeRequest
from workflows import environment

_TITLES = 128
_ROUNDS = 3


def main(model: str, titles: Path) -> None:
    from workflows.commands.find import find_model

    describer = find_model(model, "kobe", batch=True).load()
    distinct = list(dict.fromkeys(titles.read_text(encoding="utf-8").splitlines()))[:_TITLES]
    requests = [DescribeRequest(title=title) for title in distinct]
    times = defaultdict(list)
    for _, search, is_guarded in product(range(_ROUNDS + 1), ("greedy", "beam"), (True, False)):
        describer.decode = replace(describer.decode, search=search, guard=is_guarded, tidy=is_guarded)
        seconds = timing.seconds(lambda: describer.answer(requests))
        times[search if is_guarded else f"plain {search}"].append(1000 * seconds / len(requests))
    timing.report({name: statistics.median(each[1:]) for name, each in times.items()})


if __name__ == "__main__":
    environment.set_library_defaults()
    main(sys.argv[1], Path(sys.argv[2]))
