"""Deletes the old part of the log. Articles and descriptions are never deleted."""

import time

import sqlalchemy as sa

from serve.db.engine import BULK_WAIT_S, Database
from serve.db.experiments import ExperimentStore
from serve.db.tables import clicks, impressions
from serve.experiments.results import keep_results

_AT_ONCE = 2000
_PAUSE_S = 0.05  # SQLite has no queue of writers, so a running server needs a gap to write in.


def prune_log(database: Database, before: float, dry_run: bool) -> dict[str, int]:
    """Deletes and counts the impressions and clicks before a time, except a running experiment's."""
    for experiment in ExperimentStore(database).every():
        if not experiment.stopped:
            before = min(before, experiment.logged_from)
        elif experiment.logged_from < before and not dry_run:
            keep_results(experiment, database)
    remove = _count if dry_run else _delete
    return {"impressions": remove(database, impressions, before), "clicks": remove(database, clicks, before)}


def _count(database: Database, table: sa.Table, before: float) -> int:
    return database.count(table.c.time < before)


def _delete(database: Database, table: sa.Table, before: float) -> int:
    (key,) = table.primary_key
    deleted = 0
    while True:
        with database.transaction(BULK_WAIT_S) as connection:
            if not (old := connection.scalars(sa.select(key).where(table.c.time < before).limit(_AT_ONCE)).all()):
                return deleted
        with database.transaction(BULK_WAIT_S) as connection:
            deleted += connection.execute(table.delete().where(key.in_(old))).rowcount
        time.sleep(_PAUSE_S)
