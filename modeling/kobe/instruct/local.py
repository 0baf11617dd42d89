"""Runs a chat model in this process, through Transformers.

A batch is packed into one sequence, whose attention mask lets each token see the shared opening and its own chat. So
the opening is computed and stored once, nothing is padded, and a reply that has ended makes room for another.

Shapes: Q new tokens, R unfinished replies, V vocabulary.
"""

from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from modeling import hub
from modeling.cpu.inference import optimize_for_inference
from modeling.kobe.instruct.cache import SHARED, SlotCache
from modeling.kobe.instruct.chat import Message, Question, Reply

_CHATS_AT_ONCE = 16
_TOKENS_AT_ONCE = 4096  # A batch's questions have at most this many tokens, since its mask grows with their square.
_LIKELIEST = 40  # A token is sampled from this many.
_MOST_FLOAT32_WEIGHTS = 2 * 10**9  # A larger model is quantised, where float32 is the only other choice.
_PLACE = "\ue000"  # This marks where a question goes in the chat template.
# Some chat templates state today's date, but a request is to get the same text on any day.
_FIXED_DATE = "{% macro strftime_now(pattern) %}1 January 2026{% endmacro %}"


class _Chat:
    """One question, with its reply so far."""

    def __init__(self, number: int, question: Question, prompt: list[int]) -> None:
        self.number = number
        self.question = question
        self.prompt = prompt
        self.generator = torch.Generator().manual_seed(question.seed)
        self.written: list[int] = []

    @property
    def unread(self) -> list[tuple[int, int]]:
        """Lists the tokens that the cache lacks, each after its place in this chat."""
        tokens = list(enumerate(self.prompt + self.written))
        return tokens[-1:] if self.written else tokens


class LocalChatModel:
    """A causal language model with a chat template."""

    def __init__(self, folder: Path, device: torch.device, int8: bool = False) -> None:
        self._tokenizer = hub.load_tokenizer(folder)
        self._model = _converted(hub.load_chat_model(folder), device, int8)
        self._tokenizer.chat_template = _FIXED_DATE + self._tokenizer.get_chat_template()
        ends = self._model.generation_config.eos_token_id
        self._ends = {self._tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        self._device = device
        self._opening: list[int] = []
        self._cache = SlotCache(device)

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
        chats = [
            _Chat(number, question, prompt)
            for number, (question, prompt) in enumerate(zip(questions, prompts, strict=True))
        ]
        try:
            self._write(deque(chats), max_tokens)
        finally:
            self._cache.release()
        return [
            Reply(self._tokenizer.decode(chat.written, skip_special_tokens=True), len(chat.written) == max_tokens)
            for chat in chats
        ]

    def _encode(self, text: str, **options: bool) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False, **options)

    def _read_opening(self, tokens: list[int]) -> None:
        """Fills the cache with the opening, unless it holds that already."""
        if tokens != self._opening:
            self._cache, self._opening = SlotCache(self._device), []
            self._read([_Chat(SHARED, Question(""), tokens)])
            self._opening = tokens

    def _write(self, waiting: deque[_Chat], max_tokens: int) -> None:
        """Writes every reply. A waiting chat joins the batch as soon as another has ended."""
        batch: list[_Chat] = []
        while waiting or batch:
            while waiting and (not batch or _fit_together([*batch, waiting[0]])):
                batch.append(waiting.popleft())
            logits_RV = self._read(batch)
            best = logits_RV.float().topk(min(_LIKELIEST, logits_RV.shape[1]))
            for chat, logits, tokens in zip(list(batch), best.values.cpu(), best.indices.tolist(), strict=True):
                token = tokens[_draw(logits, chat.question.temperature, chat.generator)]
                if token not in self._ends:
                    chat.written.append(token)
                if token in self._ends or len(chat.written) == max_tokens:
                    batch.remove(chat)
                    self._cache.release(chat.number)

    def _read(self, batch: list[_Chat]) -> Tensor:
        """Puts what is unread of each chat through the model, and returns the logits of their next tokens, R × V."""
        unread = [chat.unread for chat in batch]
        lengths_R = torch.tensor(list(map(len, unread)))
        owners_Q = torch.tensor([chat.number for chat in batch]).repeat_interleave(lengths_R)
        places_Q, tokens_Q = torch.tensor([pair for each in unread for pair in each]).T
        positions_Q = places_Q + len(self._opening)
        return self._model(
            tokens_Q[None].to(self._device),
            position_ids=positions_Q[None].to(self._device),
            attention_mask=self._cache.reserve(owners_Q, positions_Q)[None, None],
            cache=self._cache,
            use_cache=True,
            logits_to_keep=(lengths_R.cumsum(0) - 1).to(self._device),
        ).logits[0]


def _fit_together(chats: list[_Chat]) -> bool:
    return len(chats) <= _CHATS_AT_ONCE and sum(len(chat.prompt) for chat in chats) <= _TOKENS_AT_ONCE


def _draw(sorted_logits: Tensor, temperature: float, generator: torch.Generator) -> int:
    if not temperature:
        return 0
    return int(torch.multinomial((sorted_logits / temperature).softmax(0), 1, generator=generator))


def _converted(model: Any, device: torch.device, int8: bool) -> Any:
    """Converts a model from the type that it is stored in to the one that it runs in."""
    dtype = fastest_type(device)
    is_too_large = dtype == torch.float32 and model.num_parameters() > _MOST_FLOAT32_WEIGHTS
    if device.type == "cpu" and (int8 or is_too_large):
        return optimize_for_inference(model, int8=True, has_outliers=True).float()
    for weight in model.parameters():  # Buffers are left alone, since rotary frequencies need their precision.
        weight.data = weight.data.to(dtype)
    return optimize_for_inference(model) if dtype == torch.float32 else model.to(device)


def fastest_type(device: torch.device) -> torch.dtype:
    """Picks bfloat16 where the hardware multiplies it. Elsewhere it would be slower than the other choice."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32
