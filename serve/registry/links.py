"""Stores a file once where several folders have it."""

import filecmp
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path


def link_identical(folder: Path, others: Sequence[Path]) -> None:
    """Turns each file of a folder into a hard link to the same file in another. None of them may ever be edited."""
    for file in [path for path in folder.rglob("*") if path.is_file()]:
        for twin in (other / file.relative_to(folder) for other in others):
            with suppress(OSError):  # The twin may be missing, or the file system may have no links.
                if not twin.samefile(file) and filecmp.cmp(twin, file, shallow=False):
                    os.link(twin, draft := file.with_name(f".{file.name}.link"))
                    draft.replace(file)
                    break
