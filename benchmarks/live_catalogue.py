"""Measures the latency of `copydesk serve` while articles are being written.

python -m benchmarks.live_catalogue PRETRAINED_MODEL ARTICLES

The catalogue is filled with random vectors, which cost what real ones do. What is written is really encoded.
"""

import itertools
import os
import random
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import httpx
import numpy as np

from workflows import environment

_SECONDS = 12
_WRITES_PER_S = 10
_LAGS = 10
_REQUESTS = {
    "history": lambda history: {"history": history},
    "controls": lambda history: {"history": history, "max_per_category": 2, "diversity": 0.3, "explain": True},
    "fallback": lambda _: {},
}


def bundle_of_size(model: Path, size: int, folder: Path) -> Path:
    """Copies a model's bundle, and gives the copy a catalogue of `size` articles with random vectors."""
    from safetensors.numpy import save_file

    from modeling import bundle as files
    from modeling.nrms.catalogue import Article, Catalogue
    from modeling.nrms.feed.events import Events
    from modeling.nrms.stored import load_snapshot
    from modeling.nrms.texts import unit

    snapshot = load_snapshot(shutil.copytree(model, folder, ignore=shutil.ignore_patterns(files.ACTIVITY)))
    real = itertools.islice(itertools.cycle(snapshot.catalogue.articles), size)
    articles = (Article(f"A{at}", f"{each.title} {at}", each.category) for at, each in enumerate(real))
    Catalogue.of(articles).save(folder / files.CATALOGUE)
    if (folder / files.EVENTS).exists():
        rows = np.arange(len(snapshot.catalogue)) % size
        Events.load(folder / files.EVENTS).renumbered(rows).save(folder / files.EVENTS)
    vectors = unit(np.random.default_rng(0).standard_normal((size, snapshot.vectors.shape[1]), np.float32))
    save_file({"vectors": vectors.astype(np.float16)}, folder / files.VECTORS)
    return files.Bundle.seal(folder, "nrms").folder


def _timed(call: Callable[[], httpx.Response]) -> float:
    start = time.perf_counter()
    call().raise_for_status()
    return time.perf_counter() - start


def _summary(seconds: list[float]) -> str:
    median, tail = 1000 * np.quantile(seconds, [0.5, 0.95])
    return f"median {median:.0f} ms, 95% {tail:.0f} ms, most {1000 * max(seconds):.0f} ms, of {len(seconds)}"


def _write(client: httpx.Client, stop: threading.Event) -> list[float]:
    """Puts new articles at a steady rate until it is stopped, and returns the seconds that each took."""
    seconds = [0.0]
    while not stop.wait(max(1 / _WRITES_PER_S - seconds[-1], 0)):
        item = {"title": f"Council approves plan {len(seconds)} for a new bridge after long debate", "category": "news"}
        seconds.append(_timed(lambda item=item: client.put(f"/items/new{len(seconds)}", json=item)))
    return seconds[1:]


def _lags(client: httpx.Client) -> list[float]:
    """Times how long another replica's writes take to show in this one, which has to encode each article too."""
    from modeling.nrms.catalogue import Article
    from serve.db.engine import Database, database_url
    from serve.db.items import ItemStore
    from serve.db.records import CatalogueEntry

    lags = []
    with closing(Database.open(database_url(environment.home()))) as database:
        for number in range(_LAGS):
            name = f"other{number}"
            ItemStore(database).write([CatalogueEntry(Article(name, f"Written elsewhere {number}"))])
            start = time.perf_counter()
            while not client.post("/recommend", json={"candidates": [name]}).json()["items"]:
                time.sleep(0.01)
            lags.append(time.perf_counter() - start)
    return lags


def measure(url: str, size: int) -> None:
    """Prints the latency of each kind of request while a second thread writes articles."""
    chance = random.Random(0)
    stop = threading.Event()
    with httpx.Client(base_url=f"{url}/v1", trust_env=False, timeout=60) as client, ThreadPoolExecutor(1) as writer:
        writes = writer.submit(_write, client, stop)
        try:
            for name, body_of in _REQUESTS.items():
                seconds = []
                end = time.monotonic() + _SECONDS
                while time.monotonic() < end:
                    body = body_of([f"A{chance.randrange(size)}" for _ in range(30)])
                    seconds.append(_timed(lambda body=body: client.post("/recommend", json=body)))
                print(f"{size:,} articles, {name}: {_summary(seconds)}", flush=True)
            print(f"{size:,} articles, another replica's write shows after: {_summary(_lags(client))}")
        finally:
            stop.set()
        print(f"{size:,} articles, PUT: {_summary(writes.result())}", flush=True)


def main(model: str, size: int) -> None:
    from workflows.cluster.ports import free_port
    from workflows.commands.serve import serving

    source = environment.models().locate(model).folder
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["COPYDESK_DATABASE_URL"] = f"sqlite:///{scratch}/newsroom.db"
        bundle = bundle_of_size(source, size, Path(scratch) / "bundle")
        with serving({"nrms": str(bundle)}, "127.0.0.1", free_port()) as url:
            measure(url, size)


if __name__ == "__main__":
    environment.set_library_defaults()
    main(sys.argv[1], int(sys.argv[2]))
