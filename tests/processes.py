"""Runs copydesk as users do: in processes of its own."""

import os
import signal
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from tests.support import ROOT, Outcome

BIN = Path(sys.executable).parent
COPYDESK = (sys.executable, "-m", "workflows")


def answers(url):
    with suppress(httpx.HTTPError):
        return httpx.get(url, trust_env=False).status_code < 500


def wait_until(condition, what, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return result


class Command:
    """A running command. Leaving its block ends whatever it started."""

    def __init__(self, folder, *arguments, program=COPYDESK, **variables):
        self._mark = uuid.uuid4().hex
        self._out, self._err = (folder / f"{self._mark}.{name}" for name in ("out", "err"))
        # Descendants inherit the mark, so they can be found even once they are orphans.
        environment = {**os.environ, "PYTHONPATH": str(ROOT), "SPT_NOENV": "1", "TEST_MARK": self._mark}
        with self._out.open("w") as out, self._err.open("w") as err:
            self.process = subprocess.Popen(
                [*program, *map(str, arguments)],
                cwd=folder,
                env=environment | {name: str(value) for name, value in variables.items()},
                stdout=out,
                stderr=err,
                start_new_session=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell ignores it
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        for process in self.family():
            with suppress(psutil.Error):
                process.kill()
        self.process.wait()

    def family(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("TEST_MARK") == self._mark:
                    found.append(process)
        return found

    def said(self, text):
        return text in self._err.read_text()

    def wait_for(self, text):
        wait_until(lambda: self.said(text) or self.process.poll() is not None, text)
        assert text in self._err.read_text()

    def press_ctrl_c(self):
        os.killpg(self.process.pid, signal.SIGINT)

    def outcome(self):
        return Outcome(self.process.wait(timeout=300), self._out.read_text(), self._err.read_text())
