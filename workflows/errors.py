"""Failures that are not bugs. Each carries only its message, so it survives pickling between workers."""

from difflib import get_close_matches

from knowledge.errors import KnowledgeError, StoreUnavailableError
from modeling.errors import BundleError, PretrainedError, TrainingError, WordListError
from serve.errors import (
    DatabaseError,
    DatabaseUrlError,
    RegistryError,
    RequestError,
    UnknownModelError,
    UnprotectedError,
)


class InputError(Exception):
    """Bad usage, config or data."""


class RunError(Exception):
    """The input was fine, but the work could not be finished."""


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
)  # exit 2
FAILED_RUN = (RunError, TrainingError, DatabaseError, RegistryError, StoreUnavailableError)  # exit 1
EXPECTED = BAD_INPUT + FAILED_RUN


def suggest(word: str, choices: list[str]) -> str:
    close = get_close_matches(word, choices, n=1)
    return f"Did you mean {close[0]}?" if close else f"Choose from: {', '.join(choices)}."
