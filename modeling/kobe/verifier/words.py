"""Splits a text into words that keep their places. A Chinese character counts as a word, and so does a number."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import snowballstemmer

from modeling.scripts import HAN, UNSPACED

Phrase = tuple[str, ...]  # These are the stems of consecutive words.

_LETTERS = rf"[^\W\d_{UNSPACED}]+"
_TOKEN = re.compile(
    rf"(?P<word>\d+(?:,\d{{3}})*(?:\.\d+)?|{_LETTERS}(?:'{_LETTERS})?|[{UNSPACED}])|[,;:.!?()、。—–•|\n]"
)
_GLUED = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")


class Word(NamedTuple):
    start: int
    end: int
    text: str  # It is case-folded.
    stem: str
    clause: int  # This counts the punctuation marks before it.

    @property
    def is_number(self) -> bool:
        return self.text[0].isdecimal()

    @property
    def is_han(self) -> bool:
        return bool(HAN.match(self.text))


def fold_in_place(text: str) -> str:
    """Folds a text as the guard does, but character for character, so that a place in it is a place in the text."""
    return "".join(map(_folded, text))


@lru_cache(2**14)
def _folded(character: str) -> str:
    folded = unicodedata.normalize("NFKC", character).casefold()
    return {"-": " ", "‐": " ", "’": "'"}.get(folded, folded if len(folded) == 1 else character)


def words_of(text: str) -> list[Word]:
    """Returns a text's words. A capital in mid-word starts another, as in "soft cottonBlue"."""
    folded = fold_in_place(text)
    words = []
    clause = 0
    for token in _TOKEN.finditer(folded):
        start = token.start()
        if not token["word"]:
            clause += 1
            continue
        for part in _GLUED.split(text[start : token.end()]):
            end = start + len(part)
            words.append(Word(start, end, folded[start:end], stem_of(folded[start:end]), clause))
            start = end
    return words


@lru_cache(2**16)
def stem_of(word: str) -> str:
    if word[0].isdecimal():
        return f"{float(word.replace(',', '')):.12g}"
    if HAN.match(word):
        return word
    unaccented = "".join(each for each in unicodedata.normalize("NFD", word) if not unicodedata.combining(each))
    return snowballstemmer.stemmer("english").stemWord(unaccented) or word  # A stemmer cannot be shared by threads.


def phrase_of(text: str) -> Phrase:
    return tuple(word.stem for word in words_of(text))


def phrases_in(words: Sequence[Word], longest: int) -> Iterator[tuple[range, Phrase]]:
    """Yields every run of up to `longest` words within a clause, with its places in `words`."""
    for first, word in enumerate(words):
        phrase: Phrase = ()
        for at in range(first, min(first + longest, len(words))):
            if words[at].clause != word.clause:
                break
            phrase += (words[at].stem,)
            yield range(first, at + 1), phrase
