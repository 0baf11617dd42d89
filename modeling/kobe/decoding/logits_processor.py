"""Constrains a search: it refuses the tokens that an editor rejects, and favours values that are still unsaid.

Shapes: B unfinished products, K hypotheses for each, V vocabulary.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import torch
from torch import Tensor

from modeling.kobe.guard.editor import Editor
from modeling.kobe.inputs import spaced
from modeling.kobe.tokenizer import BOS, EOS, TextTokenizer

_CANDIDATES = 24  # This many candidates are read beyond those that are needed, before a dead end is declared.
_PLAUSIBLE = math.log(0.01)  # A token is plausible down to this log ratio to the likeliest token.


@dataclass(frozen=True)
class DecodeConstraints:
    """The editor, bonus and penalty that apply while one description is written."""

    editor: Editor
    mention_bonus: float = 0.0  # This is added for a token of an attribute's value that the text has not yet named.
    unlike: Sequence[Sequence[int]] = ()  # Repeating a pair of tokens from these texts costs `unlike_penalty`.
    unlike_penalty: float = 0.0

    @property
    def is_active(self) -> bool:
        return bool(self.editor.reads_along or self.mention_bonus or self.unlike_penalty)


@dataclass
class _ProductState:
    """One product's constraints, and what each of its hypotheses has written."""

    constraints: DecodeConstraints
    values: list[tuple[bytes, list[int]]]  # This pairs each attribute's value with its tokens.
    followers: dict[int, set[int]]  # This maps a token to those that follow it in the texts to differ from.
    # Each hypothesis is its text so far, with its last tokens.
    hypotheses: list[tuple[bytes, tuple[int, ...]]] = field(default_factory=lambda: [(b"", ())])


class LogitsProcessor:
    """Applies each product's `DecodeConstraints` at every step of a search."""

    def __init__(self, constraints: Sequence[DecodeConstraints], tokenizer: TextTokenizer) -> None:
        self._piece = tokenizer.piece
        self._states = [_initial_state(each, tokenizer) for each in constraints]

    def adjust(self, scores_BKV: Tensor, products: list[int]) -> None:
        """Adds the mention bonuses and the penalties for resembling other texts to the scores, in place."""
        found: dict[tuple[int, int, int], float] = defaultdict(float)
        for row, product in enumerate(products):
            state = self._states[product]
            scores_KV = scores_BKV[row]
            if penalty := state.constraints.unlike_penalty:
                # Implausible tokens pay the penalty too, or a model that knows one way on would be pushed into noise.
                scores_KV -= penalty * (scores_KV < scores_KV.amax(1, keepdim=True) + _PLAUSIBLE)
            if not (state.values or state.followers):
                continue
            for place, (text, last) in enumerate(state.hypotheses):
                for token, amount in _adjustments(state, text.lower(), last):
                    found[row, place, token] += amount

        if found:
            places = torch.tensor(list(found), device=scores_BKV.device).unbind(1)
            scores_BKV[places] += torch.tensor(list(found.values()), device=scores_BKV.device)

    def best(self, scores_BKV: Tensor, products: list[int], count: int) -> tuple[Tensor, Tensor]:
        """Returns what `topk` would over each product's K × V, but of the accepted tokens only.

        Once K of them go on, the rest are left unread and get -inf. The probability of refused tokens is not
        redistributed, so a beam that is heading for a claim loses to one that is not.
        """
        _, hypotheses, size = scores_BKV.shape
        scores, places = scores_BKV.flatten(1).topk(min(count + _CANDIDATES, hypotheses * size))
        candidates = places.masked_fill(~scores.isfinite(), -1).tolist()

        picks = []
        for product, row in zip(products, candidates, strict=True):
            picked: list[int] = []
            going_on = 0
            for at, place in enumerate(row):
                if place < 0 or len(picked) == count or going_on == hypotheses:
                    break
                if self.accepts(product, *divmod(place, size)):
                    picked.append(at)
                    going_on += place % size != EOS
            # At a dead end the likeliest token is taken, and `Editor.finish` has to deal with it.
            picked = picked or [0]
            picks.append(picked + [-1] * (count - len(picked)))

        chosen = torch.tensor(picks, device=scores.device)
        return scores.gather(1, chosen.abs()).masked_fill(chosen < 0, -torch.inf), places.gather(1, chosen.abs())

    def accepts(self, product: int, hypothesis: int, token: int) -> bool:
        state = self._states[product]
        editor = state.constraints.editor
        if token == EOS or not editor.reads_along:
            return True
        written, _ = state.hypotheses[hypothesis]
        return editor.accepts(written, self._piece(written, token))

    def append(self, products: list[int], tokens_BK: Tensor, parents_BK: Tensor | None) -> None:
        """Records the token that each hypothesis has added to its parent's text."""
        parents_BK = torch.zeros_like(tokens_BK) if parents_BK is None else parents_BK
        for product, (tokens, places) in zip(products, torch.stack([tokens_BK, parents_BK], 1).tolist(), strict=True):
            state = self._states[product]
            pasts = (state.hypotheses[min(place, len(state.hypotheses) - 1)] for place in places)
            state.hypotheses = [
                (text + self._piece(text, token), (*last[-15:], token))
                for (text, last), token in zip(pasts, tokens, strict=True)
            ]


def _initial_state(constraints: DecodeConstraints, tokenizer: TextTokenizer) -> _ProductState:
    values = constraints.editor.product.values if constraints.mention_bonus else []
    spelt = tokenizer.encode([spaced(value) for value in values])
    value_tokens = [(value.encode().lower(), tokens) for value, tokens in zip(values, spelt, strict=True) if tokens]

    followers = defaultdict(set)
    for text in constraints.unlike:
        for token, follower in pairwise([BOS, *text]):
            followers[token].add(follower)
    return _ProductState(constraints, value_tokens, followers)


def _adjustments(state: _ProductState, text: bytes, last: tuple[int, ...]) -> list[tuple[int, float]]:
    """Returns tokens with the amounts to add to their scores, for one hypothesis.

    An unsaid value's tokens get the bonus in turn, and ending costs the bonus for each value that is still unsaid. A
    token that follows the last one in a text to differ from costs the penalty.
    """
    bonus = state.constraints.mention_bonus
    unsaid = [tokens for value, tokens in state.values if value not in text]
    wanted = set()
    for tokens in unsaid:
        begun = next((count for count in range(len(tokens) - 1, 0, -1) if list(last[-count:]) == tokens[:count]), 0)
        wanted.add(tokens[begun])
    avoided = state.followers.get(last[-1] if last else BOS, ())

    adjustments = [(token, bonus) for token in wanted]
    adjustments += [(token, -state.constraints.unlike_penalty) for token in avoided]
    adjustments.append((EOS, -bonus * len(unsaid)))
    return adjustments
