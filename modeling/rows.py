"""Columns of numbers, as the models take them: no padding is stored, and no Arrow is needed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np


@dataclass(frozen=True)
class Ragged:
    """Lists of unequal length, laid end to end."""

    values: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, lists: Iterable[Sequence[int]]) -> Ragged:
        lists = list(lists)
        values = np.fromiter(chain.from_iterable(lists), np.int64)
        return cls.from_lengths(values, np.fromiter(map(len, lists), np.int64))

    @classmethod
    def from_lengths(cls, values: np.ndarray, lengths: np.ndarray) -> Ragged:
        return cls(values, np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> np.ndarray:
        return self.values[self.offsets[row] : self.offsets[row + 1]]

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def owners(self) -> np.ndarray:
        """Returns, for each value, the index of the list that holds it."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @property
    def positions(self) -> np.ndarray:
        """Returns, for each value, its position within its list."""
        return np.arange(len(self.values)) - np.repeat(self.offsets[:-1], self.lengths)

    def take(self, rows: np.ndarray) -> Ragged:
        """Returns the lists at these indices, in the order given."""
        starts = self.offsets[rows]
        lengths = self.offsets[rows + 1] - starts
        shifts = starts - (np.cumsum(lengths) - lengths)
        return Ragged.from_lengths(self.values[np.arange(lengths.sum()) + np.repeat(shifts, lengths)], lengths)

    def keep(self, wanted: np.ndarray) -> Ragged:
        """Returns the same lists with only the values where `wanted` is True."""
        lengths = np.bincount(self.owners[wanted], minlength=len(self))
        return Ragged.from_lengths(self.values[wanted], lengths)

    def joined(self, groups: Ragged) -> Ragged:
        """Returns a list for each group of indices, made of the lists at those indices."""
        parts = self.take(groups.values)
        return Ragged(parts.values, parts.offsets[groups.offsets])

    def between(self, first: int, last: int) -> Ragged:
        """Puts a value before each list, and another after it."""
        places = np.column_stack([self.offsets[:-1], self.offsets[1:]]).ravel()
        return Ragged.from_lengths(np.insert(self.values, places, [first, last] * len(self)), self.lengths + 2)

    def first(self, count: int) -> Ragged:
        """Cuts each list down to its first `count` values."""
        return Ragged.from_lengths(self.values[self.positions < count], self.lengths.clip(max=count))

    def last(self, count: int) -> Ragged:
        """Cuts each list down to its last `count` values."""
        return self.keep(self.positions >= np.repeat(self.lengths - count, self.lengths))

    def with_values(self, values: np.ndarray) -> Ragged:
        return Ragged(values, self.offsets)

    def tolist(self) -> list[list[int]]:
        return [self[row].tolist() for row in range(len(self))]


@dataclass(frozen=True)
class Rows:
    """A table of number columns and list columns. The column `row` numbers its rows within the whole data set."""

    numbers: dict[str, np.ndarray]
    lists: dict[str, Ragged] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.numbers["row"])

    def take(self, rows: np.ndarray) -> Rows:
        return Rows(
            {name: column[rows] for name, column in self.numbers.items()},
            {name: column.take(rows) for name, column in self.lists.items()},
        )

    def split(self, parts: int) -> list[Rows]:
        return [self.take(rows) for rows in np.array_split(np.arange(len(self)), parts)]


def distinct(numbers: np.ndarray) -> np.ndarray:
    """Returns what `np.unique` does. That hashes, which for a few thousand integers is several times slower."""
    numbers = np.sort(numbers)
    return np.concatenate([numbers[:1], numbers[1:][numbers[1:] != numbers[:-1]]])
