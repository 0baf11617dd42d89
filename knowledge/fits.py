"""Scores every sense of every mention in a batch of titles against the other words of its title, as arrays.

A use is one mention in one title. A key packs a mention's number, a clue's code and a text's number into an integer,
so that one sorted array tells which of a mention's texts have a clue.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain, pairwise

import numpy as np

from knowledge.senses import Senses
from knowledge.words import is_han

_CHARACTER_BITS = 21
_TEXT_BITS = 8  # A store keeps far fewer senses of one mention than these can number.
_MENTION_SHIFT = 2 * _CHARACTER_BITS + _TEXT_BITS
_MENTIONS_AT_ONCE = 256  # Their keys stay in the processor's cache.
_FIRST_PAIR = 1 << _CHARACTER_BITS + 8  # A pair of Chinese characters has a higher code, and a word a lower one.


class Clues:
    """What to look for on behalf of each title: pairs of Chinese characters, and words of other scripts."""

    def __init__(self, of_titles: Sequence[Iterable[str]], rarity: Callable[[str], float]) -> None:
        numbers: dict[str, int] = {}
        lists = [[numbers.setdefault(clue, len(numbers)) for clue in dict.fromkeys(each)] for each in of_titles]
        flat = np.fromiter(chain.from_iterable(lists), np.int64)
        self.words = list(numbers)
        codes = [ord(clue[0]) << _CHARACTER_BITS | ord(clue[1]) if is_han(clue) else at for clue, at in numbers.items()]
        self.codes = np.array(codes, np.int64)[flat]
        self.weights = np.fromiter(map(rarity, numbers), float)[flat]
        self.counts = _lengths(lists)
        self.starts = self.counts.cumsum() - self.counts


def best_fits(
    senses: Sequence[Senses], mentions: np.ndarray, titles: np.ndarray, clues: Clues
) -> tuple[np.ndarray, np.ndarray]:
    """Returns each use's highest fit, and the first sense that has it. A use is a place in `senses` and a title."""
    fits, chosen = np.zeros(len(mentions)), np.zeros(len(mentions), np.int64)
    order = np.argsort(mentions)
    firsts = range(0, len(senses), _MENTIONS_AT_ONCE)
    edges = [*mentions[order].searchsorted(firsts), len(order)]
    for first, (start, end) in zip(firsts, pairwise(edges), strict=True):
        uses, some = order[start:end], senses[first : first + _MENTIONS_AT_ONCE]
        fits[uses], chosen[uses] = _best_fits(some, mentions[uses] - first, titles[uses], clues)
    return fits, chosen


def _best_fits(
    senses: Sequence[Senses], mentions: np.ndarray, titles: np.ndarray, clues: Clues
) -> tuple[np.ndarray, np.ndarray]:
    askers, asked = _spread(clues.starts[titles], clues.counts[titles])
    questions = mentions[askers] << _MENTION_SHIFT | clues.codes[asked] << _TEXT_BITS
    keys = np.concatenate([_pair_keys(senses), _word_keys(senses, questions[clues.codes[asked] < _FIRST_PAIR], clues)])
    keys.sort()
    keys = keys[np.diff(keys, prepend=-1) > 0]

    # A question's own key is that of text 0, the mention.
    firsts = keys.searchsorted(questions)
    offsets = keys.take(firsts, mode="clip") - questions
    hits = np.flatnonzero((offsets > 0) & (offsets < 1 << _TEXT_BITS))
    answered, found = _spread(firsts[hits], keys.searchsorted(questions[hits] + (1 << _TEXT_BITS)) - firsts[hits])
    answered = hits[answered]

    counts = _lengths([each.entries for each in senses])
    head_starts = np.fromiter(chain.from_iterable(each.head_starts for each in senses), float)
    uses, places = _spread((counts.cumsum() - counts)[mentions], counts[mentions])
    fits, starts = head_starts[places], counts[mentions].cumsum() - counts[mentions]
    np.add.at(fits, starts[askers[answered]] + keys[found] % (1 << _TEXT_BITS) - 1, clues.weights[asked[answered]])

    highest = np.maximum.reduceat(fits, starts)
    winners = np.flatnonzero(fits == highest[uses])
    return highest, winners[winners.searchsorted(starts)] - starts


def _pair_keys(senses: Sequence[Senses]) -> np.ndarray:
    """Returns a key for each pair of neighbouring characters in each text."""
    texts = [text for each in senses for text in each.texts]
    mentions, numbers = _spread(np.zeros(len(senses), np.int64), _lengths([each.texts for each in senses]))
    owners = np.repeat(mentions << _MENTION_SHIFT | numbers, _lengths(texts))
    characters = np.array("".join(texts))[None].view(np.uint32).astype(np.int64) << _TEXT_BITS
    keys = owners[:-1] | characters[:-1] << _CHARACTER_BITS | characters[1:]
    return keys[characters[:-1] << _CHARACTER_BITS >= _FIRST_PAIR << _TEXT_BITS]


def _word_keys(senses: Sequence[Senses], questions: np.ndarray, clues: Clues) -> np.ndarray:
    """Returns a key for each text that has a word which is asked of it, even as part of a longer word."""
    keys = []
    for question in set(questions.tolist()):
        mention, code = divmod(question, 1 << _MENTION_SHIFT)
        word = clues.words[code >> _TEXT_BITS]
        keys += [question + number for number, text in enumerate(senses[mention].texts) if word in text]
    return np.array([*keys, np.iinfo(np.int64).max], np.int64)  # The last one keeps the table from being empty.


def _spread(starts: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lays ranges end to end, and returns which range each place is from, with its number."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) + (starts - counts.cumsum() + counts)[owners]


def _lengths(lists: Sequence[Sequence]) -> np.ndarray:
    return np.fromiter(map(len, lists), np.int64, len(lists))
