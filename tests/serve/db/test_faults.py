"""A database that is locked, frozen or full. Each answer here comes while the fault still holds."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import pytest
import sqlalchemy as sa

from serve.db import engine, lookups, tables, watchdog
from serve.db.engine import Database, database_url
from serve.errors import DatabaseError
from tests.processes import wait_until
from tests.support import SPACE, problem
from workflows import environment


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(watchdog, "STALLED_AFTER_S", 0.3)
    monkeypatch.setattr(watchdog, "_FAILURE_SHOWN_S", 1)
    monkeypatch.setattr(lookups, "_WAIT_S", 0.3)


@contextmanager
def other_connection():
    with (
        closing(Database(database_url(environment.home()))) as other,
        other.transaction(engine.BULK_WAIT_S) as connection,
    ):
        yield connection


@contextmanager
def locked(replica, _):
    with other_connection() as connection:
        everything = f"LOCK TABLE {', '.join(tables.metadata.tables)}"
        connection.exec_driver_sql("BEGIN EXCLUSIVE" if replica.database.file else everything)
        yield


@contextmanager
def frozen(_, request):
    with request.getfixturevalue("postgres").frozen():
        yield


@contextmanager
def full(replica, _):
    """Makes each new impression fail as on a full disk, while reads go on working."""
    if replica.database.file:
        body = "BEGIN INSERT INTO missing VALUES (1); END"
        undo = "DROP TRIGGER no_room"
    else:
        body, undo = "EXECUTE FUNCTION no_room()", "DROP FUNCTION no_room CASCADE"
    with other_connection() as connection:
        if not replica.database.file:
            raising = "'BEGIN RAISE disk_full; END' LANGUAGE plpgsql"
            connection.exec_driver_sql(f"CREATE FUNCTION no_room() RETURNS trigger AS {raising}")
        connection.exec_driver_sql(f"CREATE TRIGGER no_room BEFORE INSERT ON newsroom_impressions {body}")
    yield
    with other_connection() as connection:
        connection.exec_driver_sql(undo)


def try_to_log(replica):
    with suppress(DatabaseError):
        replica.newsroom.log.write()


@pytest.mark.parametrize(
    ("either_database", "fault"),
    [("SQLite", locked), ("SQLite", full), ("PostgreSQL", locked), ("PostgreSQL", frozen), ("PostgreSQL", full)],
    indirect=["either_database"],
)
def test_a_history_is_answered_the_fault_is_shown_and_no_given_id_is_lost(either_database, fault, start, request):
    replica = start()
    replica.logs_at_once = False
    with ThreadPoolExecutor() as pool, fault(replica, request):
        first = replica.recommend(history=SPACE[:1])
        pool.submit(try_to_log, replica)
        assert "COPYDESK_DATABASE_URL" in wait_until(lambda: replica.newsroom.problem, "the problem", 10)
        second = replica.recommend(user="ann", history=SPACE[:1])
        assert (len(second["items"]), second["impression_id"]) == (10, None)
        assert problem(replica.post("/v1/recommend", json={"after": first["impression_id"]}))[0] == 503

    wait_until(lambda: try_to_log(replica) or not replica.newsroom.problem, "recovery", 10)
    with replica.database.transaction() as connection:
        assert connection.scalars(sa.select(tables.impressions.c.id)).all() == [first["impression_id"]]
    assert replica.get("/v1/models").json()["models"][0]["unlogged"] == 1


def test_a_wait_for_a_frozen_server_ends(postgres):
    url = sa.make_url(postgres.new_database()).set(drivername="postgresql+psycopg")
    with (
        closing(Database.open(url)) as database,
        postgres.frozen(),
        pytest.raises(DatabaseError, match="did not answer"),
        database.transaction(0.2) as connection,
    ):
        connection.exec_driver_sql("SELECT 1")


def test_showings_that_could_not_be_stored_are_stored_later(start, clock):
    replica = start()
    replica.recommend(candidates=SPACE[:2])
    with other_connection() as connection:
        connection.exec_driver_sql("ALTER TABLE newsroom_showings RENAME TO away")
    with pytest.raises(DatabaseError):
        replica.newsroom.log.count_showings()
    with other_connection() as connection:
        connection.exec_driver_sql("ALTER TABLE away RENAME TO newsroom_showings")
    for _ in range(2):
        replica.newsroom.log.count_showings()
    assert {(row.item, row.shown) for row in replica.newsroom.events.showings_from(0)} == {
        (each, 1) for each in SPACE[:2]
    }
