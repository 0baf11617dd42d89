"""Compares the kernel for scattered rows with NumPy."""

import numpy as np
import pytest

from modeling.cpu.kernels.row_products import row_products


@pytest.mark.parametrize("count", [0, 1, 40])
def test_the_products_are_those_of_the_gathered_rows(count):
    chance = np.random.default_rng(0)
    table, vector = chance.normal(size=(30, 48)).astype(np.float32), chance.normal(size=48).astype(np.float32)
    rows = chance.integers(30, size=count)

    np.testing.assert_allclose(row_products(table, rows, vector), table[rows] @ vector, atol=1e-5)
