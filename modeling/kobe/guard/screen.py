"""Passes most Chinese characters at a glance, so that an editor has to read only those that it might refuse."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import pairwise

from modeling.kobe.guard import prose

_CHARACTER_BYTES = 3
_THREE_PLAIN_CHARACTERS = re.compile("[\u4e00-\u9fff，。、；！？]{3}")
_STUTTER_BYTES = 10 * _CHARACTER_BYTES  # A stutter's last pair of characters also stands within so many bytes.


def endings_of(phrases: Iterable[str]) -> frozenset[str]:
    """Returns the last two characters of each phrase, or its only one."""
    return frozenset(phrase[-2:] for phrase in phrases)


class Screen:
    """Tells from a text's last three characters that no phrase ends there, and that nothing is repeated."""

    def __init__(self, endings: frozenset[str], spellings: Iterable[str]) -> None:
        """Takes the endings of what may be refused, and the supported terms that a claim may be on its way to."""
        self._endings = endings
        self._inner_pairs = {one + other for spelling in spellings for one, other in pairwise(spelling)}

    def passes(self, written: bytes, piece: bytes) -> bool:
        """Returns True only if an editor would accept the piece. False says nothing."""
        if len(piece) != _CHARACTER_BYTES:
            return False
        three = written[-2 * _CHARACTER_BYTES :] + piece
        if not _THREE_PLAIN_CHARACTERS.fullmatch(text := three.decode(errors="ignore")):
            return False

        text = unicodedata.normalize("NFKC", text)
        if not self._endings.isdisjoint((text[:2], text[1], text[1:], text[2])) or text[:2] in self._inner_pairs:
            return False

        pair = three[_CHARACTER_BYTES:]
        if text[1] == text[2] or three in written or pair in written[-_STUTTER_BYTES:]:
            return False
        return written.count(pair) < prose.MOST_USES_OF_A_PAIR
