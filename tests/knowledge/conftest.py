import uuid

import pytest

from knowledge.address import Address
from knowledge.connection import Connection, RetryPolicy
from knowledge.embedded import EmbeddedStore
from knowledge.publish import publish
from tests.knowledge.stand_in import stand_in


@pytest.fixture
def embed(tmp_path):
    return lambda entries, aliases=(): EmbeddedStore.build(tmp_path / uuid.uuid4().hex, entries, aliases)


@pytest.fixture
def connect():
    return lambda url: Connection(Address.parse(url), RetryPolicy(tries=3, first_wait_s=0.001))


@pytest.fixture
def elasticsearch():
    with stand_in() as server:
        yield server


@pytest.fixture(params=["real server", "stand-in"])
def connection(request, connect):
    real = request.param == "real server"
    return connect(request.getfixturevalue("search_url") if real else request.getfixturevalue("elasticsearch").url)


@pytest.fixture(params=["embedded", "real server", "stand-in"])
def build(request, embed, connect):
    """Makes a store of each kind from entries and aliases."""
    if request.param == "embedded":
        return embed
    real = request.param == "real server"
    url = request.getfixturevalue("search_url") if real else request.getfixturevalue("elasticsearch").url
    return lambda *contents: publish(embed(*contents), connect(url))
