"""Dropout that is cheap on CPUs."""

import torch
from torch import Tensor, nn

_LEVELS = 2**16
_WORTH_COMPILING = 2**19


class Dropout(nn.Module):
    """Dropout that cuts each 64-bit random number into four, where PyTorch draws a CPU mask one number at a time."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self.rate == 0:
            return x
        if x.device.type != "cpu":
            return nn.functional.dropout(x, self.rate)
        if x.numel() >= _WORTH_COMPILING:
            from modeling.cpu.kernels.dropout import HashedDropout

            return HashedDropout.apply(x, self.rate)

        dropped = int(self.rate * _LEVELS)
        bits = torch.empty(-(-x.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        kept = bits.view(torch.int16)[: x.numel()].view(x.shape) >= dropped - _LEVELS // 2
        return x * kept.to(x.dtype).mul_(_LEVELS / (_LEVELS - dropped))
