"""Times copydesk's NRMS on MIND's `train` and `dev` splits in a folder. Run `train` first.

python -m benchmarks.speed.nrms train|in-memory|evaluate FOLDER
"""

import statistics
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from benchmarks.speed import timing
from workflows import environment

_EPOCHS = 4


def train(mind: Path) -> dict[str, float]:
    """Times an epoch by the gaps between the command's reports, so it includes validation and a checkpoint."""
    data = ["--data", str(mind / "train"), "--valid", str(mind / "dev")]
    settings = ["--preset", "paper", "--epochs", str(_EPOCHS), "--set", "train.patience=0"]
    settings += ["--set", "feed.enabled=false"]  # The feed is fitted after the last epoch, and is not timed.
    command = [sys.executable, "-m", "workflows", "train", "nrms", *data, *settings]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        lines = [(time.perf_counter(), line) for line in process.stderr]
    if process.returncode:
        raise SystemExit("".join(line for _, line in lines))
    return {"epoch_s": statistics.median(_gaps([when for when, line in lines if line.startswith("Epoch")]))}


def in_memory(mind: Path) -> dict[str, float]:
    """Times epochs without Ray. They take turns: one is fed from the shards, and the next has its batches ready."""
    import torch

    from modeling.training.checkpoint import save_checkpoint
    from modeling.training.distributed import DistributedContext
    from modeling.training.sampler import BatchSampler
    from modeling.training.trainer import EpochDone, Trainer
    from workflows.commands.request import TrainRequest
    from workflows.files.context import ReadContext
    from workflows.news.spec import NRMS
    from workflows.stages.config import Override
    from workflows.stages.inputs import Resources
    from workflows.stages.task import build_task

    epochs = 2 * _EPOCHS + 1
    overrides = [Override("train.epochs", epochs, ""), Override("train.patience", 0, "")]
    request = TrainRequest("nrms", "nrms", str(mind / "train"), str(mind / "dev"), overrides=overrides)
    config, prepared = request.prepare("paper", request.open(ReadContext()), Resources(environment.storage()))
    sampler = BatchSampler(prepared.train, config.train.batch_size, config.train.seed)
    trainer = Trainer(
        build_task(NRMS, config, prepared), sampler, config.train, DistributedContext(torch.device("cpu"))
    )
    ready = {epoch: list(trainer.micro_batches(epoch)) for epoch in range(1, epochs, 2)}
    fed = trainer.micro_batches
    trainer.micro_batches = lambda epoch, skip: iter(ready[epoch]) if epoch in ready else fed(epoch, skip)
    ends: list[float] = []
    with tempfile.TemporaryDirectory() as scratch:
        trainer.run(
            lambda event: ends.append(time.perf_counter()) if isinstance(event, EpochDone) else None,
            lambda: save_checkpoint(trainer, Path(scratch)),
        )
    return {"ready_s": statistics.median(_gaps(ends)[::2]), "fed_s": statistics.median(_gaps(ends)[1::2])}


def _gaps(ends: list[float]) -> list[float]:
    return [end - start for start, end in pairwise(ends)]


def evaluate(mind: Path) -> dict[str, float]:
    """Times the evaluation of lists. Each repeat reads the files, encodes the articles and scores the baselines."""
    from workflows.commands.find import find_model
    from workflows.files.context import ReadContext
    from workflows.news.evaluation.labelled_log import LabelledLog
    from workflows.news.evaluation.rankings import evaluate_rankings
    from workflows.news.spec import NRMS

    predictor = find_model("nrms", batch=True).load()

    def evaluate_once() -> object:
        log = LabelledLog.of(NRMS.open_data(str(mind / "dev"), ReadContext()))
        return evaluate_rankings(predictor, log, most_feeds=0)  # The peer has no feed.

    return {"evaluation_s": timing.median_seconds(evaluate_once, repeats=5)}


if __name__ == "__main__":
    environment.set_library_defaults()
    work = {"train": train, "in-memory": in_memory, "evaluate": evaluate}[sys.argv[1]]
    timing.report(work(Path(sys.argv[2])))
