"""Indexes what a product's title and attributes state, so that a claim can be looked up."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from modeling.kobe.guard.lexicon import Lexicon
from modeling.kobe.product import ProductText, is_affirmation, is_denial, is_placeholder, readable_name
from modeling.kobe.verifier.reading import CHOICE, Reading, Value, read
from modeling.kobe.verifier.vocabulary import vocabulary
from modeling.kobe.verifier.words import Phrase, stem_of

Key = str | Phrase  # This is a value's meaning, or a phrase.

SEVERAL = "several"  # This stands for any count above one.

_SHORTEST_PART = 4  # A compound such as "snowboard" is evidence for an ending of at least this many letters.
_MOST_PARTS = 4
_LONGEST_WORD = 30
_NEGATING_PREFIXES = ("un", "non", "anti", "dis")
_UNITS_IN_A_NAME = 3
_READ_CHARACTERS = 10_000  # No more of a product is read, which bounds the work that one request can ask for.


@dataclass
class Fact:
    """The title, or one attribute."""

    name: str | None
    value: Reading
    keys: set[Key] = field(default_factory=set)  # These are what its value states, with all that they imply.
    parts: list[str] = field(default_factory=list)  # These words narrow it to a part, as "strap" in "Strap colour".
    denied_name: Phrase | None = None  # This is its name, if its value says that the product lacks that.

    @property
    def label(self) -> str:
        return f"{self.name or 'title'}: {self.value.text[:200]}"


class Sources:
    """What one product states and what it denies, each with the fact that says so."""

    def __init__(self, product: ProductText, lexicon: Lexicon) -> None:
        self.product = product
        self.lexicon = lexicon
        self.facts: list[Fact] = []
        self.stated: dict[Key, Fact] = {}
        self.denied: dict[Key, Fact] = {}
        # For a word such as "sleeve", these are the values that are said of it.
        self.bound: dict[str, dict[Key, tuple[Value, Fact]]] = defaultdict(dict)
        self.unbound: set[Key] = set()  # These values are said of nothing in particular.
        self.counts: dict[tuple[Key, str], Fact] = {}  # A key is how many values an attribute lists, and of what.

        room = _READ_CHARACTERS
        for name, value in [(None, product.title or ""), *(product.attributes or {}).items()]:
            if value and room > 0 and not (name and is_placeholder(value)):
                self._add(Fact(name, read(value[:room], lexicon)))
                room -= len(value) + len(name or "")

    def _add(self, fact: Fact) -> None:
        self.facts.append(fact)
        name = read(readable_name(fact.name or ""), self.lexicon)
        if fact.name and is_denial(fact.value.text):
            fact.denied_name = tuple(word.stem for word in name.words)
            for key in [fact.denied_name, *(key for span, key in self._keys(name) if not name.free.issuperset(span))]:
                self.denied.setdefault(key, fact)
            return

        for span, key in self._keys(fact.value):
            if span[-1] in fact.value.negated:
                self.denied.setdefault(key, fact)
            else:
                fact.keys.add(key)
        parts = [word.stem for at, word in enumerate(name.words) if at not in name.free and not word.is_han]
        fact.parts = parts[:_MOST_PARTS]
        # "Sleeves: short" states "short sleeves".
        joined = {(*key, part) for key in fact.keys if isinstance(key, tuple) for part in fact.parts}
        fact.keys |= joined & vocabulary().rivals.keys()
        named = {key for span, key in self._keys(name) if span[-1] not in name.negated}
        if is_affirmation(fact.value.text):
            fact.keys = named
            self.denied |= {key: fact for _, key in self._keys(name) if key not in named}  # As in "Nut free: Yes".
        numbers, units = self.lexicon.measures_under(fact.name or "", fact.value.text)
        amounts = [f"{number} {unit}" for number in numbers for unit in sorted(units)[:_UNITS_IN_A_NAME]]
        for key in [*fact.keys, *amounts, *named]:
            self.stated.setdefault(key, fact)

        listed = len(re.split(r",(?!\d{3})|[，、]", fact.value.text))
        subjects = [key[-1] for _, key in self._keys(name) if isinstance(key, tuple)]
        for count in (str(listed), SEVERAL) if listed > 1 else ("1",):
            self.counts |= {(count, subject): fact for subject in subjects}

        for value in fact.value.values:
            if value.span[-1] not in fact.value.negated:
                heads = [*fact.value.heads(value), *fact.parts]
                for head in heads:
                    self.bound[head].setdefault(value.meaning, (value, fact))
                if not heads:
                    self.unbound.update(self.implied_by(value))

    def _keys(self, reading: Reading) -> Iterator[tuple[range, Key]]:
        """Yields what a text is evidence for. A single Chinese character is too little, unless it stands alone."""
        clause_sizes = Counter(word.clause for word in reading.words)
        for value in reading.values:
            yield from ((value.span, key) for key in self.implied_by(value))
        for span, phrase in reading.phrases:
            yield from ((span, each) for each in vocabulary().implications.get(phrase, ()))
            word = reading.words[span[0]]
            if not word.is_han:
                yield span, phrase
                if len(span) == 2 and word.text.isalpha():  # "Cross body" is also written as one word.
                    yield span, (stem_of(word.text + reading.words[span[1]].text),)
                if len(span) == 1 and not word.is_number and not word.text.startswith(_NEGATING_PREFIXES):
                    yield from (
                        (span, (word.stem[at:],))
                        for at in range(3, min(len(word.stem), _LONGEST_WORD) - _SHORTEST_PART + 1)
                    )
            elif len(span) > 1 or clause_sizes[word.clause] == 1:
                yield span, phrase

    def implied_by(self, value: Value) -> set[Key]:
        if isinstance(value.meaning, str):
            return set(self.lexicon.implied_by(value.meaning))
        return {value.meaning, *vocabulary().implications.get(value.meaning, ())}

    def against(self, value: Value, heads: list[str]) -> Fact | None:
        """Returns a fact that gives one of these words another value of the same kind, unless one gives it this."""
        if value.meaning in self.unbound:
            return None
        said = [pair for head in heads for pair in self.bound.get(head, {}).values()]
        if any(value.meaning in self.implied_by(other) for other, _ in said):
            return None
        return next((fact for other, fact in said if excludes(value, other)), None)

    def rival_of(self, value: Value) -> Fact | None:
        """Returns a fact that makes another choice, such as "men" for "women", unless one makes this choice."""
        if value.meaning in self.stated:
            return None
        return next((fact for fact in self.facts if not rivals_of(value).isdisjoint(fact.keys)), None)


def rivals_of(value: Value) -> set[Phrase]:
    """Returns the choices that exclude a value, which are none unless it is a choice itself."""
    return vocabulary().rivals[value.meaning] if isinstance(value.meaning, tuple) else set()


def excludes(one: Value, other: Value) -> bool:
    """Tells whether two different values are answers to the same question."""
    if one.kind == CHOICE:
        return other.meaning in rivals_of(one)
    if one.kind == other.kind == "number":
        return str(one.meaning).partition(" ")[2] == str(other.meaning).partition(" ")[2]
    return one.kind == other.kind
