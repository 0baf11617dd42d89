"""Compares the kernel for a decoder's cache with PyTorch's attention under a mask."""

import pytest
import torch

from modeling.cpu.kernels.cached_attention import attend_to_past
from modeling.kobe.backbones.layers import Attention, Past
from modeling.kobe.config import KobeConfig


@pytest.mark.parametrize("length", [1, 6])
@pytest.mark.parametrize("beams", [1, 3])
def test_each_hypothesis_attends_to_its_own_ancestors(beams, length):
    torch.manual_seed(0)
    attention = Attention(KobeConfig(width=24, heads=2))
    queries = 4 * torch.randn(4, beams, 24)
    written = torch.randn(2, 5, 2, 9, beams, 12)[:, :4]  # One product has been dropped.
    written[:, :, :, length:] = torch.nan
    past = Past(torch.randint(beams, (4, beams, 9)), length)

    plain = attention.attend(queries, written[:, :, :, :length].flatten(3, 4), past.mask)

    torch.testing.assert_close(attend_to_past(queries, written, past.ancestors_BKL, length), plain)
