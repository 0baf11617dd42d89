"""Corpus metrics of descriptions: BLEU, chrF, distinct n-grams and BERTScore."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from sacrebleu.metrics import BLEU, CHRF
from torch import Tensor

from modeling import hub
from modeling.scripts import is_chinese

_MOST_TOKENS = 510


class Scorer:
    """Scores texts against one list of references."""

    def __init__(self, references: Sequence[str]) -> None:
        # The default tokeniser of sacreBLEU takes a whole Chinese clause for one word.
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
        """Returns a row of BLEU's counts for each text. `bleu_of` turns the sum of any rows into their BLEU."""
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
    """Computes BLEU from a sum of rows of `Scorer.bleu_counts`."""
    # A bootstrap weighs the rows, and sacreBLEU wants the lengths as whole numbers.
    return BLEU.compute_bleu(
        correct=list(counts[2:6]),
        total=list(counts[6:]),
        sys_len=round(counts[0]),
        ref_len=round(counts[1]),
        smooth_method="exp",
    ).score


def distinct_ngrams(texts: Sequence[Sequence[str]], size: int) -> float:
    """Returns the fraction of all n-grams in the texts that are distinct."""
    ngrams = [tuple(text[at : at + size]) for text in texts for at in range(len(text) - size + 1)]
    return len(set(ngrams)) / max(len(ngrams), 1)


class BertScore:
    """Scores texts against references by the cosines of an encoder's token states, as BERTScore's F1."""

    def __init__(self, encoder: str, device: torch.device) -> None:
        folder = hub.locate(encoder)
        self._model = hub.load_encoder(folder).eval()
        self._tokenizer = hub.load_tokenizer(folder)
        self._model.to(device)

    @torch.inference_mode()
    def mean(self, texts: Sequence[str], references: Sequence[str]) -> float:
        total = 0.0
        for text, reference in zip(texts, references, strict=True):
            cosines = self._states(text) @ self._states(reference).T
            if cosines.numel():
                precision, recall = cosines.amax(1).mean().item(), cosines.amax(0).mean().item()
                total += 2 * precision * recall / (precision + recall or 1)
        return total / len(texts)

    def _states(self, text: str) -> Tensor:
        longest = min(_MOST_TOKENS, getattr(self._model.config, "max_position_embeddings", 512) - 2)
        options = {"truncation": True, "max_length": longest, "return_special_tokens_mask": True}
        tokens = self._tokenizer(text, return_tensors="pt", **options).to(self._model.device)
        states = self._model(input_ids=tokens["input_ids"]).last_hidden_state
        return F.normalize(states[tokens["special_tokens_mask"] == 0])
