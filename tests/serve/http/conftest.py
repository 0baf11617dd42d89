import socket
import threading
from contextlib import ExitStack, contextmanager

import pytest
import uvicorn

from serve.registry.versions import VersionList
from tests.serve.replicas import Replica
from tests.support import app_of, load, write
from workflows import environment


@pytest.fixture
def wary_describer(kobe_bundle, tmp_path, monkeypatch):
    """Returns a describer that counts "skin" as a material. All its texts about texture have that word."""
    monkeypatch.setenv("COPYDESK_WORD_LIST", str(write(tmp_path / "words.txt", "[materials]", "skin")))
    return load(kobe_bundle)


@pytest.fixture
def start_server(pretrained_bundle, describer):
    """Starts every route on a real socket, and gives its URL."""
    replica = Replica(pretrained_bundle)
    with ExitStack() as servers:

        def start(key=None, kobe=describer):
            versions = VersionList(environment.models(), ["test"])
            return servers.enter_context(
                in_a_thread(app_of(kobe=kobe, newsroom=replica.newsroom, key=key, versions=versions))
            )

        yield start
    replica.database.close()


@contextmanager
def in_a_thread(app):
    server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
