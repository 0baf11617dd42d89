import pytest

from tests.serve.replicas import Clock, Replica


@pytest.fixture(params=["SQLite", "PostgreSQL"])
def either_database(request, monkeypatch):
    if request.param == "PostgreSQL":
        monkeypatch.setenv("COPYDESK_DATABASE_URL", request.getfixturevalue("postgres").new_database())


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def start(pretrained_bundle, clock):
    """Starts a replica on this test's database."""
    started = []

    def replica(bundle=pretrained_bundle):
        started.append(Replica(bundle, clock))
        return started[-1]

    yield replica
    for each in started:
        each.database.close()
