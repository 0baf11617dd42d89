"""Stores what readers were shown and what they clicked."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import sqlalchemy as sa

from modeling.nrms.activity import ATTENTION, CLICKS, COUNTS, JUDGED, SHOWN, Activity, period_of
from modeling.nrms.catalogue import Article
from modeling.nrms.signals import PERIODS_NEEDED
from serve.db.engine import Database
from serve.db.records import Impression
from serve.db.tables import clicks, impressions, logged_articles, showings

MAX_HISTORY = 500

_ARTICLES_REMEMBERED = 10**6
_NEWEST_CLICKS = (
    sa.select(clicks.c.item)
    .where(clicks.c.reader == sa.bindparam("reader"))
    .order_by(clicks.c.time.desc(), clicks.c.number.desc())
    .limit(MAX_HISTORY)
)

ToRows = Callable[[Iterable[str]], np.ndarray]


class EventStore:
    """The clicks and impressions in the database, and the counts of activity that come from them."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._logged_articles: set[str] = set()
        self._uncounted: list[Impression] = []
        self._counting = threading.Lock()

    def click(self, reader: str, item: str, impression: str | None, time: float) -> None:
        """Records a click. Sending the same click again, with its time, changes nothing."""
        row = {"reader": reader, "item": item, "impression": impression, "time": time, "period": int(period_of(time))}
        with self._database.transaction() as connection:
            connection.execute(self._database.insert(clicks).on_conflict_do_nothing(), row)

    def histories(self, readers: Iterable[str]) -> dict[str, list[str]]:
        """Returns each reader's latest clicks, oldest first. An article that was read twice has its later place."""
        with self._database.transaction() as connection:
            found = {each: connection.scalars(_NEWEST_CLICKS, {"reader": each}).all() for each in readers}
        return {reader: list(dict.fromkeys(newest))[::-1] for reader, newest in found.items()}

    def erase(self, reader: str) -> tuple[int, int]:
        """Deletes a reader's clicks and impressions, and returns how many of each there were.

        An impression without a user is deleted too if this reader clicked in it.
        """
        clicked_in = sa.select(clicks.c.impression).where(clicks.c.reader == reader)
        theirs = (impressions.c.reader == reader, impressions.c.reader.is_(None) & impressions.c.id.in_(clicked_in))
        with self._database.transaction() as connection:
            shown = sum(connection.execute(impressions.delete().where(each)).rowcount for each in theirs)
            clicked = connection.execute(clicks.delete().where(clicks.c.reader == reader)).rowcount
        self._database.scrub()
        return clicked, shown

    def record(self, served: Sequence[Impression], find: Callable[[str], Article | None]) -> None:
        """Stores impressions, with the articles that they name. `find` looks up an article by its id."""
        unlogged = {name for each in served for name in (*each.history, *each.shown)} - self._logged_articles
        articles = [article for name in sorted(unlogged) if (article := find(name))]
        with self._database.transaction() as connection:
            connection.execute(impressions.insert(), [each._asdict() for each in served])
            if articles:
                insert = self._database.insert(logged_articles).on_conflict_do_nothing()
                connection.execute(insert, [article._asdict() for article in articles])

        if len(self._logged_articles) > _ARTICLES_REMEMBERED:
            self._logged_articles = set()
        self._logged_articles.update(article.id for article in articles)
        with self._counting:
            self._uncounted += served

    def count_showings(self) -> None:
        """Adds the impressions recorded since the last call to the stored counts of showings.

        Doing so for each answer would cost more than the answer.
        """
        with self._counting:
            served, self._uncounted = self._uncounted, []

        counts: dict[tuple[int, str], list[float]] = defaultdict(lambda: [0, 0])
        for each in served:
            period = int(period_of(each.time))
            for item in each.shown:
                count = counts[period, item]
                count[0] += 1
                count[1] += 1 / len(each.shown)
        if not counts:
            return

        # Every replica writes the rows in the same order, or two could deadlock.
        rows = [
            {"period": period, "item": item, "shown": shown, "attention": attention}
            for (period, item), (shown, attention) in sorted(counts.items())
        ]
        insert = self._database.insert(showings)
        sums = {name: showings.c[name] + insert.excluded[name] for name in ("shown", "attention")}
        with self._database.transaction() as connection:
            connection.execute(insert.on_conflict_do_update(index_elements=["period", "item"], set_=sums), rows)

    def last_click(self) -> int:
        """Returns the number of the newest click, or 0 if there is none."""
        with self._database.transaction() as connection:
            return connection.scalar(sa.select(sa.func.max(clicks.c.number))) or 0

    def activity(self, to_rows: ToRows, period: int, last_click: int) -> Activity:
        """Returns the counts that the signals need in this period, with the clicks up to number `last_click`.

        Showings that are too old to be needed are deleted.
        """
        oldest = period - PERIODS_NEEDED
        with self._database.transaction() as connection:
            connection.execute(showings.delete().where(showings.c.period < oldest - 1))

        shown = sa.select(*showings.c["item", "period", "shown", "attention"], showings.c.attention.label("judged"))
        clicked = self._clicked(to_rows, (clicks.c.period >= oldest) & (clicks.c.number <= last_click))
        return clicked.plus(self._counted(shown.where(showings.c.period >= oldest), to_rows, SHOWN, ATTENTION, JUDGED))

    def clicks_after(self, to_rows: ToRows, click: int) -> Activity:
        """Returns the counts of the clicks whose numbers are above `click`."""
        return self._clicked(to_rows, clicks.c.number > click)

    def _clicked(self, to_rows: ToRows, wanted: sa.ColumnElement[bool]) -> Activity:
        keys = clicks.c["item", "period"]
        query = sa.select(*keys, sa.func.count(clicks.c.reader.distinct())).where(wanted).group_by(*keys)
        return self._counted(query, to_rows, CLICKS)

    def _counted(self, query: sa.Select, to_rows: ToRows, *kinds: int) -> Activity:
        """Runs a query whose rows hold an item, a period and a count of each kind, and returns them as activity."""
        with self._database.transaction() as connection:
            found = connection.execute(query).all()
        if not found:
            return Activity.none()

        ids, periods, *columns = zip(*found, strict=True)
        counts = np.zeros((len(ids), len(COUNTS)))
        counts[:, kinds] = np.array(columns, float).T
        return Activity.of(to_rows(ids), np.array(periods, np.int64), counts)
