"""Runs a chat model in this process, through Transformers.

A batch is packed into one sequence, whose attention mask lets each token see the shared opening and its own chat. So
the opening is computed and stored once, nothing is padded, and a reply that has ended costs nothing more.

Shapes: Q new tokens, K tokens in the cache, R unfinished replies, V vocabulary.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from modeling import hub
from modeling.cpu.inference import optimize_for_inference
from modeling.kobe.instruct.chat import Message, Question, Reply

_CHATS_AT_ONCE = 16
_TOKENS_AT_ONCE = 4096  # A batch's questions have at most this many tokens, since its mask grows with their square.
_LIKELIEST = 40  # A token is sampled from this many.
_MOST_FLOAT32_WEIGHTS = 2 * 10**9  # A larger model is quantised, where float32 is the only other choice.
_SHARED = -1  # This is the owner of the opening's tokens.
_PLACE = "\ue000"  # This marks where a question goes in the chat template.
# Some chat templates state today's date, but a request is to get the same text on any day.
_FIXED_DATE = "{% macro strftime_now(pattern) %}1 January 2026{% endmacro %}"


class LocalChatModel:
    """A causal language model with a chat template."""

    def __init__(self, folder: Path, device: torch.device, int8: bool = False) -> None:
        self._tokenizer = hub.load_tokenizer(folder)
        self._model = _made_ready(hub.load_chat_model(folder), device, int8)
        self._tokenizer.chat_template = _FIXED_DATE + self._tokenizer.get_chat_template()
        ends = self._model.generation_config.eos_token_id
        self._ends = {self._tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        self._device = device
        self._opening: list[int] = []
        self._cache: Any = None

    @torch.inference_mode()
    def replies(self, opening: Sequence[Message], questions: Sequence[Question], max_tokens: int) -> list[Reply]:
        chat = [*opening, {"role": "user", "content": _PLACE}]
        template = self._tokenizer.apply_chat_template(
            chat, tokenize=False, add_generation_prompt=True, enable_thinking=False
        )
        before, _, after = template.rpartition(_PLACE)
        self._read_opening(self._encode(before))

        ending = self._encode(after)
        prompts = [self._encode(question.text, split_special_tokens=True) + ending for question in questions]
        size = max(1, min(_CHATS_AT_ONCE, _TOKENS_AT_ONCE // max(map(len, prompts), default=1)))
        replies = []
        for at in range(0, len(prompts), size):
            try:
                written = self._write(prompts[at : at + size], questions[at : at + size], max_tokens)
            finally:
                self._cache.crop(len(self._opening) - self._cache.get_seq_length())
            replies += [
                Reply(self._tokenizer.decode(tokens, skip_special_tokens=True), was_cut=len(tokens) == max_tokens)
                for tokens in written
            ]
        return replies

    def _encode(self, text: str, **options: bool) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False, **options)

    def _read_opening(self, tokens: list[int]) -> None:
        """Fills the cache with the opening, unless it holds that already."""
        if tokens != self._opening:
            self._cache = self._model(self._tensor([tokens]), use_cache=True, logits_to_keep=1).past_key_values
            self._opening = tokens

    def _write(self, prompts: list[list[int]], questions: Sequence[Question], max_tokens: int) -> list[list[int]]:
        start = len(self._opening)
        generators = [torch.Generator().manual_seed(question.seed) for question in questions]
        written: list[list[int]] = [[] for _ in prompts]
        owners_K = self._tensor([_SHARED] * start)
        unread = dict(enumerate(prompts))  # These are the tokens of each unfinished chat that the cache lacks.
        lengths = [start] * len(prompts)

        while unread:
            owners_Q = self._tensor([chat for chat, tokens in unread.items() for _ in tokens])
            positions = [lengths[chat] + at for chat, tokens in unread.items() for at in range(len(tokens))]
            owners_K = torch.cat([owners_K, owners_Q])
            logits_RV = self._model(
                self._tensor([[token for tokens in unread.values() for token in tokens]]),
                position_ids=self._tensor([positions]),
                attention_mask=_visible(owners_Q, owners_K)[None, None],
                cache=self._cache,
                use_cache=True,
                logits_to_keep=self._tensor(list(map(len, unread.values()))).cumsum(0) - 1,
            ).logits[0]

            best = logits_RV.float().topk(min(_LIKELIEST, logits_RV.shape[1]))
            for chat, logits, tokens in zip(list(unread), best.values.cpu(), best.indices.tolist(), strict=True):
                lengths[chat] += len(unread.pop(chat))
                token = tokens[_draw(logits, questions[chat].temperature, generators[chat])]
                if token not in self._ends:
                    written[chat].append(token)
                    if len(written[chat]) < max_tokens:
                        unread[chat] = [token]
        return written

    def _tensor(self, values: list) -> Tensor:
        return torch.tensor(values, device=self._device)


def _visible(owners_Q: Tensor, owners_K: Tensor) -> Tensor:
    """Returns the mask, Q × K, of the earlier tokens that are shared or of the same chat."""
    mask_QK = (owners_K == _SHARED) | (owners_K == owners_Q.unsqueeze(1))
    return mask_QK.tril(len(owners_K) - len(owners_Q))


def _draw(sorted_logits: Tensor, temperature: float, generator: torch.Generator) -> int:
    if not temperature:
        return 0
    return int(torch.multinomial((sorted_logits / temperature).softmax(0), 1, generator=generator))


def _made_ready(model: Any, device: torch.device, int8: bool) -> Any:
    """Converts a model from the type that it is stored in to the one that it runs in."""
    dtype = _fastest_type(device)
    is_too_large = dtype == torch.float32 and model.num_parameters() > _MOST_FLOAT32_WEIGHTS
    if device.type == "cpu" and (int8 or is_too_large):
        return optimize_for_inference(model, int8=True, has_outliers=True).float()
    for weight in model.parameters():  # Buffers are left alone, since rotary frequencies need their precision.
        weight.data = weight.data.to(dtype)
    return optimize_for_inference(model) if dtype == torch.float32 else model.to(device)


def _fastest_type(device: torch.device) -> torch.dtype:
    """Picks bfloat16 where the hardware multiplies it. Elsewhere it would be slower than the other choice."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32
