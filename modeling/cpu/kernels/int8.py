"""A linear layer's int8 product for processors with AVX2 and no VNNI, with the scaling of each row built in.

PyTorch's own takes one scale for a whole batch, and the passes that work around that cost more than the product.

Shapes: R rows, Q quads of four input features, G groups of LANES output features.
"""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from llvmlite import ir
from numba import prange, types
from numba.core import cgutils
from numpy import ndarray
from torch import Tensor

from modeling.cpu.kernels import LANES
from modeling.cpu.kernels.lanes import address, every, intrinsic, lanes, load, prefetch, store
from modeling.cpu.kernels.launch import helper, kernel, launch

_LEVELS = 63  # Pairs of products are summed in 16 bits, which 8-bit inputs would overflow.
_ROWS_AT_ONCE = 4  # The sums of this many rows fit in the registers.
_BYTES, _SHORTS, _INTS = (ir.VectorType(ir.IntType(bits), 256 // bits) for bits in (8, 16, 32))


class Avx2Int8:
    """The function x ↦ x Wᵀ + b, for weights that are given as bytes with a scale for each row."""

    def __init__(self, rounded: Tensor, scales: Tensor, bias: Tensor) -> None:
        self._outputs, inputs = rounded.shape
        padded = F.pad(rounded, (0, -inputs % 4, 0, -self._outputs % LANES))
        groups = len(padded) // LANES
        self._weights = padded.view(groups, LANES, -1, 4).transpose(1, 2).flatten(2).contiguous().numpy()
        # Inputs are made unsigned by adding _LEVELS, and the first of these takes that out again.
        columns = torch.stack([_LEVELS * rounded.sum(1, dtype=torch.int32), scales, bias])
        self._columns = F.pad(columns, (0, -self._outputs % LANES)).view(3, groups, LANES).numpy()

    def __call__(self, x: Tensor) -> Tensor:
        *leading, features = x.shape
        x_RF = np.ascontiguousarray(x.numpy(force=True)).reshape(-1, features)
        rows, groups = len(x_RF), len(self._weights)
        result = np.empty((rows + -rows % _ROWS_AT_ONCE, groups, LANES), np.float32)
        launch(_multiply, x_RF, self._weights, self._columns, result)
        wanted = result.reshape(-1, groups * LANES)[:rows, : self._outputs]
        return torch.from_numpy(np.ascontiguousarray(wanted).reshape(*leading, self._outputs))


@kernel
def _multiply(x_RF: ndarray, weights_GQ: ndarray, columns: ndarray, result_RG: ndarray) -> None:
    quads = weights_GQ.shape[1]
    inputs_RQ = np.zeros((len(result_RG), quads), np.int32)
    scales_R = np.zeros(len(result_RG), np.float32)
    for row in prange(len(x_RF)):
        scales_R[row] = _quantise(x_RF[row], inputs_RQ[row].view(np.uint8))

    for group in prange(len(weights_GQ)):
        offset, scale, bias = load(columns, (0, group)), load(columns, (1, group)), load(columns, (2, group))
        for row in range(0, len(result_RG), _ROWS_AT_ONCE):
            a = b = c = d = every(0)
            for quad in range(quads):
                prefetch(weights_GQ, (group + 1, quad))
                a = _add_products(weights_GQ, (group, quad), inputs_RQ[row, quad], a)
                b = _add_products(weights_GQ, (group, quad), inputs_RQ[row + 1, quad], b)
                c = _add_products(weights_GQ, (group, quad), inputs_RQ[row + 2, quad], c)
                d = _add_products(weights_GQ, (group, quad), inputs_RQ[row + 3, quad], d)
            for at, sums in enumerate((a, b, c, d)):
                product = (_as_floats(sums) - offset) * scale
                store(result_RG, (row + at, group), product * every(scales_R[row + at]) + bias)


@helper
def _quantise(x: ndarray, rounded: ndarray) -> np.floating:
    """Writes a row as bytes from 0 to 2 × _LEVELS, and returns its scale."""
    bits = x.view(np.int32)  # Without their signs, floats are in the order of their bits, which is quicker to find.
    highest = np.int32(0)
    for at in range(len(x)):
        highest = max(highest, np.int32(bits[at] & 0x7FFFFFFF))
    scale = max(np.int32(highest).view(np.float32), np.float32(1e-20)) / np.float32(_LEVELS)
    inverse, middle = np.float32(1) / scale, np.float32(_LEVELS + 0.5)
    for at in range(len(x)):
        rounded[at] = np.int32(x[at] * inverse + middle)
    return scale


@intrinsic
def _add_products(_: Any, weights: Any, index: Any, quad: Any, sums: Any) -> Any:
    """Adds to each lane the products of its four weights with the quad's four bytes. The lanes hold integers."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def call(name: str, result: Any, *operands: Any) -> Any:
            kind = ir.FunctionType(result, [each.type for each in operands])
            return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.x86.avx2.{name}"), operands)

        first = builder.bitcast(address(context, builder, signature, values), _BYTES.as_pointer())
        alone = builder.insert_element(_INTS(ir.Undefined), values[2], ir.IntType(32)(0))
        inputs = builder.bitcast(builder.shuffle_vector(alone, alone, _INTS(0)), _BYTES)
        halves = []
        for half in range(2):
            stored = builder.load(builder.gep(first, [ir.IntType(32)(half)]), align=1)
            halves.append(call("pmadd.wd", _INTS, call("pmadd.ub.sw", _SHORTS, inputs, stored), _SHORTS(1)))
        whole = ir.VectorType(ir.IntType(32), LANES)
        products = builder.shuffle_vector(*halves, whole(list(range(LANES))))
        return builder.bitcast(builder.add(builder.bitcast(values[3], whole), products), values[3].type)

    return lanes(weights, index, types.int32, sums), emit


@intrinsic
def _as_floats(_: Any, sums: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sitofp(builder.bitcast(values[0], ir.VectorType(ir.IntType(32), LANES)), values[0].type)

    return lanes(sums), emit
