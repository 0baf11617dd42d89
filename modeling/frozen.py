"""A model that will only answer. Decoding multiplies a few rows by every weight, so the weights' layout matters."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import torch
from torch import Tensor, nn

from modeling.linear import HAS_ONEDNN, Linear, TiedLinear, linear, onednn_linear

Model = TypeVar("Model", bound=nn.Module)

_USUAL_ROWS = 64
_WORTH_PACKING = 2**17  # weights: below this, calling oneDNN takes longer than the product


def freeze(model: Model, int8: bool = False) -> Model:
    """Lay out the large linear layers of a model on an x86 processor, in place. It cannot be trained afterwards."""
    for parent in list(model.modules()) if HAS_ONEDNN else []:
        for name, layer in parent.named_children():
            if isinstance(layer, Linear | TiedLinear) and layer.weight.is_cpu:
                bias = None if layer.bias is None else layer.bias.detach()
                if int8:
                    setattr(parent, name, Int8Linear(layer.weight.detach(), bias))
                elif layer.weight.numel() >= _WORTH_PACKING:
                    setattr(parent, name, PackedLinear(layer.weight.detach(), bias))
    return model.eval()


def fixed_product(weight: Tensor) -> Callable[[Tensor], Tensor]:
    """x ↦ x Wᵀ, for weights that will not change."""
    return PackedLinear(weight, None) if HAS_ONEDNN else partial(linear, weight=weight)


class PackedLinear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self._weight, self._bias = torch.ops.mkldnn._reorder_linear_weight(weight, _USUAL_ROWS), bias

    def forward(self, x: Tensor) -> Tensor:
        return onednn_linear(x, self._weight, self._bias)


class Int8Linear(nn.Module):
    """Each row of the weights and of the input has its own scale, so a row's companions cannot change its result."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self._scales = _row_scales(weight, 127).squeeze(1)
        rounded = (weight / self._scales.unsqueeze(1)).round().to(torch.int8)
        self._weight = torch.ops.onednn.qlinear_prepack(rounded, [_USUAL_ROWS, weight.shape[1]])
        self._zeros = torch.zeros(len(weight), dtype=torch.int64)
        self._bias = torch.zeros(len(weight)) if bias is None else bias
        # Without VNNI, products are summed in pairs of 16 bits, which 8-bit inputs would overflow.
        self._levels = 127 if torch.cpu._is_vnni_supported() else 63
        self._offset = torch.tensor(self._levels + 0.5)  # makes the input unsigned, and rounds it

    def forward(self, x: Tensor) -> Tensor:
        scales = _row_scales(x, self._levels)
        rounded = torch.addcdiv(self._offset, x, scales).to(torch.uint8)
        operands = (rounded, 1.0, self._levels, self._weight, self._scales, self._zeros)
        product = torch.ops.onednn.qlinear_pointwise.default(*operands, None, 1.0, 0, torch.float32, "none", [], "")
        return torch.addcmul(self._bias, product, scales, out=product)


def _row_scales(x: Tensor, levels: int) -> Tensor:
    return x.abs().amax(-1, keepdim=True).clamp_(min=1e-20).div_(levels)
