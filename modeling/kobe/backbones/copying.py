"""A copy mechanism, after CopyNet (Gu et al., ACL 2016): one softmax over writing a token and pointing at it.

Shapes: B products, L written tokens or hypotheses, N source tokens, D width, V vocabulary.
"""

from typing import NamedTuple

import torch.nn.functional as F
from torch import Tensor, nn

from modeling.cpu.linear import Linear
from modeling.kobe.batches import Sequences
from modeling.kobe.tokenizer import BOS

_NEVER = -1e4  # This stands for -inf but is finite, so that no gradient is NaN.


class CopySource(NamedTuple):
    """The source tokens that the decoder may copy, with their keys."""

    keys_BND: Tensor
    tokens_BN: Tensor
    before_BN: Tensor  # This holds the token before each source token.
    # This is 1 where place j holds the token that first stands at place i. A token's places pool their scores there.
    pooled_BNN: Tensor

    def take(self, products: Tensor) -> "CopySource":
        return CopySource(*(each.index_select(0, products) for each in self))


class CopyMechanism(nn.Module):
    """Scores how likely the decoder is to copy each token of the source."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query = Linear(width, width)
        self.key = Linear(width, width)
        # Its two outputs are the biases to copy at all, and to go on with what is being copied.
        self.eagerness = nn.Linear(width, 2)

    def offer(self, memory_TD: Tensor, source: Sequences) -> CopySource:
        """Prepares the source's tokens for copying, once for all decoding steps."""
        tokens_BN = source.pad(source.tokens_T.unsqueeze(1)).squeeze(2)
        mask_BN = source.mask_BL
        same_BNN = (tokens_BN.unsqueeze(2) == tokens_BN.unsqueeze(1)) & mask_BN.unsqueeze(2) & mask_BN.unsqueeze(1)
        first_BN = ~same_BNN.tril(-1).any(2)
        before_BN = F.pad(tokens_BN[:, :-1], (1, 0), value=BOS)
        return CopySource(
            keys_BND=source.pad(self.key(memory_TD)),
            tokens_BN=tokens_BN,
            before_BN=before_BN,
            pooled_BNN=(same_BNN & first_BN.unsqueeze(1)).float(),
        )

    def scores(self, y_BLD: Tensor, last_BL: Tensor, source: CopySource) -> Tensor:
        """Returns the logit of copying each distinct token, at the token's first place, as B × L × N."""
        at_all_BL1, going_on_BL1 = self.eagerness(y_BLD).float().split(1, 2)
        pointers_BLN = (self.query(y_BLD) @ source.keys_BND.mT).float() * y_BLD.shape[2] ** -0.5
        continues_BLN = last_BL.unsqueeze(2) == source.before_BN.unsqueeze(1)
        pointers_BLN = pointers_BLN + at_all_BL1 + going_on_BL1 * continues_BLN
        pointers_BLN = pointers_BLN.masked_fill(source.pooled_BNN.sum(2).unsqueeze(1) == 0, _NEVER)

        highest_BL1 = pointers_BLN.amax(2, keepdim=True).detach()
        sums_BLN = ((pointers_BLN - highest_BL1).exp() @ source.pooled_BNN).float()
        return (sums_BLN.clamp(min=1e-30).log() + highest_BL1).masked_fill(sums_BLN == 0, _NEVER)


def with_copies(logits_TV: Tensor, scores_TN: Tensor, tokens_TN: Tensor) -> Tensor:
    """Merges the logits of writing and copying into log(e^write + e^copy). Only the source's columns change."""
    logits_TV = logits_TV.float()
    return logits_TV.scatter_add(1, tokens_TN, F.softplus(scores_TN - logits_TV.gather(1, tokens_TN)))
