"""Prints a table of copydesk's speed beside that of its peers. Without any part's name, it runs them all.

python -m benchmarks.speed PEERS_PYTHON SAMPLES [PART]... [--rounds N]
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from benchmarks import full_size
from benchmarks.measure import measure
from benchmarks.speed.release import Releases
from benchmarks.speed.sides import HEADER, Medians, Side, compare, take_turns
from benchmarks.speed.timing import SEARCHES, THREADS
from modeling.cpu.variables import FORGET_KERNELS, KEEP_FREED_MEMORY, SPIN_BRIEFLY
from workflows import environment

PARTS = ("demo", "pretrained", "nrms", "serving", "kobe", "decoding", "guard", "instruct", "busy", "preparing")

_NEED_NO_SAMPLES = {"demo", "decoding", "preparing"}
_ALLOCATOR = [f"{name}={value}" for name, value in KEEP_FREED_MEMORY.items()]
_AS_A_WORKER = [*_ALLOCATOR, *(f"{name}={value}" for name, value in FORGET_KERNELS.items())]
_AS_A_PEER = [*(f"--unset={name}" for name in SPIN_BRIEFLY), *_ALLOCATOR]  # It keeps OpenMP's own default.


class Bench:
    """Each method that PARTS names measures its work and prints its rows."""

    def __init__(self, peers: Path, samples: Path, scratch: Path, rounds: int) -> None:
        self._peers = peers
        self._scratch = scratch
        self._rounds = rounds
        self._releases = Releases(scratch, rounds)
        self._mind = samples / "mind"
        self._products = samples / "taodescribe"
        self._knowledge = samples / "knowledge/baike_triples.txt"
        self._catalogue = samples / "myntra/catalog.csv"

    def _turns(self, *sides: Side) -> list[Medians]:
        return take_turns(self._rounds, *sides)

    def _peer(self, name: str, module: str, *arguments: object) -> Side:
        return Side.module(name, f"peers.{module}", *arguments, python=self._peers, env=_AS_A_PEER)

    def _train(self, kind: str, name: str, *arguments: object) -> None:
        measure(sys.executable, "-m", "workflows", "train", kind, "--name", name, *arguments)

    def demo(self) -> None:
        self._releases.compare("The demo, with `--quick`", "demo", "--json", afresh=True, today=["--quick"])
        self._releases.compare("One `recommend`", "recommend", "demo-nrms", "--history", "N1,N2")
        self._releases.compare("One `describe`", "describe", "demo-kobe", "navy jacket")

    def pretrained(self) -> None:
        arguments = ["train", "nrms", "--data", self._mind / "train", "--preset", "pretrained"]
        self._releases.compare("`train nrms --preset pretrained`", *arguments, afresh=True)

    def nrms(self) -> None:
        ours, evaluation, fed, peer = self._turns(
            Side.module("copydesk", "nrms", "train", self._mind),
            Side.module("copydesk", "nrms", "evaluate", self._mind, env=_ALLOCATOR),
            Side.module("Batches ready in memory", "nrms", "in-memory", self._mind, env=_AS_A_WORKER),
            self._peer("`recommenders`", "nrms", self._mind),
        )
        compare("NRMS, one more epoch", "s", ours, peer, "epoch_s", "steps_s")
        compare("That epoch fed from shards", "s", fed, fed, "fed_s", "ready_s")
        compare("NRMS evaluation", "s", evaluation, peer, "evaluation_s")

    def serving(self) -> None:
        self._train("nrms", "feed", "--data", self._mind / "train", "--preset", "pretrained")
        behaviors = self._mind / "dev/behaviors.tsv"
        one, two, empty = self._turns(
            *(Side.module("copydesk", "serving", behaviors, "feed", replicas) for replicas in (1, 2)),
            Side.module("An empty endpoint", "serving", behaviors),
        )
        compare("The feed over HTTP", "requests/s", one, empty, "requests_per_s")
        compare("The feed with `--min-replicas 2`", "requests/s", two, empty, "requests_per_s")

    def kobe(self) -> None:
        from workflows.commands.request import TrainRequest
        from workflows.files.context import ReadContext
        from workflows.stages.inputs import Resources

        request = TrainRequest("kobe", "kobe", str(self._products / "train"), knowledge=str(self._knowledge))
        _, prepared = request.prepare("paper", request.open(ReadContext()), Resources(environment.storage()))
        columns = prepared.train.read(range(len(prepared.train.sizes))).lists
        lengths = self._scratch / "lengths.npz"
        np.savez(lengths, **{name: column.lengths for name, column in columns.items()})
        ours = Side.module("copydesk", "kobe", "train", lengths, env=_AS_A_WORKER)
        stock = Side.module("Stock `torch.nn` layers", "kobe", "train-stock", lengths, env=_AS_A_PEER)
        compare("KOBE training", "tokens/s", *self._turns(ours, stock), "tokens_per_s")

    def decoding(self) -> None:
        transformers = self._peer("Transformers", "decoding", "transformers", self._scratch)
        transformers.run()
        self._peer("", "decoding", "convert", self._scratch).run()
        for precision, others in (("float32", [transformers]), ("int8", [])):
            ours, *peers = self._turns(
                Side.module("copydesk", "kobe", precision, env=_ALLOCATOR),
                self._peer(f"CTranslate2, {precision}", "decoding", precision, self._scratch),
                *others,
            )
            for search in SEARCHES:
                for peer in peers:
                    compare(f"KOBE decoding, {search}, {precision}", "tokens/s", ours, peer, search)

    def guard(self) -> None:
        data = ["--data", self._products / "train", "--valid", self._products / "valid", "--knowledge", self._knowledge]
        self._train("kobe", "guarded", *data, "--preset", "small", "--epochs", 4)
        (both,) = take_turns(1, Side.module("Neither", "guard", "guarded", self._products / "valid.title"))
        for search, name in (("greedy", "greedy"), ("beam", "beam 4")):
            compare(f"The guard and tidying, {name}", "ms a text", both, both, search, f"plain {search}")

    def instruct(self) -> None:
        from benchmarks.speed.instruct import FOLDER

        names = {"copydesk": "copydesk", "int8": "copydesk", "transformers": "Transformers' `generate`"}
        if shutil.which("llama-server"):
            weights = self._scratch / "chat.gguf"
            measure(self._peers, "-m", "benchmarks.speed.peers.to_gguf", FOLDER, weights)
            names[str(weights)] = "llama.cpp, Q8_0"
        sides = (Side.module(name, "instruct", side, self._catalogue) for side, name in names.items())
        ours, int8, *peers = self._turns(*sides)
        compare("`instruct`", "tokens/s", ours, peers[0], "tokens")
        for peer in peers:
            compare("`instruct` with `--int8`", "tokens/s", int8, peer, "tokens")

    def busy(self) -> None:
        for kind, data in (("nrms", self._mind / "train"), ("kobe", self._products / "train")):
            sides = (Side.module("One thread", "busy", kind, data, threads) for threads in (THREADS, 1))
            compare(f"Training {kind.upper()} beside busy processes", "ms a step", *self._turns(*sides), "step_ms")

    def preparing(self) -> None:
        if not (server := os.environ.get("COPYDESK_TEST_SEARCH_URL")):
            raise SystemExit("Preparing titles needs a search server. Run this under .ci/with-opensearch.")
        folder, index = self._scratch / "generated", f"{server}/full"
        measure(sys.executable, "-m", "benchmarks.full_size", "generate", folder)
        measure(sys.executable, "-m", "workflows", "index", folder / "full.dump", "--url", index)
        work = f"Preparing {full_size.TITLES:,} titles"
        self._releases.compare(work, "prepare", "kobe", folder / "full", index, module=full_size.__name__, afresh=True)


def main(
    peers: Path, samples: Path, parts: Annotated[list[str] | None, typer.Argument()] = None, rounds: int = 3
) -> None:
    parts = parts or list(PARTS)
    if unknown := set(parts) - set(PARTS):
        raise SystemExit(f"There is no part {', '.join(sorted(unknown))}. There are {', '.join(PARTS)}.")
    if set(parts) - _NEED_NO_SAMPLES and not (samples / "mind").is_dir():
        raise SystemExit(f"{samples} has no samples. Set SAMPLES to a folder as docs/benchmarks.md describes.")
    print(HEADER)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(COPYDESK_HOME=scratch, HF_HUB_OFFLINE="1")
        bench = Bench(peers, samples.resolve(), Path(scratch), rounds)
        for part in parts:
            getattr(bench, part)()


if __name__ == "__main__":
    environment.set_library_defaults()
    typer.run(main)
