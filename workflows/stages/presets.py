"""Named starting points. Each lists only what it changes in the defaults, which are the papers' models."""

from typing import Any

from modeling.bundle import Kind
from workflows.stages.findings import Finding

_GUARDED = {"guard": True, "tidy": True}

PRESETS: dict[Kind, dict[str, dict[str, dict[str, Any]]]] = {
    "nrms": {
        "paper": {"model": {"shared_word_dropout": True}, "train": {"epochs": 5, "patience": 2}},
        "pretrained": {
            "model": {
                "encoder": "auto",
                "tune_encoder": None,
                "title_tokens": 48,
                **dict.fromkeys(("category", "recency", "age", "exposure", "click_rate"), True),
            },
            "train": {"epochs": 4, "schedule": "linear", "weight_decay": 0.0, "patience": 0, "keep_start": True},
        },
        "tiny": {
            "model": {"embedding_size": 48, "heads": 4, "head_size": 12, "query_size": 32, "dropout": 0.1},
            "train": {"epochs": 6, "learning_rate": 3e-3},
        },
    },
    "kobe": {
        "paper": {
            "train": {
                "epochs": 30,
                "learning_rate": 7e-4,
                "warmup_steps": 8000,
                "schedule": "inverse_sqrt",
                "beta2": 0.998,
            },
        },
        "small": {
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
            "decode": {"search": "greedy", "beams": 4, "min_tokens": None, "mention_bonus": 3, **_GUARDED},
        },
        "pretrained": {
            "model": {
                "backbone": "auto",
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
            "decode": {"beams": 4, "no_repeat_ngram": 0, "strike": True, **_GUARDED},
            "data": {"valid_share": 0.05},
        },
        "tiny": {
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
            "decode": {"search": "greedy", "beams": 4, **_GUARDED},
        },
    },
}

CPU_STEPS = 350  # of a pretrained KOBE, which on a CPU would take hours for an epoch of a large catalogue

_FEWEST_ROWS = {
    "nrms": {"paper": 30_000, "pretrained": 0, "tiny": 500},
    "kobe": {"paper": 200_000, "small": 2000, "pretrained": 200, "tiny": 500},
}


def enough_data(kind: Kind, preset: str, rows: int) -> Finding:
    fewest, unit = _FEWEST_ROWS[kind][preset], "impressions" if kind == "nrms" else "products"
    worry = f"{rows:,} {unit} are too few for the preset {preset}, which wants {fewest:,}. Expect a weak model."
    return Finding.of("size", rows < fewest, worry, f"That is enough for the preset {preset}.")


def pick_preset(kind: Kind, rows: int, has_gpus: bool, from_scratch: bool = False) -> str:
    if kind == "nrms" and not from_scratch:
        return "pretrained"
    if rows < 1000:
        return "tiny"
    return "paper" if kind == "nrms" or (has_gpus and rows >= 200_000) else "small"
