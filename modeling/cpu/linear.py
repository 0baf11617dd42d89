"""Linear layers that run at the processor's full rate.

PyTorch hands float32 products to MKL, which uses AVX-512 on Intel's processors only. oneDNN, which PyTorch also
ships, uses it on AMD's too, and is more than twice as fast there.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")

_PREFER_ONEDNN = HAS_ONEDNN and torch.backends.cpu.get_cpu_capability() == "AVX512"
# Fewer multiplications than this do not repay the kernel that oneDNN compiles for each new shape.
_WORTH_A_KERNEL = 2**25


class Linear(nn.Linear):
    """An `nn.Linear` that hands large products to oneDNN where that is faster."""

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


class TiedLinear(nn.Module):
    """Scores every row of an embedding, which stays the only owner of the weights."""

    bias = None

    def __init__(self, embedding: nn.Embedding) -> None:
        super().__init__()
        self._unregistered = (embedding,)

    @property
    def weight(self) -> Tensor:
        return self._unregistered[0].weight

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Computes `F.linear`, through oneDNN if the product is large, in float32, and on a processor with AVX-512."""
    if _PREFER_ONEDNN and x.is_cpu and x.dtype == torch.float32 and x.numel() * len(weight) >= _WORTH_A_KERNEL:
        return OneDnnLinear.apply(x, weight, bias)
    return F.linear(x, weight, bias)


def onednn_linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise.default(x, weight, bias, "none", [], "")


class OneDnnLinear(torch.autograd.Function):
    """A linear layer's product and its gradients, all computed by oneDNN."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(x, weight)
        return onednn_linear(x, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        x, weight = context.saved_tensors
        rows, gradient_rows = x.flatten(0, -2), gradient.flatten(0, -2).contiguous()
        # Only the first operand is copied to be transposed, so it is the narrower one.
        if rows.shape[1] < gradient_rows.shape[1]:
            of_weight = onednn_linear(rows.T, gradient_rows.T).T
        else:
            of_weight = onednn_linear(gradient_rows.T, rows.T)
        of_x = onednn_linear(gradient, weight.T)
        of_bias = gradient_rows.sum(0) if context.needs_input_grad[2] else None
        return of_x, of_weight, of_bias
