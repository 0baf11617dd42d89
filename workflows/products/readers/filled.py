"""Finds the rows of a catalogue in which the shop has already written something."""

from dataclasses import dataclass

import numpy as np

from workflows.files.chunks import CHUNK_LINES
from workflows.files.context import Table
from workflows.files.markup import plain_text
from workflows.files.validation import RowValidator
from workflows.files.values import NULLS

# A picture, a video or a shortcode has no words, but a shopper sees it.
_MEDIA = r"(?i)<(?:img|picture|svg|video|audio|iframe|embed|object|script)\b|\[[a-z][^\[\]]*\]"
_INVISIBLE = r"(?:\\r)?\\n|[\s\p{Cc}\p{Cf}]"


@dataclass(frozen=True)
class FilledRows:
    """The numbers of some rows, in order. It takes far less memory than a set."""

    rows: np.ndarray

    @classmethod
    def of_column(cls, table: Table, at: int) -> "FilledRows":
        """Finds the rows whose cell in this column holds more than empty markup or a placeholder such as NULL."""
        found = [np.empty(0, np.int64)]
        for part in table.cut({"cell": at}, CHUNK_LINES).parts:
            rows = part.read(RowValidator())
            cells = rows["cell"].fill_null("")
            words = plain_text(cells).str.replace_all(_INVISIBLE, "")
            is_filled = ~words.is_in(["", "None", *NULLS]) | cells.str.contains(_MEDIA)
            found.append(rows["row"].filter(is_filled).to_numpy())
        return cls(np.concatenate(found))

    def __contains__(self, row: int) -> bool:
        at = self.rows.searchsorted(row)
        return bool(at < len(self.rows) and self.rows[at] == row)
