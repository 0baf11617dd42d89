"""Judges descriptions with an entailment model. It shares nothing with the verifier, so no filter can game it."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import torch

from modeling import hub
from modeling.kobe.guard import prose
from modeling.kobe.product import ProductText, readable_name
from modeling.scripts import WORD

_PAIRS_AT_ONCE = 16
_MOST_TOKENS = 256


class Judgement(NamedTuple):
    """How many clauses a text has, how many do not follow from the row, and how many of those contradict it."""

    clauses: int
    unentailed: int
    contradicted: int


class Judge:
    def __init__(self, name: str, device: torch.device) -> None:
        folder = hub.locate(name)
        self._model = hub.load_classifier(folder).to(device)
        self._tokenizer = hub.load_tokenizer(folder)

    def judge(self, products: Sequence[ProductText], texts: Sequence[str]) -> list[Judgement]:
        clauses = list(map(_clauses, texts))
        premises = map(premise_of, products)
        pairs = [(premise, clause) for premise, each in zip(premises, clauses, strict=True) for clause in each]
        labels = iter(self.labels(pairs))
        found = (list(islice(labels, len(each))) for each in clauses)
        return [
            Judgement(len(each), len(each) - each.count("entailment"), each.count("contradiction")) for each in found
        ]

    @torch.inference_mode()
    def labels(self, pairs: Sequence[tuple[str, str]]) -> list[str]:
        """Labels each pair of a premise and a hypothesis as entailment, neutral or contradiction."""
        labels = []
        for at in range(0, len(pairs), _PAIRS_AT_ONCE):
            options = {"padding": True, "truncation": True, "max_length": _MOST_TOKENS, "return_tensors": "pt"}
            tokens = self._tokenizer(list(pairs[at : at + _PAIRS_AT_ONCE]), **options).to(self._model.device)
            labels += [
                self._model.config.id2label[each].lower() for each in self._model(**tokens).logits.argmax(1).tolist()
            ]
        return labels


def premise_of(product: ProductText) -> str:
    facts = [f"{readable_name(name)}: {value}" for name, value in sorted((product.attributes or {}).items())]
    return ". ".join([product.title, *facts] if product.title else facts) + "."


def _clauses(text: str) -> list[str]:
    """Splits a text into sentences, and those at commas where at least three words or characters follow."""
    clauses: list[str] = []
    for sentence in prose.sentences(text):
        for at, clause in enumerate(prose.clauses(sentence)):
            if at and len(WORD.findall(clause)) < 3:
                clauses[-1] += clause
            else:
                clauses.append(clause)
    return [clause.strip(" ,;，；、") for clause in clauses]
