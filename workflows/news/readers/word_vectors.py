"""Reads GloVe or word2vec vectors in text form."""

from collections.abc import Mapping

import numpy as np

from workflows.errors import InputError
from workflows.files.streams import Stream
from workflows.storage import Location


def read_word_vectors(file: Location, vocabulary: Mapping[str, int], size: int) -> dict[int, np.ndarray]:
    """Returns the vectors of the tokens that the file has. `Paris` stands in for `paris` only if that is missing."""
    vectors: dict[int, np.ndarray] = {}
    with Stream(file).open() as lines:
        for number, line in enumerate(lines):
            word, *values = line.decode("utf-8-sig", "replace").rstrip().split(" ")
            is_header = number == 0 and len(values) == 1 and word.isdigit()
            # GloVe has a few entries with spaces in them, such as ". . .".
            is_phrase = len(values) > size and not _are_numbers(values[:1])
            if is_header or is_phrase or not (word or values):
                continue
            if len(values) != size:
                raise InputError(
                    f"{file}, line {number + 1}: found {len(values)} numbers after the word, expected {size}. "
                    "Give a text file of word vectors, and set model.embedding_size to their size."
                )

            token = vocabulary.get(word.lower())
            if token is not None and (token not in vectors or word in vocabulary):
                if not _are_numbers(values):
                    raise InputError(f"{file}, line {number + 1}: a value is not a finite number. Fix the line.")
                vectors[token] = np.array(values, np.float32)

    if not vectors:
        raise InputError(f"{file} has none of the titles' words. Give vectors for their language.")
    return vectors


def _are_numbers(values: list[str]) -> bool:
    try:
        return bool(np.isfinite(np.array(values, np.float32)).all())
    except ValueError:
        return False
