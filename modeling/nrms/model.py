"""NRMS, in the paper's order.

A title is a list of words, and a history a list of titles. Each distinct word or title is one row of a table.
Shapes: W table rows, G lists, T all their items end to end, L the longest list, N titles, B readers,
C candidates, E embedding size, D = H heads × head size d. A mask is True at real items.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from modeling.cpu.dropout import Dropout
from modeling.cpu.kernels import LANES
from modeling.cpu.linear import Linear, linear
from modeling.nrms.config import NrmsConfig
from modeling.nrms.signals import SignalWeights


@dataclass(frozen=True)
class Lists:
    """Lists of a table's rows, laid end to end without padding."""

    places_T: Tensor  # These are the items' rows in the table.
    offsets: Tensor  # These mark where each list starts, and where the last one ends.
    slots_T: Tensor  # These are the items' places in the flattened padded layout.
    mask_GL: Tensor  # An empty list has its first place set, since a softmax over nothing would be NaN.

    def pad(self, x_T: Tensor) -> Tensor:
        padded = x_T.new_zeros(self.mask_GL.numel(), *x_T.shape[1:])
        return padded.index_copy_(0, self.slots_T, x_T).unflatten(0, self.mask_GL.shape)

    def pack(self, x_GL: Tensor) -> Tensor:
        return x_GL.flatten(0, 1).index_select(0, self.slots_T)


class SelfAttention(nn.Module):
    """Multi-head self-attention whose heads are concatenated, with no positions, residual or output projection.

    The paper scores a pair of words as e_iᵀ Q e_j. Like its authors' code, we factor Q into a query and
    a key projection, and scale their product by 1/√d.
    """

    def __init__(self, input_size: int, config: NrmsConfig) -> None:
        super().__init__()
        self.shape = (3, config.heads, config.head_size)
        self.project = Linear(input_size, 3 * config.heads * config.head_size, bias=False)
        for weight in self.project.weight.chunk(3):
            nn.init.xavier_uniform_(weight)

    def forward(self, table_WE: Tensor, lists: Lists) -> Tensor:
        """Returns the attended states, T × D. A row of the table is projected once, however many lists hold it."""
        if table_WE.is_cpu and self.shape[1] == LANES:  # The kernel gives each head one lane.
            return self._compiled(table_WE, lists)
        return self._padded(table_WE, lists)

    def _padded(self, table_WE: Tensor, lists: Lists) -> Tensor:
        projected_GL = lists.pad(self.project(table_WE).index_select(0, lists.places_T))
        query, key, value = projected_GL.unflatten(-1, self.shape).permute(2, 0, 3, 1, 4)
        attended_GHLd = F.scaled_dot_product_attention(query, key, value, lists.mask_GL[:, None, None, :])
        return lists.pack(attended_GHLd.transpose(1, 2).flatten(2))

    def _compiled(self, table_WE: Tensor, lists: Lists) -> Tensor:
        from modeling.cpu.kernels.attention import ListAttention

        weight_3dHE = self.project.weight.unflatten(0, self.shape).transpose(1, 2)
        projected = linear(table_WE, weight_3dHE.flatten(0, 2)).unflatten(1, weight_3dHE.shape[:3])
        return ListAttention.apply(projected, lists.places_T, lists.offsets).flatten(1)


class AdditivePooling(nn.Module):
    """Pools each list into one vector by additive attention. An empty list gives the zero vector.

    In the paper's terms, a_i = qᵀ tanh(V h_i + v), and r = Σ softmax(a)_i h_i.
    """

    def __init__(self, size: int, config: NrmsConfig) -> None:
        super().__init__()
        self.project = Linear(size, config.query_size)
        self.query = nn.Linear(config.query_size, 1, bias=False)

    def forward(self, states_TD: Tensor, lists: Lists, bias_T: Tensor | int = 0) -> Tensor:
        a_GL = lists.pad(self.query(self.project(states_TD).tanh_()).squeeze(1) + bias_T)
        weights_T = lists.pack(a_GL.masked_fill(~lists.mask_GL, -torch.inf).softmax(1)).float()
        items_T = torch.arange(len(states_TD), device=states_TD.device)
        return F.embedding_bag(items_T, states_TD.float(), lists.offsets[:-1], mode="sum", per_sample_weights=weights_T)


