"""Divides rows among the workers of one run, and combines their results."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar

import torch
import torch.distributed as dist

from modeling.rows import Rows
from modeling.training.sampler import Blocks

T = TypeVar("T")


@dataclass(frozen=True)
class DistributedContext:
    """One worker's device and rank among `size` workers. Without a process group, there is a single worker."""

    device: torch.device
    rank: int = 0
    size: int = 1
    compress_gradients: bool = False

    @classmethod
    def current(cls, device: torch.device, compress_gradients: bool = False) -> "DistributedContext":
        if not dist.is_initialized():
            return cls(device)
        return cls(device, dist.get_rank(), dist.get_world_size(), compress_gradients)

    def share(self, rows: Rows) -> Rows:
        """Returns this worker's part of some rows."""
        return rows if self.size == 1 else rows.split(self.size)[self.rank]

    def share_of(self, blocks: Blocks) -> Iterator[Rows]:
        """Yields this worker's part of a data set. Over all workers, every row comes exactly once."""
        for block in range(len(blocks.sizes)):
            if len(rows := self.share(blocks.read([block]))):
                yield rows

    def sum(self, value: torch.Tensor) -> torch.Tensor:
        """Sums a tensor over all workers, in place."""
        if self.size > 1:
            dist.all_reduce(value)
        return value

    def gather(self, value: T) -> list[T]:
        """Returns every worker's value, in the order of their ranks."""
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value)
        return values
