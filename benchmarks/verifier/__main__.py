"""Scores the verifier on labelled sentences: python -m benchmarks.verifier FILE [ENTAILMENT_MODEL].

The file has the form that `sentences.py` describes, and needs no brackets. An entailment model is scored beside it.
"""

import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

from benchmarks.verifier.sentences import LABELS, Sentence, read_sentences
from modeling.devices import best_device
from modeling.kobe.guard.lexicon import Lexicon
from modeling.kobe.judge import Judge, premise_of
from modeling.kobe.verifier.claims import Strictness
from modeling.kobe.verifier.verifier import BALANCED, CAUTIOUS, Verifier

LEXICON = Lexicon()


def by_verifier(strictness: Strictness, sentences: Sequence[Sentence]) -> list[bool]:
    return [not Verifier(each.product, LEXICON, (), strictness).verify(each.text).passes for each in sentences]


def by_judge(judge: Judge, sentences: Sequence[Sentence]) -> list[bool]:
    return [
        label != "entailment" for label in judge.labels([(premise_of(each.product), each.text) for each in sentences])
    ]


def main(path: Path, judge_name: str | None = None) -> None:
    sentences = list(read_sentences(path))
    methods: dict[str, Callable[[Sequence[Sentence]], list[bool]]] = {
        "The verifier of a person's text": partial(by_verifier, BALANCED),
        "The verifier of a model's text": partial(by_verifier, CAUTIOUS),
    }
    if judge_name:
        methods[judge_name] = partial(by_judge, Judge(judge_name, best_device()))

    for name, flag in methods.items():
        flag(sentences[:1])  # This loads whatever is loaded on first use.
        start = time.perf_counter()
        pairs = list(zip(sentences, flag(sentences), strict=True))
        took = 1000 * (time.perf_counter() - start) / len(sentences)
        shares = {label: fmean(hit for each, hit in pairs if each.label == label) for label in LABELS.values()}
        print(
            f"{name} flags", *(f"{share:.1%} of {label}," for label, share in shares.items()), f"in {took:.1f} ms each."
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:3])
