"""Measures the AUC of the `pretrained` preset with one thing changed at a time.

python -m benchmarks.ablation MIND_TRAIN_FOLDER [KEY=VALUE,KEY=VALUE ...]

The last third of the impressions validates, and the last epoch is scored, so nothing is chosen on those scores.
"""

import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import polars as pl

from workflows import environment

_SEEDS = (0, 1, 2)
_SIGNALS = ("category", "recency", "exposure", "click_rate")
_VARIANTS = {
    "as it is": [],
    **{f"without {name}": [f"model.{name}=false"] for name in _SIGNALS},
    "without any signal": [f"model.{name}=false" for name in _SIGNALS],
    "without training the attention layers": ["train.learning_rate=0"],
    "untrained": ["train.learning_rate=0", "model.signal_rate=0", "train.max_steps=1"],
}


def score(data: Path, settings: list[str]) -> str:
    """Trains once for each seed with these settings, and returns the mean and the range of the AUC as text."""
    import torch

    from modeling.training.distributed import DistributedContext
    from modeling.training.sampler import BatchSampler
    from modeling.training.trainer import Trainer
    from workflows.cluster.executor import RayExecutor
    from workflows.commands.request import TrainRequest
    from workflows.files.context import ReadContext
    from workflows.news.spec import NRMS
    from workflows.stages.config import read_overrides
    from workflows.stages.inputs import Resources
    from workflows.stages.task import build_task

    scores = []
    resources = Resources(environment.storage(), RayExecutor(serial_up_to=0))
    for seed in _SEEDS:
        fixed = ["data.valid_share=0.333", "train.keep_start=false", f"train.seed={seed}"]
        request = TrainRequest("nrms", "nrms", str(data), overrides=read_overrides(None, fixed + settings, {}))
        config, prepared = request.prepare("pretrained", request.open(ReadContext()), resources)
        sampler = BatchSampler(prepared.train, config.train.batch_size, seed)
        trainer = Trainer(
            build_task(NRMS, config, prepared), sampler, config.train, DistributedContext(torch.device("cpu"))
        )
        trainer.run(lambda _: None, lambda: None)
        scores.append(trainer.progress.curve[-1]["auc"])
    return f"{statistics.mean(scores):.4f} ({min(scores):.4f} to {max(scores):.4f})"


def with_first_showings(mind: Path, folder: Path) -> Path:
    """Copies a MIND split, which has no publication times, and dates each article by when it was first shown."""
    from workflows.files.context import ReadContext
    from workflows.news.spec import NRMS

    data = NRMS.open_data(str(mind), ReadContext())
    shown = pl.concat(chunk.read() for chunk in data.rows.chunks).explode("candidates")
    first = shown.group_by(id="candidates").agg(published_at=pl.col("time").min())
    data.articles.drop("published_at").join(first, "id", "left", maintain_order="left").write_csv(folder / "news.csv")
    shutil.copy(mind / "behaviors.tsv", folder)
    return folder


def main(mind: Path, *asked: str) -> None:
    from workflows.cluster.session import ray_session

    variants = {each: each.split(",") for each in asked} if asked else _VARIANTS
    with ray_session(), tempfile.TemporaryDirectory() as scratch:
        for name, settings in variants.items():
            print(f"{name}: {score(mind, settings)}", flush=True)
        if not asked:
            print(f"with ages from first showings: {score(with_first_showings(mind, Path(scratch)), [])}")


if __name__ == "__main__":
    environment.set_library_defaults()
    main(Path(sys.argv[1]), *sys.argv[2:])
