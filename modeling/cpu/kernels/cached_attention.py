"""Attention of one new token over a decoder's cache. Its plain twin is in KOBE's decoder layer.

Beams share most of their past, and a mask would make each read what all the others wrote too.

Shapes: B products, K hypotheses for each, H heads of size d, L cached tokens.
"""

import numpy as np
import torch
from numba import prange
from numpy import ndarray
from torch import Tensor

from modeling.cpu.kernels.launch import kernel, launch, summing_helper


def attend_to_past(queries_BKD: Tensor, written: Tensor, ancestors_BKL: Tensor, length: int) -> Tensor:
    """Lets each hypothesis attend to its ancestors' first `length` tokens. The cache is 2 × B × H × L × K × d."""
    keys, values = written
    queries_BKHd = queries_BKD.contiguous().unflatten(2, (keys.shape[1], -1))
    mixed_BKHd = torch.zeros_like(queries_BKHd)
    launch(_attend, queries_BKHd, keys, values, ancestors_BKL, length, mixed_BKHd)
    return mixed_BKHd.flatten(2)


@kernel
def _attend(queries: ndarray, keys: ndarray, values: ndarray, ancestors: ndarray, length: int, mixed: ndarray) -> None:
    products, _, heads, _ = queries.shape
    for task in prange(products * heads):
        product, head = task // heads, task % heads
        weights = np.empty(length, np.float32)
        for beam in range(queries.shape[1]):
            query, result = queries[product, beam, head], mixed[product, beam, head]
            _attend_one(query, keys[product, head], values[product, head], ancestors[product, beam], weights, result)


@summing_helper
def _attend_one(
    query: ndarray, keys_LKd: ndarray, values_LKd: ndarray, ancestors_L: ndarray, weights_L: ndarray, mixed: ndarray
) -> None:
    size = len(query)
    for at in range(len(weights_L)):
        key, score = keys_LKd[at, ancestors_L[at]], np.float32(0)
        for feature in range(size):
            score += query[feature] * key[feature]
        weights_L[at] = score

    highest, scale, total = weights_L.max(), np.float32(size**-0.5), np.float32(0)
    for at in range(len(weights_L)):
        weight, value = np.exp((weights_L[at] - highest) * scale), values_LKd[at, ancestors_L[at]]
        total += weight
        for feature in range(size):
            mixed[feature] += weight * value[feature]
    mixed /= total
