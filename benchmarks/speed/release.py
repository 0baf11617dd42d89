"""Compares whole commands with those of an earlier release, which runs on the same libraries."""

import compileall
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from benchmarks.speed.sides import Side, compare, take_turns

RELEASE = "df88ee1"

_ROOT = Path(__file__).parents[2]


class Releases:
    """Today's code and the release's, each with a COPYDESK_HOME of its own."""

    def __init__(self, scratch: Path, rounds: int) -> None:
        self._scratch = scratch
        self._rounds = rounds

    @cached_property
    def _code(self) -> dict[str, Path]:
        folder = self._scratch / RELEASE
        folder.mkdir()
        archive = subprocess.run(["git", "-C", _ROOT, "archive", RELEASE], capture_output=True, check=True).stdout
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        compileall.compile_dir(folder, quiet=2)
        return {"copydesk": _ROOT, RELEASE: folder}

    def home(self, name: str = "copydesk") -> Path:
        return self._scratch / f"home-{name}"

    def sides(self, *arguments: object, module: str = "workflows", afresh: bool = False) -> list[Side]:
        """Returns both sides of a command. With `afresh`, each run starts from an empty home."""
        return [
            Side(
                name,
                [
                    "env",
                    f"--chdir={code}",  # Ray's workers import from the working folder.
                    f"COPYDESK_HOME={self.home(name)}",
                    f"PYTHONPATH={code}",
                    sys.executable,
                    "-m",
                    module,
                    *arguments,
                ],
                emptied=self.home(name) if afresh else None,
            )
            for name, code in self._code.items()
        ]

    def compare(
        self, work: str, *arguments: object, module: str = "workflows", afresh: bool = False, today: Sequence[str] = ()
    ) -> None:
        """Prints a command's row. The arguments in `today` are not given to the release."""
        ours, release = self.sides(*arguments, module=module, afresh=afresh)
        compare(work, "s", *take_turns(self._rounds, replace(ours, command=[*ours.command, *today]), release))
