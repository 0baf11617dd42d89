"""Makes a training row agree with its description, so that a model learns to say only what it is told.

Each clause with an unsupported claim is either cut from the description, or its facts are added to the attributes.
"""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence, Set
from itertools import groupby
from typing import NamedTuple

from modeling.kobe.guard import prose
from modeling.kobe.guard.lexicon import Lexicon
from modeling.kobe.product import ProductText
from modeling.kobe.verifier.claims import Claim, Strictness
from modeling.kobe.verifier.matching import DETAIL
from modeling.kobe.verifier.verifier import Verifier
from modeling.kobe.verifier.vocabulary import vocabulary
from modeling.kobe.verifier.words import phrase_of, words_of
from modeling.scripts import HAN

# A harmless word that is taken for a fact costs little here, but a fact that is missed teaches the model to invent.
_STRICTNESS = Strictness(threshold=-3.5, doubts_borderline=True)
# A row keeps one of these shares of its unsupported clauses, so the model meets both many facts and few.
_KEPT_SHARES = (0.0, 0.5, 1.0, 1.0)
# Few descriptions say what a product lacks. So this share of the clauses that are cut become "no pocket" or the like.
_DENIED_SHARE = 0.1
_TOLD_SHARE = 0.8
_FEWEST_LABELLED = 10
_HEAD_WORDS = 2  # A fact takes along at most this many words that follow its last claim.
_NEGATIONS = {"no", "non", "not", "without"}
_HEADED = re.compile(r"([\w -]+) ([A-Za-z]+)")
# This matches an item of a list, such as ", a patch pocket". Its groups are the start and the part.
_ITEM = re.compile(r"(, (?:and )?(?:has )?)(?:an?|\d) (?:[a-z-]+ ){0,2}([a-z]{3,})")


class Grounded(NamedTuple):
    product: ProductText
    description: str


def ground(
    product: ProductText,
    description: str,
    lexicon: Lexicon,
    entries: Sequence[tuple[str, str]] = (),
    fits: Callable[[ProductText], bool] = lambda _: True,
    kept_share: float | None = None,
    label_words: Set[str] = frozenset(),
) -> Grounded:
    """Grounds one row, always in the same way. A fact is added only while the product `fits` the model's input.

    `label_words` are the stems that the row's labels tell, which need no other source.
    """
    chance = random.Random(product.source + description)
    kept_share = chance.choice(_KEPT_SHARES) if kept_share is None else kept_share
    add_fact = chance.choice([_as_detail, _as_detail, _by_its_head, _under_its_head])
    text = prose.split_joined_sentences(description, product.source)
    claims = Verifier(product, lexicon, entries, _STRICTNESS).unsupported(text)
    claims = [claim for claim in claims if claim.kind != DETAIL or not label_words >= set(phrase_of(claim.text))]
    if not claims:
        return Grounded(product, description)

    kept: list[str] = []
    start = 0
    for sentence in prose.sentences(text):
        pieces: list[str] = []
        cut: set[str] = set()
        for clause in prose.clauses(sentence):
            facts = _facts_in(clause, start, claims)
            told = product
            for fact in facts:
                told = add_fact(told, fact)
            is_opening = not start
            start += len(clause)

            if pieces and pieces[0] in cut:  # A sentence goes with its first clause.
                continue
            if not facts or is_opening or (chance.random() < kept_share and fits(told)):
                product = told
            elif (item := _ITEM.fullmatch(clause)) and text.count(item[2]) == 1 and chance.random() < _DENIED_SHARE:
                product = add_fact(product, f"no {item[2]}")
                clause = f"{item[1]}no {item[2]}"
            else:
                cut.add(clause)
            pieces.append(clause)
        if pieces[0] not in cut:
            kept.append(_without("".join(pieces), cut))
    return Grounded(product, "".join(kept).strip())


def words_by_label(labels: Sequence[str | None], descriptions: Sequence[str]) -> dict[str | None, set[str]]:
    """Finds the stems that nearly every description of a label has, and few others do.

    They are the shop's set phrases for an aspect or an audience. The label tells them, so they are no guess.
    """
    sizes = Counter(filter(None, labels))
    uses: dict[str | None, Counter[str]] = defaultdict(Counter)
    for label, description in zip(labels, descriptions, strict=True) if len(sizes) > 1 else ():
        uses[label].update(set(phrase_of(description)))
    everywhere = Counter(stem for each in uses.values() for stem in each.elements())
    return {
        label: {
            stem
            for stem, count in uses[label].items()
            if count >= _TOLD_SHARE * size and everywhere[stem] - count <= (len(labels) - size) / 2
        }
        for label, size in sizes.items()
        if size >= _FEWEST_LABELLED
    }


def _without(sentence: str, cut: set[str]) -> str:
    bare = {clause.rstrip(".!?。！？") for clause in cut}
    return prose.drop_clauses(sentence, lambda clause: clause in cut or clause in bare, keeps_verb=True)


def _facts_in(clause: str, start: int, claims: Sequence[Claim]) -> list[str]:
    """Returns the phrases of a clause that hold its unsupported claims, such as "round neck" of "has a round neck"."""
    spans = [(claim.start - start, claim.end - start) for claim in claims if 0 <= claim.start - start < len(clause)]
    if HAN.search(clause):
        return [clause[first:last] for first, last in spans]
    return list(_phrases(clause, spans)) if spans else []


def _phrases(clause: str, spans: list[tuple[int, int]]) -> Iterator[str]:
    words = words_of(clause)
    claimed = {word for word in words if any(first <= word.start < last for first, last in spans)}
    parting = vocabulary().grammar - _NEGATIONS
    for _, run in groupby(words, lambda word: word in claimed or word.text not in parting):
        phrase = list(run)
        if places := [at for at, word in enumerate(phrase) if word in claimed]:
            is_short = len(phrase) <= _HEAD_WORDS + 2
            is_denied = any(word.text in _NEGATIONS for word in phrase)
            first = 0 if is_short or is_denied else places[0]
            last = -1 if len(phrase) - places[-1] <= _HEAD_WORDS + 1 else places[-1]
            yield clause[phrase[first].start : phrase[last].end]


# Shops name their attributes in many ways, so a model is shown each of these three.
def _as_detail(product: ProductText, fact: str) -> ProductText:
    return _with(product, "细节" if HAN.search(fact) else "details", fact)


def _by_its_head(product: ProductText, fact: str) -> ProductText:
    """Adds "short sleeves" as `sleeves: short`."""
    found = _HEADED.fullmatch(fact)
    return _with(product, found[2].lower(), found[1]) if found else _as_detail(product, fact)


def _under_its_head(product: ProductText, fact: str) -> ProductText:
    """Adds "short sleeves" as `Sleeves: short sleeves`."""
    found = _HEADED.fullmatch(fact)
    return _with(product, found[2].capitalize(), fact) if found else _as_detail(product, fact)


def _with(product: ProductText, name: str, value: str) -> ProductText:
    attributes = dict(product.attributes or {})
    comma = "," if HAN.search(value) else ", "
    attributes[name] = f"{attributes[name]}{comma}{value}" if name in attributes else value
    return product._replace(attributes=attributes)
