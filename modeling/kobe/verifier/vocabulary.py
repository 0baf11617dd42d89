"""Reads the lists of words that claim nothing, of synonyms, and of values that exclude each other."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from importlib import resources

from modeling.kobe.verifier.words import Phrase, Word, phrase_of, phrases_in
from modeling.scripts import HAN

LONGEST_PHRASE = 6

# A word of a section is also listed in the forms with these endings.
_ENDINGS = {"grammar": (), "opinions": ("ly", "ness", "er", "est"), "verbs": ("s", "ed", "ing"), "nouns": ("s",)}
_SPELT = ("one two three four five six seven eight nine ten eleven twelve", "一 两 三 四 五 六 七 八 九 十")
_NUMBERS = {word: str(number) for words in _SPELT for number, word in enumerate(words.split(), 1)}


class Vocabulary:
    """The shipped lists of both languages."""

    def __init__(self) -> None:
        self._sections: dict[str, list[str]] = defaultdict(list)
        for name in ("english.txt", "chinese.txt"):
            for line in (resources.files(__package__) / name).read_text(encoding="utf-8").splitlines():
                if line.startswith("["):
                    section = line.strip("[]")
                elif line and not line.startswith("#"):
                    self._sections[section].append(line)

        self.grammar = set(self.entries("grammar"))
        self.grammar_phrases = set(map(phrase_of, self.grammar))
        self.borderline = set(self.entries("borderline"))
        self.promises = set(map(phrase_of, self.entries("promises")))
        self._free_words: set[str] = set()
        self._free_phrases = set(map(phrase_of, self.entries("phrases")))
        for section, endings in _ENDINGS.items():
            for entry in self.entries(section):
                if HAN.search(entry) or not entry.replace("'", "").isalpha():
                    self._free_phrases.add(phrase_of(entry))
                else:
                    self._free_words.update([entry], *(_inflected(entry, ending) for ending in endings))

    def entries(self, section: str) -> list[str]:
        return [entry for line in self._sections[section] for entry in _listed(line)]

    @cached_property
    def implications(self) -> dict[Phrase, set[Phrase]]:
        """Gives, for a phrase, its synonyms and the broader terms that it is evidence for."""
        synonyms: dict[Phrase, set[Phrase]] = defaultdict(set)
        broader: dict[Phrase, set[Phrase]] = defaultdict(set)
        for line in self._sections["synonyms"]:
            same, wider = ({*map(phrase_of, _listed(part))} for part in line.partition(">")[::2])
            for phrase in same:
                synonyms[phrase] |= same
                broader[phrase] |= wider
        return {
            phrase: same.union(broader[phrase], *(synonyms.get(each, ()) for each in broader[phrase]))
            for phrase, same in synonyms.items()
        }

    @cached_property
    def rivals(self) -> dict[Phrase, set[Phrase]]:
        """Gives, for a value such as "short", those that exclude it."""
        rivals: dict[Phrase, set[Phrase]] = defaultdict(set)
        for line in self._sections["opposites"]:
            values = set(map(phrase_of, _listed(line)))
            for value in values:
                rivals[value] |= values - self.implications.get(value, set()) - {value}
        return dict(rivals)

    def knows(self, word: Word) -> bool:
        return word.text in self._free_words or (word.stem,) in self.implications

    def number(self, word: Word) -> str | None:
        """Returns the digits of a number, also of one that is spelt out."""
        return word.stem if word.is_number else _NUMBERS.get(word.text)

    def free_spans(self, words: Sequence[Word]) -> Iterator[range]:
        """Yields the places of the words and phrases that claim nothing. They may overlap."""
        for at, word in enumerate(words):
            if word.text in self._free_words or word.text.removesuffix("'s") in self._free_words:
                yield range(at, at + 1)
        yield from (span for span, phrase in phrases_in(words, LONGEST_PHRASE) if phrase in self._free_phrases)


@cache
def vocabulary() -> Vocabulary:
    return Vocabulary()


def _listed(line: str) -> list[str]:
    return [entry.strip() for entry in line.split(",") if entry.strip()]


def _inflected(word: str, ending: str) -> list[str]:
    """Returns the ways in which English might spell a word with an ending. The wrong ones are no words at all."""
    forms = [word + ending, re.sub("y$", "ie" if ending == "s" else "i", word) + ending]
    if ending == "s":
        return [*forms, f"{word}es"] if word.endswith(("s", "x", "h", "o")) else forms
    if ending == "ly":
        return [*forms, re.sub("le$", "ly", word), f"{word}ally"]
    return [*forms, word.removesuffix("e") + ending, word + word[-1] + ending]
