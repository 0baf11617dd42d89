"""Both tutorials run in a shell as they are written, and print what they say. Only the port is changed."""

import re
from contextlib import ExitStack

import pytest

from tests import manual
from tests.processes import BIN, Command, wait_until
from tests.support import needs_model
from workflows.cluster.ports import free_port

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]


def matches(shown, printed):
    """Tells whether the output is as shown, where `...` stands for anything and white space does not count."""
    pieces = ("".join(piece.split()) for piece in shown.split("..."))
    return re.fullmatch(".*".join(map(re.escape, pieces)), "".join(printed.split()))


@pytest.mark.parametrize(
    "page",
    [
        pytest.param("tutorial-feed", marks=needs_model("sentence-transformers/all-MiniLM-L6-v2")),
        pytest.param("tutorial-shop", marks=needs_model("HuggingFaceTB/SmolLM3-3B")),
    ],
)
def test_a_tutorial_prints_what_it_shows(page, tmp_path, monkeypatch):
    monkeypatch.delenv("COPYDESK_HOME")
    monkeypatch.setenv("PATH", str(BIN), prepend=":")
    port, printed, compared = free_port(), "", 0
    with ExitStack() as running:
        for language, block in re.findall(r"```(sh|text)\n(.*?)```", manual.PAGES[page].read_text(), re.DOTALL):
            if language == "text":
                assert matches(block, printed), printed
                compared += 1
            elif block == "copydesk serve\n":
                server = running.enter_context(Command(tmp_path, "serve", "--port", port))
                wait_until(lambda it=server: it.said("Serving") or it.process.poll() is not None, "the server", 600)
                server.wait_for("Serving")
            else:
                script = block.replace("localhost:8000", f"localhost:{port}")
                with Command(tmp_path, script, program=("bash", "-ec"), no_proxy="localhost") as shell:
                    outcome = shell.outcome()
                assert outcome.code == 0, outcome.err
                printed = outcome.out
    assert compared >= 4
