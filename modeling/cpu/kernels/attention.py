"""Self-attention within many short lists, compiled for the CPU at hand. Its plain twin is in NRMS's model.

One head of one title is a product of about 12 × 16 by 16 × 12, on which a BLAS call is all overhead. Here each of
the paper's 16 heads has a lane of one vector, and rows are read from the table where they lie.

Shapes: W table rows, T list items end to end, L items of one list, H heads, d head size. `of_x` is x's gradient.
"""

from functools import reduce
from typing import Any

import numpy as np
import torch
from numba import prange
from numpy import ndarray
from torch import Tensor

from modeling.cpu.kernels import LANES
from modeling.cpu.kernels.lanes import every, larger, load, store
from modeling.cpu.kernels.launch import helper, kernel, launch, threads

_QUERY, _KEY, _VALUE = range(3)


class ListAttention(torch.autograd.Function):
    """Turns a table of queries, keys and values, W × 3 × d × H, into each item's attended state, T × H × d."""

    @staticmethod
    def forward(context: Any, table: Tensor, places_T: Tensor, offsets: Tensor) -> Tensor:
        context.save_for_backward(table, places_T, offsets)
        states = table.new_empty(len(places_T), table.shape[3], table.shape[2])
        launch(_attend, threads(), table, places_T, offsets, states)
        return states

    @staticmethod
    def backward(context: Any, of_states: Tensor) -> tuple[Tensor, None, None]:
        table, places_T, offsets = context.saved_tensors
        of_tables = table.new_zeros(threads(), *table.shape)  # Lists share rows, so each thread has its own.
        launch(_attend_backward, table, places_T, offsets, of_states.contiguous(), of_tables)
        return reduce(Tensor.add_, of_tables), None, None


@kernel
def _attend(threads: int, table: ndarray, places: ndarray, offsets: ndarray, states: ndarray) -> None:
    for thread in prange(threads):
        for at in range(thread, len(offsets) - 1, threads):
            items = slice(offsets[at], offsets[at + 1])
            _attend_one(table, places[items], states[items])


@kernel
def _attend_backward(table: ndarray, places: ndarray, offsets: ndarray, of_states: ndarray, of_tables: ndarray) -> None:
    for thread in prange(len(of_tables)):
        for at in range(thread, len(offsets) - 1, len(of_tables)):
            items = slice(offsets[at], offsets[at + 1])
            _attend_one_backward(table, places[items], of_states[items], of_tables[thread])


@helper
def _attend_one(table: ndarray, places: ndarray, states: ndarray) -> None:
    size = table.shape[2]
    weights_LH, mixed_dH = np.empty((len(places), LANES), np.float32), np.empty((size, LANES), np.float32)
    for i in range(len(places)):
        _weigh(table, places, i, weights_LH)
        for c in range(size):
            mixed = every(0)
            for j in range(len(places)):
                mixed = mixed + load(weights_LH, (j,)) * load(table, (places[j], _VALUE, c))
            store(mixed_dH, (c,), mixed)
        for head in range(LANES):
            for c in range(size):
                states[i, head, c] = mixed_dH[c, head]


@helper
def _attend_one_backward(table: ndarray, places: ndarray, of_states: ndarray, of_table: ndarray) -> None:
    length, size = len(places), table.shape[2]
    weights, of_scores = np.empty((length, length, LANES), np.float32), np.empty((length, length, LANES), np.float32)
    of_mixed, scale = np.empty((length, size, LANES), np.float32), every(1 / np.sqrt(size))
    for i in range(length):
        for c in range(size):
            for head in range(LANES):
                of_mixed[i, c, head] = of_states[i, head, c]
    for i in range(length):
        _weigh(table, places, i, weights[i])
        mean = every(0)
        for j in range(length):
            of_weight = every(0)
            for c in range(size):
                of_weight = of_weight + load(of_mixed, (i, c)) * load(table, (places[j], _VALUE, c))
            store(of_scores, (i, j), of_weight)
            mean = mean + of_weight * load(weights, (i, j))
        for j in range(length):
            store(of_scores, (i, j), (load(of_scores, (i, j)) - mean) * load(weights, (i, j)) * scale)
    for i in range(length):
        for c in range(size):
            query, key, value = (places[i], _QUERY, c), (places[i], _KEY, c), (places[i], _VALUE, c)
            of_query, of_key, of_value = load(of_table, query), load(of_table, key), load(of_table, value)
            for j in range(length):
                of_query = of_query + load(of_scores, (i, j)) * load(table, (places[j], _KEY, c))
                of_key = of_key + load(of_scores, (j, i)) * load(table, (places[j], _QUERY, c))
                of_value = of_value + load(weights, (j, i)) * load(of_mixed, (j, c))
            store(of_table, query, of_query)
            store(of_table, key, of_key)
            store(of_table, value, of_value)


@helper
def _weigh(table: ndarray, places: ndarray, i: int, weights_LH: ndarray) -> None:
    """Writes item i's attention weights, softmax_j(q_i · k_j / √d), into `weights_LH`."""
    size, highest, total = table.shape[2], every(-np.inf), every(0)
    for j in range(len(places)):
        score = every(0)
        for c in range(size):
            score = score + load(table, (places[i], _QUERY, c)) * load(table, (places[j], _KEY, c))
        store(weights_LH, (j,), score)
        highest = larger(highest, score)
    scale = every(1 / np.sqrt(size))
    for j in range(len(places)):
        power = _exp((load(weights_LH, (j,)) - highest) * scale)
        store(weights_LH, (j,), power)
        total = total + power
    for j in range(len(places)):
        store(weights_LH, (j,), load(weights_LH, (j,)) / total)


@helper
def _exp(x: Any) -> Any:
    """Computes e^x for x ≤ 0 as (e^(x/32))^32 from a Taylor series, since libm takes one number at a time."""
    small, power = larger(every(-32), x) * every(1 / 32), every(1)
    for term in range(6, 0, -1):
        power = every(1) + power * (small * every(1 / term))
    for _ in range(5):
        power = power * power
    return power
