"""BERTScore's F1 (Zhang et al., ICLR 2020), from an encoder's last layer, without IDF weights or rescaling."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from modeling import hub
from modeling.transfer import best_device

_MOST_TOKENS = 510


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
