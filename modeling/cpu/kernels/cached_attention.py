"""Attention of one new token over cached keys and values. Its plain twin is in KOBE's decoder layer.

Beams share most of their past, and a mask would make each read what all the others wrote too.

Shapes: B products, K hypotheses for each, H heads of size d, L or M cached tokens. LANES must divide d.
"""

import numpy as np
import torch
from numba import prange
from numpy import ndarray
from torch import Tensor

from modeling.cpu.kernels import LANES
from modeling.cpu.kernels.lanes import every, load, prefetch, store, summed
from modeling.cpu.kernels.launch import kernel, launch


def attend_to_past(queries_BKD: Tensor, written: Tensor, ancestors_BKL: Tensor, length: int) -> Tensor:
    """Lets each hypothesis attend to its ancestors' first `length` tokens. The cache is 2 × B × H × L × K × d."""
    return _attend_to(queries_BKD, written.numpy(), ancestors_BKL.numpy(), np.full(len(queries_BKD), length))


def attend_to_memory(queries_BKD: Tensor, memory: Tensor, mask_B1M: Tensor) -> Tensor:
    """Lets each hypothesis attend to its product's real tokens, which come first. The cache is 2 × B × H × M × d."""
    only_copy_BKM = np.zeros((*queries_BKD.shape[:2], mask_B1M.shape[2]), np.int64)
    return _attend_to(queries_BKD, memory.unsqueeze(4).numpy(), only_copy_BKM, mask_B1M.numpy().sum((1, 2)))


def _attend_to(queries_BKD: Tensor, cache: ndarray, places_BKL: ndarray, lengths_B: ndarray) -> Tensor:
    keys, values = (each.reshape(*each.shape[:-1], -1, LANES) for each in cache)
    queries = np.ascontiguousarray(queries_BKD.numpy()).reshape(*queries_BKD.shape[:2], keys.shape[1], -1, LANES)
    mixed = np.empty_like(queries)
    launch(_attend, queries, keys, values, places_BKL, lengths_B, mixed)
    return torch.from_numpy(mixed.reshape(queries_BKD.shape))


@kernel
def _attend(queries: ndarray, keys: ndarray, values: ndarray, places: ndarray, lengths: ndarray, out: ndarray) -> None:
    products, beams, heads, parts, _ = queries.shape
    scale = np.float32((parts * LANES) ** -0.5)
    for task in prange(products * heads):
        product, head = task // heads, task % heads
        weights = np.empty(lengths[product], np.float32)
        for beam in range(beams):
            highest, total = np.float32(-np.inf), np.float32(0)
            for at in range(len(weights)):
                place, sums = places[product, beam, at], every(0)
                for part in range(parts):
                    prefetch(values, (product, head, at, place, part))
                    query = load(queries, (product, beam, head, part))
                    sums = sums + query * load(keys, (product, head, at, place, part))
                weights[at] = summed(sums)
                highest = max(highest, weights[at])
            for at in range(len(weights)):
                weights[at] = np.exp((weights[at] - highest) * scale)
                total += weights[at]

            for part in range(parts):
                sums = every(0)
                for at in range(len(weights)):
                    place = places[product, beam, at]
                    sums = sums + every(weights[at]) * load(values, (product, head, at, place, part))
                store(out, (product, beam, head, part), sums / every(total))
