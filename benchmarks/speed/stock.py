"""KOBE as anyone would first write it, from stock `torch.nn` layers on padded batches."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from modeling.kobe.backbones.layers import sinusoids
from modeling.kobe.backbones.transformer import Bidaf
from modeling.kobe.config import KobeConfig
from modeling.kobe.inputs import Labels
from modeling.rows import Ragged, Rows

_PAD = -100


class StockKobe(nn.Module):
    """The baseline against which the speed of copydesk's KOBE training is measured."""

    def __init__(self, config: KobeConfig, vocabulary_size: int, labels: Labels) -> None:
        super().__init__()
        self.config = config
        width = config.width
        self.embedding = nn.Embedding(vocabulary_size, width)
        nn.init.normal_(self.embedding.weight, std=width**-0.5)
        self.aspects = nn.Embedding(len(labels.aspects), width)
        self.user_categories = nn.Embedding(len(labels.user_categories), width)
        self.title_encoder = self._encoder(config.title_layers)
        self.knowledge_encoder = self._encoder(config.knowledge_layers)
        self.bidaf = Bidaf(width)
        self.bidaf.output = nn.Linear(4 * width, width)
        layer = self._layer(nn.TransformerDecoderLayer)
        self.decoder = nn.TransformerDecoder(layer, config.decoder_layers, nn.LayerNorm(width))

    def _encoder(self, layers: int) -> nn.TransformerEncoder:
        layer = self._layer(nn.TransformerEncoderLayer)
        return nn.TransformerEncoder(layer, layers, nn.LayerNorm(self.config.width), enable_nested_tensor=False)

    def _layer(self, kind: type[nn.Module]) -> nn.Module:
        """Makes a layer with dropout only where copydesk has it, though these layers have more by default."""
        config = self.config
        layer = kind(config.width, config.heads, config.feed_forward, 0.0, batch_first=True, norm_first=True)
        for name, module in layer.named_children():
            if name in ("dropout1", "dropout2", "dropout3"):
                module.p = config.dropout
        return layer

    def _embed(self, tokens: Tensor, attributes: Tensor | float = 0.0) -> Tensor:
        width = self.config.width
        positions = torch.arange(tokens.shape[1], device=tokens.device)
        x = (self.embedding(tokens.clamp(min=0)) + attributes) * width**0.5 + sinusoids(positions, width)
        return F.dropout(x, self.config.dropout, self.training)

    def forward(self, rows: Rows) -> Tensor:
        """Returns the mean loss of a batch."""
        device = self.embedding.weight.device
        title, facts, target = (_padded(rows.lists[name]).to(device) for name in ("title", "knowledge", "target"))
        aspect, category = (torch.tensor(rows.numbers[name], device=device) for name in ("aspect", "user_category"))
        attributes = (self.aspects(aspect) + self.user_categories(category)).unsqueeze(1) / 2
        h = self.title_encoder(self._embed(title, attributes), src_key_padding_mask=title == _PAD)
        u = self.knowledge_encoder(self._embed(facts), src_key_padding_mask=facts == _PAD)
        memory = self.bidaf(h, title != _PAD, u, facts != _PAD)
        causal = nn.Transformer.generate_square_subsequent_mask(target.shape[1] - 1, device)
        y = self.decoder(
            self._embed(target[:, :-1]), memory, causal, memory_key_padding_mask=title == _PAD, tgt_is_causal=True
        )
        logits = F.linear(y, self.embedding.weight).flatten(0, 1).float()
        return F.cross_entropy(logits, target[:, 1:].flatten(), label_smoothing=self.config.label_smoothing)


def _padded(tokens: Ragged) -> Tensor:
    padded = np.full((len(tokens), tokens.lengths.max()), _PAD)
    padded[tokens.owners, tokens.positions] = tokens.values
    return torch.as_tensor(padded)
