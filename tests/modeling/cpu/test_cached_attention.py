"""Compares the kernel for a decoder's cache with PyTorch's attention under a mask."""

import pytest
import torch

from modeling.cpu.kernels.cached_attention import attend_to_memory, attend_to_past
from modeling.kobe.backbones.layers import Attention, Past
from modeling.kobe.config import KobeConfig


@pytest.mark.parametrize("length", [1, 6])
@pytest.mark.parametrize("beams", [1, 3])
def test_each_hypothesis_attends_to_its_own_ancestors(beams, length):
    torch.manual_seed(0)
    attention = Attention(KobeConfig(width=64, heads=2))
    queries = 4 * torch.randn(4, beams, 64)
    written = torch.randn(2, 5, 2, 9, beams, 32)[:, :4]  # One product has been dropped.
    written[:, :, :, length:] = torch.nan
    past = Past(torch.randint(beams, (4, beams, 9)), length)

    plain = attention.attend(queries, written[:, :, :, :length].flatten(3, 4), past.mask)

    torch.testing.assert_close(attend_to_past(queries, written, past.ancestors_BKL, length), plain)


@pytest.mark.parametrize("beams", [1, 3])
def test_each_hypothesis_attends_to_its_products_real_tokens(beams):
    torch.manual_seed(0)
    attention = Attention(KobeConfig(width=64, heads=2))
    queries = 4 * torch.randn(3, beams, 64)
    memory = torch.randn(2, 3, 2, 7, 32)
    mask = torch.arange(7) < torch.tensor([7, 1, 4]).view(3, 1, 1)

    torch.testing.assert_close(attend_to_memory(queries, memory, mask), attention.attend(queries, memory, mask))


def test_a_large_step_with_heads_that_do_not_fill_the_kernels_vectors_is_answered_too():
    attention = Attention(KobeConfig(width=24, heads=2))
    queries, memory = torch.randn(128, 4, 24), torch.randn(2, 128, 2, 7, 12)
    mask = torch.ones(128, 1, 7, dtype=torch.bool)

    assert torch.equal(attention.attend_to_memory(queries, memory, mask), attention.attend(queries, memory, mask))
