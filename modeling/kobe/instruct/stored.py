"""Reads and writes the files of an `instruct` bundle, which names its language model and does not hold it."""

from collections.abc import Sequence
from pathlib import Path

import torch

from modeling import bundle as files
from modeling import hub
from modeling.bundle import Bundle
from modeling.kobe.instruct.chat import ChatModel
from modeling.kobe.instruct.config import InstructConfig, is_url
from modeling.kobe.instruct.examples import Example
from modeling.kobe.product import ProductText
from modeling.manifest import write_json


def save_voice(folder: Path, voice: Sequence[Example]) -> None:
    write_json(folder / files.VOICE, [each.product._asdict() | {"description": each.description} for each in voice])


def load_voice(bundle: Bundle) -> list[Example]:
    stored = bundle.json(files.VOICE)
    return [Example(ProductText(each["title"], each["attributes"]), each["description"]) for each in stored]


def open_chat_model(backbone: str, config: InstructConfig, device: torch.device, int8: bool) -> ChatModel:
    """Opens the model that a name, a folder or a URL stands for."""
    if is_url(backbone):
        from modeling.kobe.instruct.remote import RemoteChatModel  # OpenAI's client takes a second to import.

        return RemoteChatModel(backbone, config)

    from modeling.kobe.instruct.local import LocalChatModel  # Transformers takes seconds to import.

    return LocalChatModel(hub.locate(backbone), device, int8)
