"""`copydesk review write`: fills the review queue, once or for as long as it runs."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NoReturn

from pydantic import ValidationError

from modeling.nrms.catalogue import Article
from serve.db.descriptions import DescriptionStore
from serve.db.items import ItemStore
from serve.products.describer import Describer
from serve.review.counting import recount
from serve.review.drafting import Drafter
from serve.schemas import DescribeRequest, explain
from workflows.commands.catalogue import current_articles, is_current
from workflows.commands.find import find_model
from workflows.errors import FAILED_RUN, InputError
from workflows.terminal import note, tracked, warn

_ITEMS_AT_ONCE = 64
_POLL_S = 2
_FULL_PASS_EVERY_S = 600
_RETRY_S = 30


@dataclass(frozen=True)
class WriteFlags:
    """The flags of `review write`."""

    model: str
    nrms: str | None
    knowledge: str | None
    int8: bool
    audiences: Sequence[str]
    approves_ok: bool
    rewrites_rejected: bool


class QueueWriter:
    """Keeps the review queue in step with the catalogue, with the model that the flags name."""

    def __init__(self, store: DescriptionStore, flags: WriteFlags) -> None:
        self._store = store
        self._flags = flags
        self._items = ItemStore(store.database)
        self._revision = 0  # This is the last write to the catalogue that has been seen.
        self._reference = ""
        self.drafter = Drafter(store, self._describer(), flags.audiences, flags.approves_ok, flags.rewrites_rejected)

    def write_all(self) -> None:
        """Brings every item's texts and every text's counts up to date."""
        revision = self._items.last_revision()
        if not (articles := current_articles(self._store.database, self._flags.nrms)):
            warn("The catalogue has no items. Run `copydesk import products PATH`, or give --nrms MODEL.")
        self._write(articles)
        self._revision = revision
        recount(self._store)

    def follow(self) -> NoReturn:
        """Writes for each item as it changes. Now and then it looks at the models and at all the items again."""
        note("Following the catalogue. Stop with Ctrl-C.")
        next_pass = time.monotonic() + _FULL_PASS_EVERY_S
        while True:
            time.sleep(_POLL_S)
            try:
                if time.monotonic() >= next_pass:
                    self.drafter = replace(self.drafter, describer=self._describer(), rewrites_rejected=False)
                    self.write_all()
                    next_pass = time.monotonic() + _FULL_PASS_EVERY_S
                entries, revision = self._items.changes(self._revision)
                self._write([each.article for each in entries if not each.retracted and is_current(each.article)])
                self._revision = revision
            except FAILED_RUN as error:
                warn(f"{error} Trying again in {_RETRY_S} seconds.")
                time.sleep(_RETRY_S)

    def _write(self, articles: Sequence[Article]) -> None:
        starts = range(0, len(articles), _ITEMS_AT_ONCE)
        for start in tracked(starts, "Writing", len(starts)) if starts else ():
            self.drafter.update(articles[start : start + _ITEMS_AT_ONCE])

    def _describer(self) -> Describer:
        """Returns the version that MODEL names now, and loads it only if that is another."""
        flags = self._flags
        handle = find_model(flags.model, "kobe", flags.knowledge, batch=True, int8=flags.int8)
        if handle.reference == self._reference:
            return self.drafter.describer
        describer = handle.load()
        assert isinstance(describer, Describer)
        for audience in flags.audiences:
            _check_audience(audience, describer)
        self._reference = handle.reference
        return describer


def _check_audience(audience: str, describer: Describer) -> None:
    if not (describer.is_instructed or describer.card.user_categories):
        raise InputError(f"{describer.identity.label} was trained without user categories. Leave out --audience.")
    try:
        describer.check(DescribeRequest(title="any", user_category=audience))
    except ValidationError as error:
        raise InputError(f"--audience {audience!r} will not do: {explain(error.errors())}.") from None
