"""Hugging Face models, by name or folder. Only safetensors are read, and no model's own code is run."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch

from modeling.errors import PretrainedError

_NAME = re.compile(r"\w[\w.-]*(/[\w.-]+)?")
_FILES = ["*.json", "*.txt", "*.model", "*.jinja", "model*.safetensors", "*_Dense/model.safetensors"]
_ENCODER_DECODERS = ("t5", "mt5", "bart", "mbart")
_OTHER_RUNTIMES = ["onnx/*", "openvino/*", "coreml/*"]


def locate(name: str) -> Path:
    """Returns a model's folder, downloading it if need be. An earlier download is used without asking the hub."""
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    if not _NAME.fullmatch(name):
        raise PretrainedError(f"The model folder {name} does not exist. Check the path.")

    from huggingface_hub import snapshot_download

    wanted: dict[str, Any] = {"allow_patterns": _FILES, "ignore_patterns": _OTHER_RUNTIMES}
    with suppress(OSError):
        cached = Path(snapshot_download(name, local_files_only=True, **wanted))
        if any(cached.glob("model*.safetensors")):
            return cached
    with _explained(f"Cannot download {name}", "Check its name and your connection, or give a folder that holds it."):
        return Path(snapshot_download(name, **wanted))


def load_encoder(folder: Path) -> Any:
    """Loads a text encoder in float32, and raises PretrainedError for any other kind of model."""
    remedy = "Give a text encoder with safetensors weights, such as one of sentence-transformers."
    with _explained(f"Cannot load the encoder in {folder}", remedy):
        model, found = _transformers().AutoModel.from_pretrained(
            folder, use_safetensors=True, trust_remote_code=False, dtype=torch.float32, output_loading_info=True
        )
        if model.config.is_encoder_decoder or model.main_input_name != "input_ids":
            raise ValueError(f"it is a {model.config.model_type} model")
        if missing := sorted(name for name in found["missing_keys"] if not name.startswith("pooler.")):
            raise ValueError(f"it lacks the weight {missing[0]}")
    if getattr(model, "pooler", None):
        model.pooler = None  # The pooler is never used, and DDP would wait for its gradients.
    return model


def load_encoder_decoder(folder: Path) -> Any:
    """Loads a model of the T5 or BART family in float32, and raises PretrainedError for any other kind."""
    remedy = "Give one of the T5 or BART family, with safetensors weights."
    if not any(folder.glob("model*.safetensors")):  # The hub has some mT5 and mBART models only as pickles.
        remedy += (
            " To convert one that you trust, run Transformers' AutoModelForSeq2SeqLM.from_pretrained(NAME)"
            ".save_pretrained(FOLDER) and the same with AutoTokenizer, and give that folder."
        )
    with _explained(f"Cannot load the model in {folder}", remedy):
        model, found = _transformers().AutoModelForSeq2SeqLM.from_pretrained(
            folder, use_safetensors=True, trust_remote_code=False, dtype=torch.float32, output_loading_info=True
        )
        if model.config.model_type not in _ENCODER_DECODERS:
            raise ValueError(f"it is a {model.config.model_type} model")
        if missing := sorted(found["missing_keys"]):
            raise ValueError(f"it lacks the weight {missing[0]}")
    return model


def load_chat_model(folder: Path) -> Any:
    """Loads a causal language model in its stored type, and refuses one whose layers do not all see the whole text."""
    remedy = "Give an instruction-tuned model with safetensors weights, or the URL of a server that runs this one."
    with _explained(f"Cannot load the model in {folder}", remedy):
        if not load_tokenizer(folder).chat_template:
            raise ValueError("it has no chat template")
        model = _transformers().AutoModelForCausalLM.from_pretrained(
            folder, use_safetensors=True, trust_remote_code=False, dtype="auto", attn_implementation="sdpa"
        )
        kinds = getattr(model.config, "layer_types", None) or []
        if set(kinds) - {"full_attention"} or (not kinds and getattr(model.config, "sliding_window", None)):
            raise ValueError("some of its layers do not attend to the whole text")
    return model.eval()


def load_classifier(folder: Path) -> Any:
    """Loads a model that tells whether one text entails or contradicts another, and refuses any other kind."""
    with _explained(f"Cannot load the model in {folder}", "Give an entailment (NLI) model with safetensors weights."):
        model = _transformers().AutoModelForSequenceClassification.from_pretrained(
            folder, use_safetensors=True, trust_remote_code=False, dtype=torch.float32
        )
        if not {"entailment", "contradiction"} <= {label.lower() for label in model.config.id2label.values()}:
            raise ValueError("it lacks the labels entailment and contradiction")
    return model.eval()


def new_encoder_decoder(settings: dict[str, Any]) -> Any:
    """Builds an encoder-decoder with random weights from its Hugging Face settings."""
    transformers = _transformers()
    config = transformers.CONFIG_MAPPING[settings["model_type"]].from_dict(settings | {"dtype": "float32"})
    return transformers.AutoModelForSeq2SeqLM.from_config(config)


def load_tokenizer(folder: Path) -> Any:
    with _explained(
        f"Cannot load the tokenizer in {folder}",
        "Give a model that has a tokenizer.json, a vocab.txt or a SentencePiece model.",
    ):
        tokenizer = _transformers().AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        if tokenizer.backend_tokenizer.get_vocab_size() <= len(tokenizer.all_special_tokens):
            raise ValueError("it has no vocabulary")
    return tokenizer


def _transformers() -> Any:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


@contextmanager
def _explained(problem: str, remedy: str) -> Iterator[None]:
    """Turns any failure into a PretrainedError that states the problem, its cause and the remedy."""
    try:
        yield
    except Exception as error:  # The hub's client and Transformers raise errors of many unrelated kinds.
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise PretrainedError(f"{problem}: {cause[:300]}. {remedy}") from None
