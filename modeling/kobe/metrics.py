"""Corpus metrics of descriptions: BLEU, chrF, distinct n-grams and BERTScore."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from sacrebleu.metrics import BLEU, CHRF
from torch import Tensor

from modeling import hub
from modeling.devices import best_device
from modeling.scripts import is_chinese

_MOST_TOKENS = 510


class Scorer:
    """Scores texts against one list of references."""

    def __init__(self, references: Sequence[str]) -> None:
        # sacreBLEU's default tokeniser takes a whole Chinese clause for one word.
        tokenizer = "zh" if is_chinese(references[:1000]) else "13a"
        self._bleu = BLEU(tokenize=tokenizer, references=[references], force=True)
        self._row_bleu = BLEU(tokenize=tokenizer, effective_order=True, force=True)
        self._references = references

    @property
    def signature(self) -> str:
        return str(self._bleu.get_signature())

    def bleu(self, texts: Sequence[str]) -> float:
        return self._bleu.corpus_score(texts, None).score

    def bleu_counts(self, texts: Sequence[str]) -> np.ndarray:
        """A row for each text. `bleu_of` turns the sum of any rows into their BLEU."""
        scores = map(self._row_bleu.sentence_score, texts, ([each] for each in self._references))
        return np.array([[each.sys_len, each.ref_len, *each.counts, *each.totals] for each in scores], float)

    def all(self, texts: Sequence[str]) -> dict[str, float]:
        words = [self._bleu.tokenizer(text).split() for text in texts]
        return {
            "bleu": self.bleu(texts),
            "chrf": CHRF().corpus_score(texts, [self._references]).score,
            **{f"distinct_{size}": distinct_ngrams(words, size) for size in (3, 4, 5)},
        }


def bleu_of(counts: Sequence[Any]) -> float:
    lengths = round(counts[0]), round(counts[1])  # a bootstrap weighs the rows, and sacreBLEU wants whole numbers
    return BLEU.compute_bleu(list(counts[2:6]), list(counts[6:]), *lengths, smooth_method="exp").score


def distinct_ngrams(texts: Sequence[Sequence[str]], size: int) -> float:
    """The share of all n-grams in the texts that are distinct."""
    ngrams = [tuple(text[at : at + size]) for text in texts for at in range(len(text) - size + 1)]
    return len(set(ngrams)) / max(len(ngrams), 1)


class BertScore:
    def __init__(self, encoder: str) -> None:
        folder = hub.locate(encoder)
        self._model, self._tokenizer = hub.load_encoder(folder).eval(), hub.load_tokenizer(folder)
        self._model.to(best_device())

    @torch.inference_mode()
    def mean(self, texts: Sequence[str], references: Sequence[str]) -> float:
        total = 0.0
        for text, reference in zip(texts, references, strict=True):
            if (cosines := self._states(text) @ self._states(reference).T).numel():
                precision, recall = cosines.amax(1).mean().item(), cosines.amax(0).mean().item()
                total += 2 * precision * recall / (precision + recall or 1)
        return total / len(texts)

    def _states(self, text: str) -> Tensor:
        longest = min(_MOST_TOKENS, getattr(self._model.config, "max_position_embeddings", 512) - 2)
        options = {"truncation": True, "max_length": longest, "return_special_tokens_mask": True}
        tokens = self._tokenizer(text, return_tensors="pt", **options).to(self._model.device)
        states = self._model(input_ids=tokens["input_ids"]).last_hidden_state
        return F.normalize(states[tokens["special_tokens_mask"] == 0])
