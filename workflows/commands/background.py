"""Runs another copydesk command beside this one."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from workflows.errors import RunError
from workflows.terminal import note


@contextmanager
def in_background(*arguments: object, niceness: int = 0) -> Iterator[Callable[[], Any]]:
    """Starts a command with `--json`, and yields a function that waits for its result. The block's end stops it.

    Its notes are passed on only while it is waited for, so those of several commands do not mingle.
    """
    command = [sys.executable, "-P", "-m", "workflows", *map(str, arguments), "--json"]
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=variables, text=True) as process:
        os.setpriority(os.PRIO_PROCESS, process.pid, os.nice(0) + niceness)

        def result() -> Any:
            assert process.stdout and process.stderr
            for line in process.stderr:
                note(line.rstrip())
            if process.wait():
                raise RunError(f"`copydesk {arguments[0]}` failed, for the reason above.")
            return json.load(process.stdout)

        try:
            yield result
        finally:
            process.terminate()
