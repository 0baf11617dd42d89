"""Speeds up a trained model. Decoding multiplies a few rows by every weight, so the weights' layout matters."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import TypeVar

import torch
from torch import Tensor, nn

from modeling.cpu.linear import HAS_ONEDNN, TiedLinear, linear, onednn_linear

Model = TypeVar("Model", bound=nn.Module)

_LEVELS = 127
_USUAL_ROWS = 64
_ROTATED_FEATURES = 128
_WORTH_PACKING = 2**17  # With fewer weights than this, calling oneDNN takes longer than the product.


def optimize_for_inference(model: Model, int8: bool = False, has_outliers: bool = False) -> Model:
    """Repacks a model's large linear layers in place on an x86 processor. The model cannot be trained afterwards.

    With `int8`, every linear layer is quantised instead. Set `has_outliers` for a pretrained language model, a few of
    whose activations dwarf the rest. On a processor without AVX2 no layer changes, even with `int8`.
    """
    if not HAS_ONEDNN:
        return model.eval()

    for parent in list(model.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, nn.Linear | TiedLinear) and layer.weight.is_cpu:
                bias = None if layer.bias is None else layer.bias.detach().float()
                if int8:
                    kind = RotatedInt8Linear if has_outliers else Int8Linear
                    setattr(parent, name, kind(layer.weight.detach().float(), bias))
                elif layer.weight.numel() >= _WORTH_PACKING:
                    setattr(parent, name, PackedLinear(layer.weight.detach(), bias))
    return model.eval()


def fixed_product(weight: Tensor) -> Callable[[Tensor], Tensor]:
    """Returns the function x ↦ x Wᵀ, prepared for weights that will not change."""
    return PackedLinear(weight, None) if HAS_ONEDNN else partial(linear, weight=weight)


class PackedLinear(nn.Module):
    """A linear layer whose weights are stored in oneDNN's own layout."""

    weight = None  # T5 reads this attribute of its linear layers.

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(weight, _USUAL_ROWS)
        self._bias = bias

    def forward(self, x: Tensor) -> Tensor:
        return onednn_linear(x, self._weight, self._bias)


class Int8Linear(nn.Module):
    """A linear layer that multiplies in 8-bit integers.

    Each row of the weights and of the input has its own scale, so the other rows of a batch cannot change its result.
    """

    weight = None

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        scales = _row_scales(weight)
        stored = (weight / scales).round_().to(torch.int8), scales.squeeze(1)
        bias = torch.zeros(len(weight)) if bias is None else bias
        self._product: Callable[[Tensor], Tensor]
        if torch.cpu._is_vnni_supported():
            self._product = OneDnnInt8(*stored, bias)
        else:  # Here oneDNN's int8 is slower than its float32.
            from modeling.cpu.kernels.int8 import Avx2Int8

            self._product = Avx2Int8(*stored, bias)

    def forward(self, x: Tensor) -> Tensor:
        return self._product(x)


class RotatedInt8Linear(Int8Linear):
    """An int8 layer that first spreads each outlier over a block of features, so that it does not set the row's scale.

    The weights get the same rotation, which leaves the product as it was (QuaRot, Ashkboos et al., NeurIPS 2024).
    """

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__(_rotated(weight), bias)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(_rotated(x))


class OneDnnInt8:
    """The function x ↦ x Wᵀ + b by oneDNN, for processors with VNNI."""

    def __init__(self, rounded: Tensor, scales: Tensor, bias: Tensor) -> None:
        packed = torch.ops.onednn.qlinear_prepack(rounded, [_USUAL_ROWS, rounded.shape[1]])
        self._weight = (packed, scales, torch.zeros(len(rounded), dtype=torch.int64))
        self._bias = bias
        self._offset = torch.tensor(_LEVELS + 0.5)  # Adding this makes the input unsigned, and rounds it.

    def __call__(self, x: Tensor) -> Tensor:
        scales = _row_scales(x)
        operands = (torch.addcdiv(self._offset, x, scales).to(torch.uint8), 1.0, _LEVELS, *self._weight)
        product = torch.ops.onednn.qlinear_pointwise.default(*operands, None, 1.0, 0, torch.float32, "none", [], "")
        return torch.addcmul(self._bias, product, scales, out=product)


def _row_scales(x: Tensor) -> Tensor:
    return x.abs().amax(-1, keepdim=True).clamp_(min=1e-20).div_(_LEVELS)


def _rotated(x: Tensor) -> Tensor:
    size = math.gcd(x.shape[-1], _ROTATED_FEATURES)
    return (x.reshape(-1, size) @ _hadamard(size)).view(x.shape)


@cache
def _hadamard(size: int) -> Tensor:
    """Returns the orthonormal Hadamard matrix of a size that is a power of two."""
    if size == 1:
        return torch.ones(1, 1)
    return torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / math.sqrt(2), _hadamard(size // 2))
