"""The order in which rows reach the model. It depends on seed, epoch and row, and on nothing else."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from modeling.rows import Rows
from modeling.seeded import seeded_hash

BLOCKS_PER_WINDOW = 64


class Blocks(Protocol):
    """A data set cut into blocks that can be read in any order."""

    @property
    def sizes(self) -> Sequence[int]: ...

    def read(self, blocks: Sequence[int]) -> Rows: ...


@dataclass(frozen=True)
class MemoryBlocks:
    """Rows that are held in memory, and read as blocks."""

    rows: Rows
    block_size: int = 1024

    @property
    def sizes(self) -> list[int]:
        return [min(self.block_size, len(self.rows) - at) for at in range(0, len(self.rows), self.block_size)]

    def read(self, blocks: Sequence[int]) -> Rows:
        sizes = self.sizes
        return self.rows.take(np.concatenate([b * self.block_size + np.arange(sizes[b]) for b in blocks]))


@dataclass(frozen=True)
class BatchSampler:
    """Shuffles the blocks, then the rows within a window of blocks. Only one window is ever in memory."""

    blocks: Blocks
    batch_size: int
    seed: int

    def steps(self, epoch: int) -> int:
        return sum(steps for _, steps in self._windows(epoch))

    def batches(self, epoch: int, skip: int = 0) -> Iterator[Rows]:
        """Yields the epoch's batches after the first `skip`. Skipped windows are not read."""
        for window, steps in self._windows(epoch):
            if skip < steps:
                rows = self.blocks.read(window)
                # Rows that share a number (an impression's clicks) stay together and share their encoding.
                order = np.argsort(seeded_hash(self.seed, epoch, rows.numbers["row"]), kind="stable")
                for start in range(skip * self.batch_size, len(rows), self.batch_size):
                    yield rows.take(order[start : start + self.batch_size])
            skip = max(0, skip - steps)

    def _windows(self, epoch: int) -> Iterator[tuple[list[int], int]]:
        """Yields the blocks of each window, with the number of steps that their rows make."""
        sizes = np.asarray(self.blocks.sizes)
        order = np.argsort(seeded_hash(self.seed, epoch, -1, np.arange(len(sizes))))
        for window in np.array_split(order, math.ceil(len(sizes) / BLOCKS_PER_WINDOW)):
            yield sorted(window.tolist()), math.ceil(sizes[window].sum() / self.batch_size)
