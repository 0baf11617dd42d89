"""Keeps the service's log lines whole on their way through Ray.

Ray reads a replica's log file while it is being written, and passes on half a line as if it were a whole one.
"""

import json
import sys
import threading
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from typing import Any, TextIO, cast

_OPENING = '{"time": '
_NOISE = "Set ray log level from environment variable"  # Each of Ray's processes says this as it starts.
_MOST_PIECES = 100  # A replica that is killed may never finish its line.


class WholeLines:
    """A text stream that passes on only whole lines, and joins a JSON line that comes in two pieces."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._unfinished: dict[int, str] = defaultdict(str)  # Each thread has its own.
        self._pieces: deque[str] = deque(maxlen=_MOST_PIECES)
        self._lock = threading.RLock()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        thread = threading.get_ident()
        with self._lock:
            *lines, self._unfinished[thread] = (self._unfinished[thread] + text).split("\n")
            self._stream.write("".join(f"{line}\n" for line in map(self._whole, lines) if line and _NOISE not in line))
        return len(text)

    def _whole(self, line: str) -> str:
        """Returns the line that this text completes, or nothing if it only begins one."""
        if line and _OPENING.startswith(line[: len(_OPENING)]) and not _is_json(line):
            self._pieces.append(line)
            return ""
        for piece in self._pieces:
            if _is_json(piece + line):
                self._pieces.remove(piece)
                return piece + line
        return line


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


@contextmanager
def whole_log_lines() -> Iterator[None]:
    with redirect_stderr(cast(TextIO, WholeLines(sys.stderr))):
        yield
