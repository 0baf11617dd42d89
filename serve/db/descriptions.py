"""Stores descriptions. A change names the version that it starts from, so nobody undoes another's work unseen."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import sqlalchemy as sa

from serve.db.engine import Database
from serve.db.pages import pages
from serve.db.tables import descriptions, items
from serve.review.schemas import State, StoredText

_AT_ONCE = 1000
_IS_LISTED = ~sa.exists().where(items.c.id == descriptions.c.item, items.c.retracted)


class DescriptionStore:
    def __init__(self, database: Database) -> None:
        self.database = database

    def find(self, number: int) -> StoredText | None:
        return next(iter(self._execute(descriptions.select().where(descriptions.c.number == number))), None)

    def of_items(self, ids: Collection[str]) -> list[StoredText]:
        return self._execute(descriptions.select().where(descriptions.c.item.in_(ids)))

    def approved_of(self, ids: Collection[str]) -> list[StoredText]:
        return self._execute(descriptions.select().where(descriptions.c.item.in_(ids)).filter_by(state="approved"))

    def audiences_of(self, ids: Collection[str]) -> Sequence[sa.Row]:
        """Returns each `item` with each `audience` that it suits."""
        query = sa.select(*descriptions.c["item", "audience"]).where(descriptions.c.item.in_(ids), descriptions.c.suits)
        with self.database.transaction() as connection:
            return connection.execute(query).all()

    def page(self, state: State, after: int, count: int) -> list[StoredText]:
        """Lists the texts in a state from a number on, except those of retracted items."""
        query = descriptions.select().filter_by(state=state).where(descriptions.c.number > after, _IS_LISTED)
        return self._execute(query.order_by(descriptions.c.number).limit(count))

    def totals(self) -> dict[State, int]:
        query = sa.select(descriptions.c.state, sa.func.count()).where(_IS_LISTED).group_by(descriptions.c.state)
        with self.database.transaction() as connection:
            found = dict(connection.execute(query).all())
        return {"pending": 0, "approved": 0, "rejected": 0, **found}

    def all_approved(self) -> Iterator[StoredText]:
        for page in pages(self.database, descriptions.select().filter_by(state="approved"), _AT_ONCE):
            yield from (StoredText(**row._mapping) for row in page)

    def save(self, text: StoredText) -> StoredText | None:
        """Stores a new text, or a changed one. Returns None if another has been stored since it was read."""
        row = text.model_dump(exclude={"number"}) | {"version": text.version + 1}
        if text.number:
            statement = descriptions.update().filter_by(number=text.number, version=text.version).values(row)
        else:
            statement = self.database.insert(descriptions).values(row).on_conflict_do_nothing()
        return next(iter(self._execute(statement.returning(descriptions))), None)

    def annotate(self, column: str, values: Mapping[int, object]) -> None:
        """Sets `suits` or `counts` by the texts' numbers. No editor decides on them, so the version stays."""
        update = descriptions.update().where(descriptions.c.number == sa.bindparam("which"))
        rows = [{"which": number, column: value} for number, value in sorted(values.items())]
        for start in range(0, len(rows), _AT_ONCE):
            with self.database.transaction() as connection:
                connection.execute(update, rows[start : start + _AT_ONCE])

    def _execute(self, statement: sa.Executable) -> list[StoredText]:
        with self.database.transaction() as connection:
            return [StoredText(**row._mapping) for row in connection.execute(statement)]
