"""The settings of an NRMS run, and its presets."""

from dataclasses import dataclass

from modeling.nrms.config import NrmsConfig
from modeling.nrms.feed.config import FeedConfig
from workflows.stages.config import DataConfig, Preset, RunConfig


@dataclass(frozen=True)
class ClickDataConfig(DataConfig):
    word_vectors: str | None = None  # This names a GloVe or word2vec text file.
    # If set, a CPU encodes the training articles in int8. None does so for a large catalogue and the English encoder.
    int8_vectors: bool | None = None


@dataclass(frozen=True)
class NrmsRun(RunConfig):
    model: NrmsConfig
    data: ClickDataConfig
    feed: FeedConfig


# A preset lists only what it changes in the defaults, which are the paper's model.
PRESETS = {
    "paper": Preset(
        fewest_rows=30_000, settings={"model": {"shared_word_dropout": True}, "train": {"epochs": 5, "patience": 2}}
    ),
    "pretrained": Preset(
        fewest_rows=0,
        settings={
            "model": {
                "encoder": "auto",
                "tune_encoder": None,
                "title_tokens": 48,
                "category": True,
                "recency": True,
                "age": True,
                "exposure": True,
                "click_rate": True,
            },
            "train": {"epochs": 4, "schedule": "linear", "weight_decay": 0.0, "patience": 0, "keep_start": True},
        },
    ),
    "tiny": Preset(
        fewest_rows=500,
        settings={
            "model": {"embedding_size": 48, "heads": 4, "head_size": 12, "query_size": 32, "dropout": 0.1},
            "train": {"epochs": 6, "learning_rate": 3e-3},
        },
    ),
}
