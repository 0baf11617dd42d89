"""Dropout in one pass. The mask is a hash of a seed and the position, so it is never stored."""

from typing import Any

import torch
from numba import prange
from numpy import float32, ndarray, uint32
from torch import Tensor

from modeling.cpu.kernels.launch import kernel, launch


class HashedDropout(torch.autograd.Function):
    """Dropout that saves only a seed, and computes its mask again for the backward pass."""

    @staticmethod
    def forward(context: Any, x: Tensor, rate: float) -> Tensor:
        context.mask = (int(torch.randint(2**32, ())), rate)
        return _masked(x, *context.mask)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _masked(gradient, *context.mask), None


def _masked(x: Tensor, seed: int, rate: float) -> Tensor:
    output = x.new_empty(x.shape)
    launch(_mask, x.contiguous().view(-1), output.view(-1), uint32(seed), uint32(rate * 2**32), float32(1 / (1 - rate)))
    return output


@kernel
def _mask(x: ndarray, output: ndarray, seed: uint32, dropped: uint32, scale: float32) -> None:
    for at in prange(len(x)):
        bits = uint32(uint32(at) * uint32(0x9E3779B9)) ^ seed  # The next lines are MurmurHash3's finaliser.
        bits = uint32(uint32(bits ^ (bits >> uint32(16))) * uint32(0x85EBCA6B))
        bits = uint32(uint32(bits ^ (bits >> uint32(13))) * uint32(0xC2B2AE35))
        output[at] = x[at] * (scale if uint32(bits ^ (bits >> uint32(16))) >= dropped else float32(0))
