"""Counts from the log how often each approved text was shown and clicked."""

import time
from collections import defaultdict

from serve.db.attribution import with_clicks
from serve.db.descriptions import DescriptionStore
from serve.db.tables import clicks, impressions

_DAYS = 28
_AT_ONCE = 10_000


def recount(store: DescriptionStore) -> None:
    """Stores each text's counts of the last four weeks, or since it was edited, by the readers' audience."""
    stored = {text.number: (text.written, text.counts) for text in store.all_approved()}
    counts: dict[int, dict[str, tuple[int, int]]] = defaultdict(dict)
    since = time.time() - _DAYS * 86_400
    columns, described = impressions.c["descriptions", "audience"], impressions.c.descriptions.is_not(None)
    for logged in with_clicks(store.database, since, _AT_ONCE, columns, described, ~clicks.c.imported):
        for impression, its_clicks in logged:
            for item, number in zip(impression.shown, impression.descriptions, strict=True):
                if number in stored and impression.time >= stored[number][0]:
                    shown, clicked = counts[number].get(impression.audience, (0, 0))
                    counts[number][impression.audience] = shown + 1, clicked + (item in its_clicks.values())
    store.annotate("counts", {number: counts[number] for number, (_, old) in stored.items() if counts[number] != old})
