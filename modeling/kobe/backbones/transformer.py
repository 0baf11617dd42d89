"""KOBE, in the paper's order: attribute fusion, two encoders, BiDAF, the decoder.

Shapes: T tokens end to end, B products, N title length, M knowledge length, D width, V vocabulary.
A mask is True at real tokens.
"""

from typing import cast

import torch
from torch import Tensor, nn

from modeling.cpu.dropout import Dropout
from modeling.cpu.linear import Linear, TiedLinear
from modeling.kobe.backbones.copying import CopyMechanism, with_copies
from modeling.kobe.backbones.generator import Generator
from modeling.kobe.backbones.layers import DecoderLayer, Encoder, LayerCache, Past, sinusoids
from modeling.kobe.batches import Sequences, Source
from modeling.kobe.config import KobeConfig
from modeling.kobe.inputs import Labels


class Bidaf(nn.Module):
    """Joins the title states h with the knowledge states u, attending in both directions."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.similarity = nn.Parameter(torch.randn(3, width) * (3 * width) ** -0.5)
        self.output = Linear(4 * width, width)

    def forward(self, h_BND: Tensor, title_mask_BN: Tensor, u_BMD: Tensor, knowledge_mask_BM: Tensor) -> Tensor:
        # S_ij = w_sᵀ [h_i; u_j; h_i ∘ u_j], with w_s split in three so that no N × M × 3D tensor is built.
        w_h, w_u, w_hu = self.similarity
        s_BNM = (h_BND @ w_h).unsqueeze(2) + (h_BND * w_hu + w_u) @ u_BMD.mT
        s_BNM = s_BNM.masked_fill(~knowledge_mask_BM.unsqueeze(1), -torch.inf)
        u_tilde_BND = s_BNM.softmax(2) @ u_BMD
        b_BN = s_BNM.amax(2).masked_fill(~title_mask_BN, -torch.inf).softmax(1)
        h_tilde_B1D = b_BN.unsqueeze(1) @ h_BND
        return self.output(torch.cat([h_BND, u_tilde_BND, h_BND * u_tilde_BND, h_BND * h_tilde_B1D], -1))


class Kobe(Generator):
    """The paper's Transformer, trained from scratch.

    One table embeds the title, knowledge and description, and also scores the output, which helps with small data.
    """

    def __init__(self, config: KobeConfig, vocabulary_size: int, labels: Labels) -> None:
        super().__init__()
        self.config = config
        width = config.width
        self.embedding = nn.Embedding(vocabulary_size, width)
        if config.uses_attributes:
            self.aspects = nn.Embedding(max(len(labels.aspects), 1), width)
            self.user_categories = nn.Embedding(max(len(labels.user_categories), 1), width)

        self.title_encoder = Encoder(config, config.title_layers)
        if config.uses_knowledge:
            self.knowledge_encoder = Encoder(config, config.knowledge_layers)
            self.bidaf = Bidaf(width)

        self.decoder_layers = nn.ModuleList(DecoderLayer(config) for _ in range(config.decoder_layers))
        self.decoder_norm = nn.LayerNorm(width)
        self.output = TiedLinear(self.embedding)
        self.dropout = Dropout(config.dropout)

        for module in self.modules():
            if isinstance(module, nn.Embedding):
                nn.init.normal_(module.weight, std=width**-0.5)
        self.copier = CopyMechanism(width) if config.copy else None

    def mute_attributes_and_knowledge(self) -> None:
        """Makes attribute fusion and BiDAF no-ops, so that they can join weights that were trained without them."""
        if self.config.uses_attributes:
            nn.init.zeros_(self.aspects.weight)
            nn.init.zeros_(self.user_categories.weight)
        if self.config.uses_knowledge:
            nn.init.eye_(self.bidaf.output.weight)  # Of BiDAF's four parts, this passes on only h.
            nn.init.zeros_(self.bidaf.output.bias)

    def embed(self, tokens_T: Tensor, positions_T: Tensor, attributes_TD: Tensor | None = None) -> Tensor:
        x_TD = self.embedding(tokens_T)
        if attributes_TD is not None:
            x_TD = x_TD + attributes_TD  # They are added before scaling, so that attributes and words weigh the same.
        return self.dropout(x_TD * self.config.width**0.5 + sinusoids(positions_T, self.config.width))

    def encode(self, source: Source) -> Tensor:
        """Returns the decoder's memory, which has one state for each title token."""
        title, knowledge = source.title, source.knowledge
        attributes_TD = None
        if self.config.uses_attributes:
            attributes_BD = (self.aspects(source.aspect_B) + self.user_categories(source.user_category_B)) / 2
            attributes_TD = attributes_BD.index_select(0, title.owners_T)
        h_TD = self.title_encoder(self.embed(title.tokens_T, title.positions_T, attributes_TD), title)
        if not self.config.uses_knowledge:
            return h_TD
        u_TD = self.knowledge_encoder(self.embed(knowledge.tokens_T, knowledge.positions_T), knowledge)
        return title.pack(self.bidaf(title.pad(h_TD), title.mask_BL, knowledge.pad(u_TD), knowledge.mask_BL))

    def forward(self, source: Source, written: Sequences) -> Tensor:
        memory = self.encode(source)
        y_TD = self.embed(written.tokens_T, written.positions_T)
        for layer in self.decoder_layers:
            y_TD = layer(y_TD, written, memory, source.title)
        y_TD = self.decoder_norm(y_TD)
        logits_TV = self.output(y_TD)
        if not self.copier:
            return logits_TV

        offered = self.copier.offer(memory, source.title)
        last_BL = written.pad(written.tokens_T.unsqueeze(1)).squeeze(2)
        scores_TN = written.pack(self.copier.scores(written.pad(y_TD), last_BL, offered))
        return with_copies(logits_TV, scores_TN, offered.tokens_BN.index_select(0, written.owners_T))

    def start(self, source: Source, hypotheses: int, longest: int) -> "_DecoderState":
        return _DecoderState(self, source, hypotheses, longest)


