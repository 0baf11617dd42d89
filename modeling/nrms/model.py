"""NRMS, in the paper's order.

Shapes: B readers, H clicks in a history, C candidates, N distinct titles, T all their words end to end,
W distinct words, G sequences of one length L, E embedding size, D heads × head size. A mask's True is real.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from modeling.dropout import Dropout
from modeling.linear import Linear
from modeling.nrms.config import NrmsConfig


@dataclass(frozen=True)
class Titles:
    """Titles end to end, those of one length side by side, so that attention needs no padding."""

    words_W: Tensor
    places_T: Tensor  # in `words_W`
    groups: list[tuple[int, int]]  # (how many titles, their length)
    order_N: Tensor  # where each title, as it was given, now stands


class SelfAttention(nn.Module):
    """Heads are concatenated: no positions, residual or output projection.

    The paper scores a pair of words as e_iᵀ Q e_j. Like its authors' code, we factor Q into a query and
    a key projection, and scale their product by 1/√(head size).
    """

    def __init__(self, input_size: int, config: NrmsConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.project = Linear(input_size, 3 * config.heads * config.head_size, bias=False)
        for weight in self.project.weight.chunk(3):
            nn.init.xavier_uniform_(weight)

    def attend(self, projected_GL3D: Tensor, mask_GL: Tensor | None = None) -> Tensor:
        query, key, value = projected_GL3D.unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        mask = None if mask_GL is None else mask_GL[:, None, None, :]
        return F.scaled_dot_product_attention(query, key, value, mask).transpose(1, 2).flatten(2)


class AdditivePooling(nn.Module):
    """a_i = qᵀ tanh(V h_i + v), and r = Σ softmax(a)_i h_i."""

    def __init__(self, config: NrmsConfig) -> None:
        super().__init__()
        self.project = Linear(config.heads * config.head_size, config.query_size)
        self.query = nn.Linear(config.query_size, 1, bias=False)

    def importance(self, states: Tensor) -> Tensor:
        return self.query(self.project(states).tanh()).squeeze(-1)

    @staticmethod
    def pool(states_GLD: Tensor, importance_GL: Tensor) -> Tensor:
        return (importance_GL.softmax(-1).unsqueeze(-1) * states_GLD).sum(1)


class NewsEncoder(nn.Module):
    def __init__(self, config: NrmsConfig, vocabulary_size: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary_size, config.embedding_size)
        nn.init.normal_(self.embedding.weight, std=0.1)
        self.attention = SelfAttention(config.embedding_size, config)
        self.pooling = AdditivePooling(config)
        self.dropout = Dropout(config.dropout)
        self.shared_word_dropout = config.shared_word_dropout

    def forward(self, titles: Titles) -> Tensor:
        def by_length(values_T: Tensor) -> list[Tensor]:
            parts = values_T.split([count * length for count, length in titles.groups])
            return [part.unflatten(0, group) for part, group in zip(parts, titles.groups, strict=True)]

        attended = [self.attention.attend(group) for group in by_length(self._project(titles))]
        states_TD = self.dropout(torch.cat([group.flatten(0, 1) for group in attended]))
        pooled = map(self.pooling.pool, by_length(states_TD), by_length(self.pooling.importance(states_TD)))
        return torch.cat(list(pooled)).index_select(0, titles.order_N)

    def _project(self, titles: Titles) -> Tensor:
        words_WE = self.embedding(titles.words_W)
        if self.training and self.dropout.rate and not self.shared_word_dropout:
            return self.attention.project(self.dropout(words_WE.index_select(0, titles.places_T)))
        # A word that is the same wherever it stands is projected once.
        return self.attention.project(self.dropout(words_WE)).index_select(0, titles.places_T)


class UserEncoder(nn.Module):
    def __init__(self, config: NrmsConfig) -> None:
        super().__init__()
        self.attention = SelfAttention(config.heads * config.head_size, config)
        self.pooling = AdditivePooling(config)

    def forward(self, news_ND: Tensor, history_BH: Tensor, mask_BH: Tensor) -> Tensor:
        """`history_BH` points into `news_ND`. A reader with no history gets the zero vector."""
        has_history_B1 = mask_BH.any(1, keepdim=True)
        mask_BH = mask_BH | ~has_history_B1  # a softmax over nothing would be NaN
        states_BHD = self.attention.attend(F.embedding(history_BH, self.attention.project(news_ND)), mask_BH)
        importance_BH = self.pooling.importance(states_BHD).masked_fill(~mask_BH, -torch.inf)
        return self.pooling.pool(states_BHD, importance_BH) * has_history_B1


@dataclass(frozen=True)
class Batch:
    """Each title and each reader stands once, however many clicks share them."""

    titles: Titles
    history_BH: Tensor
    history_mask_BH: Tensor
    reader_of_click: Tensor
    candidates: Tensor  # clicks × C


class Nrms(nn.Module):
    def __init__(self, config: NrmsConfig, vocabulary_size: int) -> None:
        super().__init__()
        self.config = config
        self.news = NewsEncoder(config, vocabulary_size)
        self.user = UserEncoder(config)

    @property
    def device(self) -> torch.device:
        return self.news.embedding.weight.device

    def forward(self, batch: Batch) -> Tensor:
        """The score uᵀr of each click's candidates."""
        news_ND = self.news(batch.titles)
        users_BD = self.user(news_ND, batch.history_BH, batch.history_mask_BH)
        users = users_BD.index_select(0, batch.reader_of_click)
        return (F.embedding(batch.candidates, news_ND) * users.unsqueeze(1)).sum(-1)
