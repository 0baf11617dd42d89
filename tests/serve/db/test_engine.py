import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from serve.db.engine import VERSION_TABLE, Database, database_url
from serve.db.tables import metadata
from serve.errors import DatabaseError, DatabaseUrlError
from serve.schemas import RecommendRequest
from tests.processes import Command, wait_until
from tests.support import SPACE, problem

_CLICK_AND_WAIT = """
import sys, threading
from serve.db.engine import Database, database_url
from serve.db.events import EventStore
from serve.db.records import ClickEvent
from workflows import environment
EventStore(Database.open(database_url(environment.home()))).add_clicks([ClickEvent("ann", "N1", 0.0)])
print("acknowledged", file=sys.stderr, flush=True)
threading.Event().wait()
"""


def test_the_migrations_make_the_tables_once_however_many_start_at_once(either_database, home):
    with ThreadPoolExecutor(4) as pool:
        databases = list(pool.map(Database.open, [database_url(home)] * 4))
    with databases[0].transaction() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, metadata) == []
        assert connection.exec_driver_sql("SELECT * FROM newsroom_revision").all() == [(0,)]
    for database in databases:
        database.close()


def test_a_database_from_a_later_release_is_refused(either_database, home):
    with closing(Database.open(database_url(home))) as database, database.transaction() as connection:
        connection.exec_driver_sql(f"UPDATE {VERSION_TABLE} SET version_num = '99'")
    with pytest.raises(DatabaseUrlError, match="Upgrade copydesk"):
        Database.open(database_url(home))


def test_an_acknowledged_write_survives_a_killed_process(either_database, start, tmp_path):
    with Command(tmp_path, program=[sys.executable, "-c", _CLICK_AND_WAIT]) as writer:
        writer.wait_for("acknowledged")
    assert start().get("/v1/users/ann").json()["history"] == ["N1"]


def test_a_crash_of_postgresql_loses_nothing_and_spares_what_needs_no_database(postgres, monkeypatch, start):
    monkeypatch.setenv("COPYDESK_DATABASE_URL", postgres.new_database().replace("test@", "test:secret@"))
    replica = start()
    replica.click("ann", SPACE[0])
    postgres.crash()
    try:
        refused, answered = replica.newsroom.predictor.answer(
            [RecommendRequest(user="ann"), RecommendRequest(history=SPACE[:1])]
        )
        assert (type(refused), len(answered.items), answered.impression_id) == (DatabaseError, 10, None)
        status, detail = problem(replica.put("/v1/items/a", json={"title": "a"}))
        assert (status, "secret" in detail) == (503, False)
        replica.newsroom.refresh()
        assert "COPYDESK_DATABASE_URL" in replica.newsroom.problem
    finally:
        postgres.start()
    wait_until(lambda: replica.newsroom.refresh() or not replica.newsroom.problem, "the problem to pass", 10)
    assert replica.recommend(user="ann")["fallback"] is None


@pytest.mark.parametrize(
    ("url", "code", "said"),
    [
        ("newsroom", 2, "is not a URL"),
        ("mysql://me:secret@host/db", 2, "Give sqlite:///PATH or postgresql://"),
        ("sqlite://", 2, "Give sqlite:///PATH"),
        ("sqlite:///{text}", 1, "file is not a database"),
    ],
)
def test_a_bad_database_is_one_message(cli, monkeypatch, nrms_bundle, made_up, tmp_path, url, code, said):
    (text := tmp_path / "notes.txt").write_text("Not a database. " * 100)
    monkeypatch.setenv("COPYDESK_DATABASE_URL", url.format(text=text))
    outcome = cli("serve", "--nrms", nrms_bundle)
    assert (outcome.code, said in outcome.err, "secret" in outcome.err) == (code, True, False)
