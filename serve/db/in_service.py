"""Records which registered versions the servers need, so that pruning spares them."""

import time
from collections.abc import Collection

import sqlalchemy as sa

from serve.db.engine import Database
from serve.db.tables import in_service

_REMEMBERED_S = 7 * 86_400  # A server that is down for a few days still finds its version.


def report_in_service(database: Database, models: Collection[str]) -> None:
    insert = database.insert(in_service)
    renew = insert.on_conflict_do_update(index_elements=["model"], set_={"time": insert.excluded.time})
    with database.transaction() as connection:
        connection.execute(renew, [{"model": model, "time": time.time()} for model in sorted(models)])


def lately_in_service(database: Database) -> set[str]:
    with database.transaction() as connection:
        return set(
            connection.scalars(sa.select(in_service.c.model).where(in_service.c.time > time.time() - _REMEMBERED_S))
        )
