"""The interface of a chat model, whether it runs in this process or behind a URL."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

Message = dict[str, str]  # It has a `role` and a `content`.


class Question(NamedTuple):
    """The last message of a chat, and how to sample its reply. A temperature of 0 picks the likeliest tokens."""

    text: str
    temperature: float = 0.0
    seed: int = 0


class Reply(NamedTuple):
    text: str
    was_cut: bool  # It reached the limit of tokens.


class ChatModel(Protocol):
    def replies(self, opening: Sequence[Message], questions: Sequence[Question], max_tokens: int) -> list[Reply]:
        """Answers each question as the next message after `opening`, with no knowledge of the other questions."""
