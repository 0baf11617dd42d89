"""Measures indexing, retrieval and preparation at a tenth of the real size and at all of it, on generated data.

.ci/with-opensearch python -m benchmarks.full_size run FOLDER [index] [retrieval] [products] [clicks]
"""

import os
import shutil
import sys
import time
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.measure import measure
from modeling.bundle import Kind
from workflows import environment

ABSTRACTS = 4_000_000
TITLES = 2_129_187
IMPRESSIONS = 2_200_000
ARTICLES = 160_000
SHARES = {"tenth": 10, "full": 1}

_COPYDESK = (sys.executable, "-m", "workflows")
_PREPARE = (sys.executable, "-m", "benchmarks.full_size", "prepare")
_VALID_SHARE = 0.01

app = typer.Typer(add_completion=False)


@app.command()
def generate(folder: Path) -> None:
    """Write the data: 7 GB. `run` does this if it has to."""
    from benchmarks.generated import Generator

    folder.mkdir(parents=True, exist_ok=True)
    generator = Generator()
    for size, divisor in SHARES.items():
        generator.dump(folder / f"{size}.dump", ABSTRACTS // divisor)
        generator.products(folder / size, TITLES // divisor)
        generator.click_log(folder / f"{size}-clicks", IMPRESSIONS // divisor, ARTICLES)
    (folder / "generated").touch()


@app.command()
def prepare(kind: Kind, data: str, knowledge: Annotated[str | None, typer.Argument()] = None) -> None:
    """`copydesk train --preset paper`, up to the point where training would start."""
    from workflows.cluster.executor import RayExecutor, parallel_reading
    from workflows.commands.request import TrainRequest
    from workflows.stages.config import Override
    from workflows.stages.inputs import Resources

    overrides = [Override("data.valid_share", _VALID_SHARE, "benchmark")]
    request = TrainRequest(kind, kind, data, knowledge=knowledge, overrides=overrides)
    with parallel_reading(request.read) as context, RayExecutor(serial_up_to=0) as executor:
        request.prepare("paper", request.open(context), Resources(environment.storage(), executor))


@app.command()
def run(folder: Path, parts: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    """Print a table row for each measurement. `retrieval` and `products` need `index` before them."""
    parts = parts or ["index", "retrieval", "products", "clicks"]
    if not (folder / "generated").exists():
        measure(sys.executable, "-m", "benchmarks.full_size", "generate", folder)
    os.environ["COPYDESK_HOME"] = str(folder / "home")
    shutil.rmtree(folder / "home", ignore_errors=True)
    server = os.environ.get("COPYDESK_TEST_SEARCH_URL")
    print("| Work | Time | Driver | All processes |")
    if "index" in parts:
        for size, divisor in SHARES.items():
            cost = measure(*_COPYDESK, "index", folder / f"{size}.dump", "--url", f"{server}/{size}")
            print(f"| Index {ABSTRACTS // divisor:,} abstracts | {cost} |", flush=True)
    if "retrieval" in parts:
        _compare_retrieval(folder / "full.title", f"{server}/full")
    if "products" in parts:
        for size, divisor in SHARES.items():
            cost = measure(*_PREPARE, "kobe", folder / size, f"{server}/full")
            print(f"| Prepare {TITLES // divisor:,} titles | {cost} |", flush=True)
    if "clicks" in parts:
        for size, divisor in SHARES.items():
            cost = measure(*_PREPARE, "nrms", folder / f"{size}-clicks")
            print(f"| Prepare {IMPRESSIONS // divisor:,} impressions | {cost} |", flush=True)
        settings = ["--set", "train.max_steps=20", "--set", f"data.valid_share={_VALID_SHARE}"]
        cost = measure(*_COPYDESK, "train", "nrms", "--data", folder / "full-clicks", "--preset", "paper", *settings)
        print(f"| Train 20 steps from them, validate and register | {cost} |", flush=True)


def _compare_retrieval(titles_file: Path, url: str) -> None:
    """Times retrieval one title at a time against retrieval in batches.

    Both ways start with an empty cache, on titles of their own, and must find the same facts.
    """
    from knowledge.retrieval import Retriever
    from workflows.products.knowledge import open_knowledge

    with titles_file.open(encoding="utf-8") as file:
        titles = [line.strip() for line in islice(file, 406_000)]
    warm_up, few, many = titles[:3000], titles[3000:6000], titles[6000:]
    store = open_knowledge(url)
    for title in warm_up:  # This warms the server's compiler and page cache.
        Retriever(store).retrieve([title])

    start = time.monotonic()
    one_by_one = [Retriever(store).retrieve([title])[0] for title in few]
    slow = len(few) / (time.monotonic() - start)

    start = time.monotonic()
    retriever = Retriever(store)
    for done in range(20_000, len(many) + 1, 20_000):
        retriever.retrieve(many[done - 20_000 : done])
        if done % 100_000 == 0:  # Filling the cache weighs less as a job goes on.
            fast = done / (time.monotonic() - start)
            print(f"Retrieval: {fast:,.0f} titles/s over the first {done:,} ({fast / slow:.1f}x)", flush=True)

    if retriever.retrieve(few) != one_by_one:
        raise SystemExit("The two ways found different facts.")
    facts = sum(map(len, one_by_one)) / len(few)
    print(f"One request for each title: {slow:,.0f} titles/s; {facts:.1f} facts each")


if __name__ == "__main__":
    environment.set_library_defaults()
    app()
