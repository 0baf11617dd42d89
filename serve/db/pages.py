"""Reads a long query without holding one transaction open."""

from collections.abc import Iterator, Sequence

import sqlalchemy as sa

from serve.db.engine import BULK_WAIT_S, Database


def pages(database: Database, query: sa.Select, at_once: int, keys: int = 1) -> Iterator[Sequence[sa.Row]]:
    """Yields a query's rows in pages, in the order of its first `keys` columns. Each page is a short transaction."""
    order = list(query.selected_columns)[:keys]
    rest = query = query.order_by(*order).limit(at_once)
    while True:
        with database.transaction(BULK_WAIT_S) as connection:
            if not (page := connection.execute(rest).all()):
                return
        rest = query.where(sa.tuple_(*order) > tuple(page[-1][:keys]))
        yield page
