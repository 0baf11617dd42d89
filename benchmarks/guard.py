"""Measures what the guard and the tidying cost: python -m benchmarks.guard MODEL TITLES."""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.speed.timing import median_seconds
from serve.schemas import DescribeRequest
from workflows import environment

_TITLES = 128


def main(model: str, titles: Path) -> None:
    from workflows.commands.find import find_model

    describer = find_model(model, "kobe", batch=True).load()
    distinct = list(dict.fromkeys(titles.read_text(encoding="utf-8").splitlines()))[:_TITLES]
    requests = [DescribeRequest(title=title) for title in distinct]
    for search in ("greedy", "beam"):
        for guard, tidy in ((False, False), (True, False), (True, True)):
            describer.decode = replace(describer.decode, search=search, guard=guard, tidy=tidy)
            written = sum(len(each.text) for answer in describer.answer(requests) for each in answer.descriptions)
            seconds = median_seconds(partial(describer.answer, requests), repeats=3)
            print(
                f"{search}, {guard=}, {tidy=}: {1000 * seconds / len(requests):.1f} ms a text, {written:,} characters"
            )


if __name__ == "__main__":
    environment.set_library_defaults()
    main(sys.argv[1], Path(sys.argv[2]))
