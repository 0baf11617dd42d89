"""The workers of one run. Without a process group, a team of one."""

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
    device: torch.device
    rank: int = 0
    size: int = 1

    @classmethod
    def current(cls, device: torch.device) -> "DistributedContext":
        return cls(device, dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else cls(device)

    def share(self, rows: Rows) -> Rows:
        return rows if self.size == 1 else rows.split(self.size)[self.rank]

    def share_of(self, blocks: Blocks) -> Iterator[Rows]:
        """This worker's part of a data set. Over the team, every row comes exactly once."""
        for block in range(len(blocks.sizes)):
            if len(rows := self.share(blocks.read([block]))):
                yield rows

    def sum(self, value: torch.Tensor) -> torch.Tensor:
        if self.size > 1:
            dist.all_reduce(value)
        return value

    def gather(self, value: T) -> list[T]:
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value)
        return values
