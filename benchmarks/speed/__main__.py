"""Prints a table of copydesk's speed beside that of its peers. Asking for `serving` runs `nrms` too.

python -m benchmarks.speed PEERS_PYTHON SAMPLES [nrms] [serving] [kobe] [decoding]
"""

import json
import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from benchmarks.measure import measure
from benchmarks.speed.timing import SEARCHES
from modeling.cpu.variables import FORGET_KERNELS, KEEP_FREED_MEMORY, SPIN_BRIEFLY
from workflows import environment


@dataclass(frozen=True)
class Side:
    """One side of a comparison, with the figures that it reported and its peak memory."""

    name: str
    figures: dict[str, float]
    peak_mb: float

    @classmethod
    def run(cls, name: str, module: str, *arguments: object, python: object = sys.executable) -> "Side":
        """Runs a module of this package in its own process, and reads the figures from its last line of output."""
        as_in_a_worker = FORGET_KERNELS if arguments[0] in ("train", "in-memory") else {}
        settings = [f"{name}={value}" for name, value in as_in_a_worker.items()]
        if module.startswith("peers") or arguments[0] == "train-stock":  # These sides keep OpenMP's own default.
            settings = [f"--unset={name}" for name in SPIN_BRIEFLY]
        cost = measure("env", *settings, python, "-m", f"benchmarks.speed.{module}", *arguments)
        return cls(name, json.loads(cost.output.splitlines()[-1]), cost.total_mb)


def compare(work: str, ours: Side, peer: Side, figure: str, peers_figure: str | None = None) -> None:
    """Prints one table row that compares a figure of both sides. A ratio above 1 means that ours is faster."""
    mine = ours.figures[figure]
    theirs = peer.figures[peers_figure or figure]
    is_time = figure.endswith("_s") and not figure.endswith("_per_s")
    cells = [
        f"{value:,.2f} s, {side.peak_mb:,.0f} MB" if is_time else f"{value:,.0f}/s, {side.peak_mb:,.0f} MB"
        for value, side in ((mine, ours), (theirs, peer))
    ]
    ratio = theirs / mine if is_time else mine / theirs
    print(f"| {work} | {cells[0]} | {peer.name} | {cells[1]} | {ratio:.2f}× |", flush=True)


def nrms(peers: Path, mind: Path) -> None:
    peer = Side.run("`recommenders`", "peers.nrms", mind, python=peers)
    ours = Side.run("copydesk", "nrms", "train", mind)
    compare("NRMS, one more epoch", ours, peer, "epoch_s", "steps_s")
    alone = Side.run("The same loop on ready batches", "nrms", "in-memory", mind)
    compare("That epoch without Ray, fed from the shards", alone, alone, "fed_s", "ready_s")
    compare("NRMS evaluation", Side.run("copydesk", "nrms", "evaluate", mind), peer, "evaluation_s")


def serving(behaviors: Path) -> None:
    ours = Side.run("copydesk", "serving", "recommend", behaviors)
    empty = Side.run("An empty Ray Serve endpoint", "serving", "empty", behaviors)
    compare("`/v1/recommend`, requests", ours, empty, "requests_per_s")


def kobe(samples: Path, scratch: Path) -> None:
    from workflows.commands.request import TrainRequest
    from workflows.files.context import ReadContext
    from workflows.stages.inputs import Resources

    data = str(samples / "taodescribe/train")
    knowledge = str(samples / "knowledge/baike_triples.txt")
    request = TrainRequest("kobe", "kobe", data, knowledge=knowledge)
    _, prepared = request.prepare("paper", request.open(ReadContext()), Resources(environment.storage()))
    shards = prepared.train
    columns = shards.read(range(len(shards.sizes))).lists
    lengths = scratch / "lengths.npz"
    np.savez(lengths, **{name: column.lengths for name, column in columns.items()})
    peer = Side.run("Stock `torch.nn` layers", "kobe", "train-stock", lengths)
    compare("KOBE training, tokens", Side.run("copydesk", "kobe", "train", lengths), peer, "tokens_per_s")


def decoding(peers: Path, scratch: Path) -> None:
    transformers = Side.run("Transformers", "peers.decoding", "transformers", scratch, python=peers)
    Side.run("", "peers.decoding", "convert", scratch, python=peers)
    for precision in ("float32", "int8"):
        ctranslate2 = Side.run(f"CTranslate2, {precision}", "peers.decoding", precision, scratch, python=peers)
        ours = Side.run("copydesk", "kobe", precision)
        rivals = [transformers, ctranslate2] if precision == "float32" else [ctranslate2]
        for peer in rivals:
            for search in SEARCHES:
                compare(f"KOBE decoding, {search}, {precision}, tokens", ours, peer, search)


def main(peers: Path, samples: Path, parts: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    parts = parts or ["nrms", "serving", "kobe", "decoding"]
    if set(parts) != {"decoding"} and not (samples / "mind").is_dir():
        raise SystemExit(f"{samples} has no samples. Set SAMPLES to a folder as docs/benchmarks.md describes.")
    print("| Work | copydesk | Peer | Its figure | Ratio |\n| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        # The peers inherit these settings too.
        os.environ.update(KEEP_FREED_MEMORY, COPYDESK_HOME=scratch, HF_HUB_OFFLINE="1")
        if {"nrms", "serving"} & set(parts):
            nrms(peers, samples / "mind")
        if "serving" in parts:
            serving(samples / "mind/dev/behaviors.tsv")
        if "kobe" in parts:
            kobe(samples, Path(scratch))
        if "decoding" in parts:
            decoding(peers, Path(scratch))


if __name__ == "__main__":
    environment.set_library_defaults()
    typer.run(main)
