"""Stores readers' clicks, and reads back what they were shown and clicked."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import chain

import numpy as np
import sqlalchemy as sa

from modeling.nrms.activity import ATTENTION, CLICKS, COUNTS, JUDGED, PERIOD_S, SHOWN, Activity
from modeling.nrms.feed.features import PASSES_KEPT, PASSES_KEPT_S
from modeling.nrms.signals import PERIODS_NEEDED
from serve.db.engine import BULK_WAIT_S, Database
from serve.db.records import ClickEvent
from serve.db.tables import clicks, impressions, showings

MAX_HISTORY = 500

_NEWEST_CLICKS = (
    sa.select(clicks.c.item)
    .where(clicks.c.reader == sa.bindparam("reader"))
    .order_by(clicks.c.time.desc(), clicks.c.number.desc())
    .limit(MAX_HISTORY)
)
_LATELY_SHOWN = (
    sa.select(impressions.c.shown)
    .where(impressions.c.reader == sa.bindparam("reader"), impressions.c.time >= sa.bindparam("since"))
    .order_by(impressions.c.time.desc())
    .limit(PASSES_KEPT)
)

ToRows = Callable[[Iterable[str]], np.ndarray]


class EventStore:
    """The clicks and impressions in the database, and the counts of activity that come from them."""

    def __init__(self, database: Database) -> None:
        self.database = database

    def add_clicks(self, events: Sequence[ClickEvent]) -> int:
        """Records clicks, and returns how many were new. A reader's click that comes again, with its time, is not."""
        rows = [{**each._asdict(), "period": int(each.time // PERIOD_S)} for each in events]
        insert = self.database.insert(clicks).on_conflict_do_nothing().returning(clicks.c.number)
        with self.database.transaction() as connection:
            return len(connection.execute(insert, rows).all())

    def shown_in(self, ids: Collection[str]) -> dict[str, sa.Row]:
        """Returns the `shown`, `experiment` and `arm` of each of these impressions that is in the log."""
        query = sa.select(*impressions.c["id", "shown", "experiment", "arm"]).where(impressions.c.id.in_(ids))
        with self.database.transaction() as connection:
            return {row.id: row for row in connection.execute(query)}

    def pages_up_to(self, impression: str) -> list[str] | None:
        """Lists what a page showed, with all the pages before it. Returns None if it is not in the log."""
        last = sa.select(*impressions.c["after", "shown"]).where(impressions.c.id == impression).cte(recursive=True)
        pages = last.union_all(sa.select(*impressions.c["after", "shown"]).where(impressions.c.id == last.c.after))
        with self.database.transaction() as connection:
            found = connection.scalars(sa.select(pages.c.shown)).all()
        return [item for page in found for item in page] if found else None

    def passed_over(self, readers: Iterable[str], now: float) -> dict[str, Counter[str]]:
        """Counts how often each reader was lately shown each article."""
        with self.database.transaction() as connection:
            return {
                reader: Counter(
                    chain(*connection.scalars(_LATELY_SHOWN, {"reader": reader, "since": now - PASSES_KEPT_S}))
                )
                for reader in readers
            }

    def histories(self, readers: Iterable[str]) -> dict[str, list[str]]:
        """Returns each reader's latest clicks, oldest first. An article that was read twice has its later place."""
        with self.database.transaction() as connection:
            found = {each: connection.scalars(_NEWEST_CLICKS, {"reader": each}).all() for each in readers}
        return {reader: list(dict.fromkeys(newest))[::-1] for reader, newest in found.items()}

    def showings_from(self, period: int) -> Sequence[sa.Row]:
        """Returns the `period`, `item`, `shown` and `listed` of each stored count from this period on."""
        query = sa.select(*showings.c["period", "item", "shown", "listed"]).where(showings.c.period >= period)
        with self.database.transaction() as connection:
            return connection.execute(query).all()

    def last_click(self) -> int:
        """Returns the number of the newest click, or 0 if there is none."""
        with self.database.transaction() as connection:
            return connection.scalar(sa.select(sa.func.max(clicks.c.number))) or 0

    def activity(self, to_rows: ToRows, period: int, last_click: int) -> Activity:
        """Returns the counts that the signals need in this period, with the clicks up to number `last_click`.

        Showings that are too old to be needed are deleted.
        """
        oldest = period - PERIODS_NEEDED
        with self.database.transaction() as connection:
            connection.execute(showings.delete().where(showings.c.period < oldest - 1))

        shown = sa.select(*showings.c["item", "period", "shown", "attention"], showings.c.attention.label("judged"))
        clicked = self._clicked(to_rows, (clicks.c.period >= oldest) & (clicks.c.number <= last_click))
        return clicked.plus(self._counted(shown.where(showings.c.period >= oldest), to_rows, SHOWN, ATTENTION, JUDGED))

    def clicks_after(self, to_rows: ToRows, click: int) -> Activity:
        """Returns the counts of the clicks whose numbers are above `click`."""
        return self._clicked(to_rows, clicks.c.number > click)

    def _clicked(self, to_rows: ToRows, wanted: sa.ColumnElement[bool]) -> Activity:
        keys = clicks.c["item", "period"]
        reader = sa.func.coalesce(*clicks.c["reader", "impression"], sa.cast(clicks.c.number, sa.Text))
        query = (
            sa.select(*keys, sa.func.count(reader.distinct())).where(wanted, clicks.c.type != "history").group_by(*keys)
        )
        return self._counted(query, to_rows, CLICKS)

    def _counted(self, query: sa.Select, to_rows: ToRows, *kinds: int) -> Activity:
        """Runs a query whose rows hold an item, a period and a count of each kind, and returns them as activity."""
        with self.database.transaction(BULK_WAIT_S) as connection:
            found = connection.execute(query).all()
        if not found:
            return Activity.none()

        ids, periods, *columns = zip(*found, strict=True)
        counts = np.zeros((len(ids), len(COUNTS)))
        counts[:, kinds] = np.array(columns, float).T
        return Activity.of(to_rows(ids), np.array(periods, np.int64), counts)
