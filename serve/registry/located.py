"""Remembers where registered models were found, for as long as MLflow's SQLite file stays as it is.

Importing MLflow takes longer than loading a model and answering with it.
"""

import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from modeling.bundle import Kind
from modeling.manifest import read_json, write_json

_FILE = "located.json"
# A file system cannot tell apart two changes that are closer than this. Some count in whole seconds, or even in twos.
_RESOLUTION_S, _COARSE_RESOLUTION_S = 0.05, 2


class Located(NamedTuple):
    folder: str
    name: str
    version: int
    kind: Kind


class LocatedModels:
    """What is remembered for the database as it stands now. Make it before asking MLflow, and do not keep it."""

    def __init__(self, home: Path, database: Path | None) -> None:
        self._file = home / _FILE
        self._stamp = _stamp(database) if database else None
        self._models: dict[str, Located] = {}
        with suppress(OSError, ValueError, KeyError, TypeError):
            if self._stamp and (stored := read_json(self._file))["stamp"] == self._stamp:
                self._models = {model: Located(*fields) for model, fields in stored["models"].items()}

    def get(self, model: str) -> Located | None:
        found = self._models.get(model)
        return found if found and Path(found.folder).is_dir() else None

    def remember(self, model: str, found: Located) -> None:
        if not self._stamp:
            return
        self._models |= {model: found, f"{found.name}/{found.version}": found}
        with suppress(OSError), tempfile.TemporaryDirectory(dir=self._file.parent) as scratch:
            write_json(Path(scratch) / _FILE, {"stamp": self._stamp, "models": self._models})
            (Path(scratch) / _FILE).replace(self._file)


def _stamp(database: Path) -> str | None:
    """Describes the state of a database's files, or returns None if they have only just changed.

    They are not opened, since closing a file drops the locks that SQLite holds on it in this process.
    """
    states = []
    for path in (database, Path(f"{database}-wal")):
        with suppress(OSError):
            states.append(path.stat())
    if not states or not all(map(_has_settled, states)):
        return None
    return repr([str(database), *((each.st_ino, each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in states)])


def _has_settled(state: os.stat_result) -> bool:
    return time.time() - state.st_mtime >= (_COARSE_RESOLUTION_S if state.st_mtime.is_integer() else _RESOLUTION_S)