class _DecoderState:
    """Computes what `Kobe.forward` does, one token at a time, for K hypotheses of each product."""

    def __init__(self, model: Kobe, source: Source, hypotheses: int, longest: int) -> None:
        self._model = model
        self._layers = cast(list[DecoderLayer], list(model.decoder_layers))
        products = len(source.title.mask_BL)
        heads = model.config.heads
        memory = model.encode(source)

        self._caches = [
            LayerCache(
                memory.new_empty(2, products, heads, longest, hypotheses, model.config.width // heads),
                layer.cross_attention.keys_and_values(memory, source.title).contiguous(),
            )
            for layer in self._layers
        ]
        self._offered = model.copier.offer(memory, source.title) if model.copier else None
        self._title_mask_B1N = source.title.mask_BL.unsqueeze(1)
        self._positions_L = torch.arange(longest, device=model.device)
        # This says where in the cache each hypothesis's past lies, so beams swap pasts without copying the cache.
        self._ancestors_BKL = torch.arange(hypotheses, device=model.device)[:, None].repeat(products, 1, longest)

    def logits(self, tokens_R: Tensor, at: int) -> Tensor:
        model = self._model
        hypotheses = self._ancestors_BKL.shape[1]
        y_RD = model.embed(tokens_R, self._positions_L[at : at + 1])
        past = Past(self._ancestors_BKL, at + 1)
        for layer, cache in zip(self._layers, self._caches, strict=True):
            y_RD = layer.step(y_RD, cache, past, self._title_mask_B1N)
        y_RD = model.decoder_norm(y_RD)
        logits_RV = model.output(y_RD)
        if not (model.copier and self._offered):
            return logits_RV

        y_BKD = y_RD.unflatten(0, (-1, hypotheses))
        scores_RN = model.copier.scores(y_BKD, tokens_R.view(-1, hypotheses), self._offered).flatten(0, 1)
        return with_copies(logits_RV, scores_RN, self._offered.tokens_BN.repeat_interleave(hypotheses, 0))

    def follow(self, parents_BK: Tensor, length: int) -> None:
        past = self._ancestors_BKL[:, :, :length]
        past.copy_(past.take_along_dim(parents_BK.unsqueeze(2), 1))

    def keep(self, products: Tensor, length: int) -> None:
        for cache in self._caches:
            written = cache.written[:, :, :, :length].index_select(1, products)
            cache.written = cache.written[:, : len(products)]
            cache.memory = cache.memory.index_select(1, products)
            cache.written[:, :, :, :length] = written
        self._ancestors_BKL = self._ancestors_BKL[products]
        self._title_mask_B1N = self._title_mask_B1N[products]
        self._offered = self._offered.take(products) if self._offered else None
