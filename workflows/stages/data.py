"""The data set that `--data` names, once it has been opened."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from workflows.files.chunks import Dataset
from workflows.terminal import tracked


@dataclass(frozen=True)
class Data:
    """A data set of either model. Each model's readers give a subclass, which says what its rows hold."""

    format: str
    rows: Dataset

    @property
    def digest(self) -> str:
        """Returns a digest of every file's bytes, and of how they are read."""
        return self.rows.digest

    @property
    def side_tables(self) -> Sequence[pl.DataFrame]:
        """Gives the tables that the rows refer to. They are part of the data's fingerprint."""
        return ()

    def tables(self, description: str) -> Iterator[pl.DataFrame]:
        """Reads the good rows chunk by chunk, with a progress bar."""
        for chunk in tracked(self.rows.chunks, description, len(self.rows.chunks)):
            yield chunk.read()
