"""Chooses which of an item's approved texts a reader is shown."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from modeling.nrms.catalogue import Article
from serve.db.descriptions import DescriptionStore
from serve.review.facts import product_of
from serve.review.schemas import StoredText

_RECENT_READS = 50
# Before any click, a text counts as having had this many where 4 were expected. The reader's own wins 9 draws in 10.
_PRIOR_OWN, _PRIOR_OTHER, _PRIOR_EXPECTED = 7, 2, 4


class Choice(NamedTuple):
    audience: str  # This is empty if the reader's history points to none.
    texts: list[StoredText | None]


def choose_texts(
    store: DescriptionStore,
    shown: Sequence[str],
    history: Sequence[str],
    user: str | None,
    find: Callable[[str], Article | None],
) -> Choice:
    """Picks a text for each item. One that was approved for other facts than the item has now is never picked."""
    approved = defaultdict(list)
    for text in store.approved_of(shown):
        if (article := find(text.item)) and text.product == product_of(article):
            approved[text.item].append(text)

    votes = Counter(row.audience for row in store.audiences_of(history[-_RECENT_READS:])) if history else Counter()
    audience = max(sorted(votes), key=votes.__getitem__, default="")
    return Choice(audience, [_draw(approved[item], audience, user) for item in shown])


def _draw(texts: Sequence[StoredText], audience: str, user: str | None) -> StoredText | None:
    """Picks by Thompson sampling, on the clicks of readers of this audience. A user's draws are the same each time."""
    if len(texts) < 2:
        return next(iter(texts), None)
    counts = {text.number: text.counts.get(audience, (0, 0)) for text in texts}
    showings, clicks = map(sum, zip(*counts.values(), strict=True))
    own = audience if any(text.audience == audience for text in texts) else ""

    def appeal(text: StoredText) -> float:
        shown, clicked = counts[text.number]
        prior = _PRIOR_OWN if text.audience == own else _PRIOR_OTHER
        chance = random.Random(user and f"{text.number} {user}")
        return chance.gammavariate(prior + clicked, 1) / (_PRIOR_EXPECTED + shown * clicks / (showings or 1))

    return max(texts, key=appeal)
