"""Stores what readers were shown and what they clicked."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import chain

import numpy as np
import sqlalchemy as sa

from modeling.nrms.activity import ATTENTION, CLICKS, COUNTS, JUDGED, PERIOD_S, SHOWN, Activity, period_of
from modeling.nrms.catalogue import Article
from modeling.nrms.feed.features import PASSES_KEPT, PASSES_KEPT_S
from modeling.nrms.signals import PERIODS_NEEDED
from serve.db.engine import Database
from serve.db.records import ClickEvent, Impression
from serve.db.tables import clicks, impressions, logged_articles, showings

MAX_HISTORY = 500

_ARTICLES_REMEMBERED = 10**6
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
        self._logged_articles: set[str] = set()
        self._uncounted: list[Impression] = []
        self._counting = threading.Lock()

    def add_clicks(self, events: Sequence[ClickEvent]) -> int:
        """Records clicks, and returns how many were new. A reader's click that comes again, with its time, is not."""
        rows = [{**each._asdict(), "period": int(each.time // PERIOD_S)} for each in events]
        insert = self.database.insert(clicks).on_conflict_do_nothing().returning(clicks.c.number)
        with self.database.transaction() as connection:
            return len(connection.execute(insert, rows).all())

    def shown_in(self, ids: Collection[str]) -> dict[str, list[str]]:
        """Returns what each of these impressions showed, if it is in the log."""
        query = sa.select(*impressions.c["id", "shown"]).where(impressions.c.id.in_(ids))
        with self.database.transaction() as connection:
            return {row.id: row.shown for row in connection.execute(query)}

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

    def erase(self, reader: str) -> tuple[int, int]:
        """Deletes a reader's clicks and impressions, and returns how many of each there were.

        An impression without a user is deleted too if this reader clicked in it.
        """
        clicked_in = sa.select(clicks.c.impression).where(clicks.c.reader == reader)
        theirs = (impressions.c.reader == reader, impressions.c.reader.is_(None) & impressions.c.id.in_(clicked_in))
        with self.database.transaction() as connection:
            shown = sum(connection.execute(impressions.delete().where(each)).rowcount for each in theirs)
            clicked = connection.execute(clicks.delete().where(clicks.c.reader == reader)).rowcount
        self.database.scrub()
        return clicked, shown

    def record(
        self, served: Sequence[Impression], find: Callable[[str], Article | None], one_offs: Mapping[str, Article]
    ) -> None:
        """Stores impressions, with the articles that they name. `find` looks in the catalogue, which lacks one-offs."""
        unlogged = {name for each in served for name in (*each.history, *each.shown)} - self._logged_articles
        articles = [article for name in sorted(unlogged) if (article := one_offs.get(name) or find(name))]
        with self.database.transaction() as connection:
            connection.execute(impressions.insert(), [each._asdict() for each in served])
            if articles:
                insert = self.database.insert(logged_articles).on_conflict_do_nothing()
                connection.execute(insert, [{**each._asdict(), "one_off": each.id in one_offs} for each in articles])

        if len(self._logged_articles) > _ARTICLES_REMEMBERED:
            self._logged_articles = set()
        self._logged_articles.update(article.id for article in articles)
        with self._counting:
            self._uncounted += [each for each in served if each.kind != "similar"]

    def count_showings(self) -> None:
        """Adds the impressions recorded since the last call to the stored counts of showings.

        Doing so for each answer would cost more than the answer.
        """
        with self._counting:
            served, self._uncounted = self._uncounted, []

        counts: dict[tuple[int, str], list[float]] = defaultdict(lambda: [0, 0, 0])
        for each in served:
            period = int(period_of(each.time))
            for item in each.shown:
                count = counts[period, item]
                count[0] += 1
                count[1] += 1 / len(each.shown)
                count[2] += each.kind == "candidates"
        if not counts:
            return

        # Every replica writes the rows in the same order, or two could deadlock.
        rows = [
            {"period": period, "item": item, "shown": shown, "attention": attention, "listed": listed}
            for (period, item), (shown, attention, listed) in sorted(counts.items())
        ]
        insert = self.database.insert(showings)
        sums = {name: showings.c[name] + insert.excluded[name] for name in ("shown", "attention", "listed")}
        with self.database.transaction() as connection:
            connection.execute(insert.on_conflict_do_update(index_elements=["period", "item"], set_=sums), rows)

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
        with self.database.transaction() as connection:
            found = connection.execute(query).all()
        if not found:
            return Activity.none()

        ids, periods, *columns = zip(*found, strict=True)
        counts = np.zeros((len(ids), len(COUNTS)))
        counts[:, kinds] = np.array(columns, float).T
        return Activity.of(to_rows(ids), np.array(periods, np.int64), counts)