@dataclass(frozen=True)
class Titles:
    """The distinct words of some titles, and each title as a list of places among those words."""

    words_W: Tensor
    lists: Lists


class NewsEncoder(nn.Module):
    """Turns each title into a vector by word embeddings, self-attention and additive pooling."""

    def __init__(self, config: NrmsConfig, vocabulary_size: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary_size, config.embedding_size)
        nn.init.normal_(self.embedding.weight, std=0.1)
        self.attention = SelfAttention(config.embedding_size, config)
        self.pooling = AdditivePooling(config.heads * config.head_size, config)
        self.dropout = Dropout(config.dropout)
        self.shared_word_dropout = config.shared_word_dropout

    def forward(self, titles: Titles) -> Tensor:
        words_WE = self.embedding(titles.words_W)
        lists = titles.lists
        if self.training and self.dropout.rate and not self.shared_word_dropout:
            # Each place of a word gets a mask of its own, and so a row of its own.
            words_WE = words_WE.index_select(0, lists.places_T)
            lists = replace(lists, places_T=torch.arange(len(words_WE), device=words_WE.device))
        return self.pooling(self.dropout(self.attention(self.dropout(words_WE), lists)), lists)


class Recency(nn.Module):
    """Lowers a click's weight by a learnt power of how many clicks ago it was. This is not in the paper."""

    def __init__(self, config: NrmsConfig) -> None:
        super().__init__()
        self.power = nn.Parameter(torch.zeros(1)) if config.recency else None

    def forward(self, histories: Lists) -> Tensor | int:
        if self.power is None:
            return 0
        ago_GL = histories.mask_GL.flip(1).cumsum(1).flip(1)
        return -self.power * histories.pack(ago_GL).log()


class UserEncoder(nn.Module):
    """Turns the vectors of a reader's clicked titles into one vector, by self-attention and additive pooling."""

    def __init__(self, config: NrmsConfig) -> None:
        super().__init__()
        self.attention = SelfAttention(config.heads * config.head_size, config)
        # Values start as the titles' own vectors, so a new model already prefers what resembles the history.
        nn.init.eye_(self.attention.project.weight.chunk(3)[2])
        self.pooling = AdditivePooling(config.heads * config.head_size, config)
        self.recency = Recency(config)

    def forward(self, news_ND: Tensor, histories: Lists) -> Tensor:
        return self.pooling(self.attention(news_ND, histories), histories, self.recency(histories))


@dataclass(frozen=True)
class Batch:
    """The tensors for some clicks. Each title and each reader appears once, however many clicks share them."""

    titles: Any  # This is whatever the news encoder takes.
    histories: Lists
    reader_of_click: Tensor
    candidates: Tensor  # The shape is clicks × C.
    signals: dict[str, Tensor] = field(default_factory=dict)  # Each is clicks × C × its own width.


class Nrms(nn.Module):
    """The whole model: a news encoder, a user encoder and the weights of the signals."""

    def __init__(self, config: NrmsConfig, news: nn.Module, user: nn.Module) -> None:
        super().__init__()
        self.config = config
        self.news = news
        self.user = user
        self.signals = SignalWeights(config)
        fast_learners = ("signals.", "user.recency.", "user.appeal", "user.sharpness")
        self.own_rates = {"news.backbone.": config.encoder_rate} | dict.fromkeys(fast_learners, config.signal_rate)

    @classmethod
    def from_scratch(cls, config: NrmsConfig, vocabulary_size: int) -> "Nrms":
        return cls(config, NewsEncoder(config, vocabulary_size), UserEncoder(config))

    @property
    def device(self) -> torch.device:
        return next(self.user.parameters()).device

    def forward(self, batch: Batch) -> Tensor:
        """Scores each click's candidates by the paper's uᵀr, plus what the signals add."""
        news_ND = self.news(batch.titles)
        users = self.user(news_ND, batch.histories).index_select(0, batch.reader_of_click)
        return (F.embedding(batch.candidates, news_ND) * users.unsqueeze(1)).sum(-1) + self.signals.weigh(batch.signals)
