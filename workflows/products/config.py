"""The settings of a KOBE run, and its presets."""

from dataclasses import dataclass

from modeling.kobe.config import DecodeConfig, KobeConfig
from modeling.kobe.instruct.config import InstructConfig
from workflows.stages.config import DataConfig, Preset, RunConfig


@dataclass(frozen=True)
class ProductDataConfig(DataConfig):
    word_list: str | None = None  # This names a file of more terms for the guard, which the bundle keeps.
    ground: bool = True  # If set, each training description is made to agree with its row.


@dataclass(frozen=True)
class KobeRun(RunConfig):
    model: KobeConfig
    data: ProductDataConfig
    decode: DecodeConfig
    instruct: InstructConfig


# These settings size a model from scratch. A backbone has its own sizes.
SIZES = (
    "model.width",
    "model.heads",
    "model.feed_forward",
    "model.title_layers",
    "model.knowledge_layers",
    "model.decoder_layers",
)

# A preset lists only what it changes in the defaults, which are the paper's model.
PRESETS = {
    "paper": Preset(
        fewest_rows=200_000,
        settings={
            "train": {
                "epochs": 30,
                "learning_rate": 7e-4,
                "warmup_steps": 8000,
                "schedule": "inverse_sqrt",
                "beta2": 0.998,
            },
            "data": {"ground": False},
        },
    ),
    "small": Preset(
        fewest_rows=2_000,
        settings={
            "model": {
                "width": 128,
                "heads": 4,
                "feed_forward": 512,
                "title_layers": 2,
                "knowledge_layers": 1,
                "decoder_layers": 2,
                "vocabulary_size": 6000,
                "title_tokens": 96,
                "copy": True,
                "fact_tokens": 32,
            },
            "train": {
                "epochs": 12,
                "batch_size": 32,
                "learning_rate": 4e-3,
                "warmup_steps": 200,
                "schedule": "linear",
                "beta2": 0.98,
                "weight_decay": 0.1,
                "clip_norm": 1.0,
                "patience": 5,
            },
            "decode": {
                "search": "greedy",
                "beams": 4,
                "min_tokens": None,
                "mention_bonus": 3,
                "guard": True,
                "tidy": True,
                "fallback": True,
            },
        },
    ),
    "pretrained": Preset(
        fewest_rows=200,
        settings={
            "model": {
                "backbone": "auto",
                "judge": "auto",
                "dropout": 0.0,
                "label_smoothing": 0.0,
                "title_tokens": 96,
                "fact_tokens": 32,
            },
            "train": {
                "epochs": 3,
                "batch_size": 16,
                "learning_rate": 1e-3,
                "warmup_steps": 10,
                "schedule": "linear",
                "beta2": 0.98,
                "clip_norm": 1.0,
            },
            "decode": {
                "beams": 4,
                "no_repeat_ngram": 0,
                "strike": True,
                "revise": True,
                "guard": True,
                "tidy": True,
                "fallback": True,
            },
            "data": {"valid_share": 0.05},
        },
    ),
    "instruct": Preset(
        fewest_rows=0,
        settings={
            "model": {"backbone": "auto", "judge": "auto"},
            "decode": {"max_tokens": 120, "temperature": 0.6, "guard": True, "tidy": True},
        },
        trains=False,
    ),
    "tiny": Preset(
        fewest_rows=500,
        settings={
            "model": {
                "width": 64,
                "heads": 4,
                "feed_forward": 128,
                "title_layers": 1,
                "knowledge_layers": 1,
                "decoder_layers": 2,
                "dropout": 0.05,
                "vocabulary_size": 3000,
                "copy": True,
                "fact_tokens": 24,
            },
            "train": {
                "epochs": 12,
                "batch_size": 32,
                "learning_rate": 5e-3,
                "warmup_steps": 30,
                "schedule": "linear",
                "beta2": 0.98,
                "clip_norm": 1.0,
                "patience": 5,
            },
            "decode": {"search": "greedy", "beams": 4, "guard": True, "tidy": True, "fallback": True},
        },
    ),
}
