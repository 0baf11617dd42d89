"""Failures that are not bugs. Each carries only its message, so it survives pickling between workers."""

from difflib import get_close_matches

from knowledge.errors import KnowledgeError, StoreUnavailableError
from modeling.errors import BundleError, ChatServerError, PretrainedError, TrainingError, WordListError
from serve.errors import (
    ConflictError,
    DatabaseError,
    DatabaseUrlError,
    RegistryError,
    RequestError,
    UnknownModelError,
    UnprotectedError,
)


class InputError(Exception):
    """The usage, the config or the data is wrong."""


class RunError(Exception):
    """The input was fine, but the work could not be finished."""


# A command exits with 2 after one of these.
BAD_INPUT = (
    InputError,
    BundleError,
    DatabaseUrlError,
    KnowledgeError,
    PretrainedError,
    RequestError,
    UnknownModelError,
    UnprotectedError,
    WordListError,
)
# A command exits with 1 after one of these.
FAILED_RUN = (
    RunError,
    ConflictError,
    ChatServerError,
    TrainingError,
    DatabaseError,
    RegistryError,
    StoreUnavailableError,
)
EXPECTED = BAD_INPUT + FAILED_RUN


def suggest(word: str, choices: list[str]) -> str:
    """Returns a sentence that offers the choice closest to a mistyped word, or else all the choices."""
    close = get_close_matches(word, choices, n=1)
    return f"Did you mean {close[0]}?" if close else f"Choose from: {', '.join(choices)}."
