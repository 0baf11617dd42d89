"""Multiplies scattered rows of a large table by one vector, without gathering them first."""

import numpy as np
from numpy import ndarray

from modeling.cpu.kernels import LANES
from modeling.cpu.kernels.lanes import every, load, prefetch, summed
from modeling.cpu.kernels.launch import helper

_ROWS_AHEAD = 2


def row_products(table: ndarray, rows: ndarray, vector: ndarray) -> ndarray:
    """Computes `table[rows] @ vector` in float32. LANES must divide the vector's length."""
    return _multiply(table.reshape(len(table), -1, LANES), rows, vector.reshape(-1, LANES))


@helper
def _multiply(table: ndarray, rows: ndarray, vector: ndarray) -> ndarray:
    products = np.empty(len(rows), np.float32)
    for at in range(len(rows)):
        row, coming, sums = rows[at], rows[min(at + _ROWS_AHEAD, len(rows) - 1)], every(0)
        for part in range(len(vector)):
            prefetch(table, (coming, part))
            sums = sums + load(table, (row, part)) * load(vector, (part,))
        products[at] = summed(sums)
    return products
