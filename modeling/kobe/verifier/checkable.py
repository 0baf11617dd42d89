"""Tells whether a word without a source makes a checkable claim, or is only opinion, advice or wording.

No list holds all the harmless words, so a logistic regression decides, by the word and its surroundings.
`python -m benchmarks.verifier.fit` writes its weights, and has to be run whenever the features change.
"""

import json
from collections.abc import Iterator
from functools import cache
from importlib import resources

import rjieba

from modeling.kobe.verifier.matching import CONTRADICTION, Match
from modeling.kobe.verifier.reading import Reading
from modeling.kobe.verifier.vocabulary import vocabulary

WEIGHTS = "checkable.json"
BIAS = "bias"

Features = dict[str, float]

_CONTEXT_WORDS = 30  # This many words on each side are a word's context.
# A word of the context counts for less than any other feature, and all of them together for a bounded amount.
# Otherwise a long sentence of praise would hide a claim.
_CONTEXT_VALUE = 0.3
_CONTEXT_TOTAL = 4.5


@cache
def _weights() -> dict[str, float]:
    return json.loads((resources.files(__package__) / WEIGHTS).read_text(encoding="utf-8"))


def log_odds(reading: Reading, matches: dict[int, Match]) -> dict[int, float]:
    """Gives, for the place of each word that the row does not support, the log odds that it makes a claim."""
    weights = _weights()
    return {
        at: sum(weights.get(name, 0) * value for name, value in features.items())
        for at, features in features_of(reading, matches)
    }


def features_of(reading: Reading, matches: dict[int, Match]) -> Iterator[tuple[int, Features]]:
    """Yields the place and the features of each word that the row does not support."""
    doubtful = [at for at, match in matches.items() if not match.is_supported]
    if doubtful:
        sentence = _Sentence(reading, matches)
        for at in doubtful:
            context = set(sentence.context(at))
            value = min(_CONTEXT_VALUE, _CONTEXT_TOTAL / max(len(context), 1))
            yield at, dict.fromkeys(sorted(context), value) | dict.fromkeys(sentence.traits(at), 1.0)


class _Sentence:
    """What the features of one sentence's words share."""

    def __init__(self, reading: Reading, matches: dict[int, Match]) -> None:
        self._reading = reading
        self._words = reading.words
        self._matches = matches
        self._roles = [self._role(at) for at in range(len(self._words))]
        known = vocabulary()
        self._fact_words = {
            at
            for span, phrase in reading.phrases
            if (phrase in known.implications or phrase in known.rivals)
            and (len(span) > 1 or not self._words[span[0]].is_han)
            for at in span
        }
        # For each character of a Chinese sentence, this is the word that it is in, with its part of speech.
        is_chinese = any(word.is_han for word in self._words)
        self._tags = [pair for pair in rjieba.tag(reading.text) for _ in pair[0]] if is_chinese else []

    def _role(self, at: int) -> str:
        if match := self._matches.get(at):
            return "opposed" if match.kind == CONTRADICTION else "sourced" if match.source else "open"
        if at not in self._reading.free:
            return "advice"
        return "grammar" if self._words[at].text in vocabulary().grammar else "free"

    def _near(self, at: int) -> range:
        return range(max(at - _CONTEXT_WORDS, 0), min(at + _CONTEXT_WORDS + 1, len(self._words)))

    def _clause(self, at: int) -> list[int]:
        return [each for each in self._near(at) if self._words[each].clause == self._words[at].clause]

    def context(self, at: int) -> Iterator[str]:
        yield from (f"near {self._words[each].stem}" for each in self._near(at) if each != at)
        yield from (f"after {self._words[each].stem}" for each in self._clause(at) if each < at)

    def traits(self, at: int) -> Iterator[str]:
        word, roles, clause = self._words[at], self._roles, self._clause(at)
        stems = {step: self._words[at + step].stem if at + step in clause else "|" for step in range(-2, 3)}
        yield BIAS
        yield from (f"word{step:+} {stem}" for step, stem in stems.items())
        yield f"pair- {stems[-1]} {stems[0]}"
        yield f"pair+ {stems[0]} {stems[1]}"
        yield f"opening {self._words[0].stem}"
        yield f"clause {self._words[clause[0]].stem}"
        yield f"kind {self._matches[at].kind}"

        before, after = (roles[each] if 0 <= each < len(roles) else "edge" for each in (at - 1, at + 1))
        in_clause = [roles[each] for each in clause]
        surroundings = {
            "before": before,
            "after": after,
            "between": f"{before} {after}",
            "fact": at in self._fact_words,
            "negated": at in self._reading.negated,
            "number": word.is_number,
            "advice": bool(self._reading.advised),
            "sourced": min(sum(roles[each] == "sourced" for each in self._near(at)), 3),
            "sourced in clause": min(in_clause.count("sourced"), 2),
            "open in clause": min(in_clause.count("open"), 4),
        }
        script = "han" if word.is_han else "latin"
        yield from (f"{script} {roles[at]} {name} {value}" for name, value in surroundings.items())
        yield from self._chinese_form(at) if word.is_han else self._latin_form(at)

    def _chinese_form(self, at: int) -> list[str]:
        whole, tag = self._tags[self._words[at].start]
        return [f"within {whole}", f"tag {tag}", f"length {len(whole)} {tag[0]}"]

    def _latin_form(self, at: int) -> list[str]:
        word, text = self._words[at], self._reading.text
        return [
            *(f"suffix {word.text[-size:]}" for size in (2, 3, 4)),
            f"prefix {word.text[:4]}",
            f"capital {at > 0 and text[word.start].isupper()}",
            f"hyphens {text[: word.start].endswith('-')} {text.startswith('-', word.end)}",
        ]
