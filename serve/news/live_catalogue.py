"""The catalogue that editors change while models are served. It outlasts every version of the model."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np

from modeling.nrms.candidates import Candidates
from modeling.nrms.catalogue import Article
from modeling.nrms.pretrained import PretrainedEncoder
from modeling.nrms.texts import texts_of
from serve.db.items import ItemStore
from serve.db.records import CatalogueEntry
from serve.errors import DatabaseError, NotFoundError
from serve.news.catalogue_view import CatalogueView
from serve.news.schemas import Item, ItemFields, moment_of


class LiveCatalogue:
    """Writes to the database, and keeps one model's view in step with it. Any thread may call its methods."""

    def __init__(self, items: ItemStore, clock: Callable[[], float]) -> None:
        self._items = items
        self._clock = clock
        self._following = threading.Lock()
        self._view: CatalogueView | None = None

    @property
    def view(self) -> CatalogueView:
        assert self._view, "No model has been attached."
        return self._view

    def catch_up(self, view: CatalogueView) -> None:
        """Applies the writes that a view has not seen. Only `refresh` may do this to the attached view."""
        while True:
            entries, revision = self._items.changes(view.revision)
            if not entries:
                return
            texts, vectors = self._encode(view, entries)
            with view.lock:
                view.ranker.articles.texts.add(texts, vectors)
                view.update(entries)
            view.revision = revision

    def attach(self, view: CatalogueView, start_serving: Callable[[], None]) -> None:
        """Makes this the view that follows writes.

        No write can finish between its last catching up and `start_serving`, so no answer misses one that has.
        """
        with self._following:
            self.catch_up(view)
            self._view = view
            start_serving()

    def refresh(self) -> None:
        """Brings the attached view up to date with what any replica has written."""
        with self._following:
            self.catch_up(self.view)

    def publish(self, items: Mapping[str, ItemFields]) -> list[Item]:
        """Adds or replaces articles. One without `published_at` keeps the time that it had, or is published now."""
        known = self._find(list(items))
        now = self._clock()
        entries = []
        for item_id, item in items.items():
            published = known[item_id].article.published if item_id in known else now
            if item.published_at:
                published = item.published_at.timestamp()
            article = Article(item_id, item.title, item.category or "", item.abstract or "", published)
            entries.append(CatalogueEntry(article, item.expires_at.timestamp() if item.expires_at else None))
        self._write(entries)
        return [_item(entry) for entry in entries]

    def retract(self, item_id: str) -> Item:
        entry = self._require(item_id)
        self._write([entry._replace(retracted=True)])
        return _item(entry)

    def item(self, item_id: str) -> Item:
        return _item(self._require(item_id))

    def search(self, query: str, count: int) -> list[Item]:
        """Finds the most popular live articles whose headline or category has every word of the query."""
        view = self.view
        now = self._clock()
        words = query.casefold().split()
        ranker = view.ranker
        with view.lock:
            rows = np.flatnonzero(view.is_live(now))
            popularity = ranker.popularity(Candidates(ranker.articles, np.array([now])))
            titles, categories = ranker.catalogue.titles.copy(), ranker.catalogue.categories.copy()

        def matches(row: int) -> bool:
            text = f"{titles[row]} {categories[row]}".casefold()
            return all(word in text for word in words)

        by_popularity = rows[np.argsort(-popularity[rows], kind="stable")].tolist()
        found = list(islice(filter(matches, by_popularity), count))
        with view.lock:
            return [_item(view.entry(row)) for row in found if not view.is_retracted(row)]

    def _write(self, entries: Sequence[CatalogueEntry]) -> None:
        view = self.view
        if isinstance(view.ranker.articles.texts.encoder, PretrainedEncoder):
            self._encode(view, entries)  # The vectors are stored first, so that no replica is slow to follow.
        self._items.write(entries)
        with suppress(DatabaseError):  # The write stands, and the next refresh will find it.
            self.refresh()

    def _encode(self, view: CatalogueView, entries: Sequence[CatalogueEntry]) -> tuple[list[str], np.ndarray]:
        """Encodes the texts that are new to a view. A pretrained encoder is slow, so replicas share its vectors."""
        known = view.ranker.articles.texts
        texts = texts_of((entry.article for entry in entries), view.ranker.model.config)
        new = [text for text in dict.fromkeys(texts) if text not in known]
        if isinstance(known.encoder, PretrainedEncoder):
            return new, self._items.vectors(known.encoder, new)
        return new, known.encoder.encode(new)

    def _require(self, item_id: str) -> CatalogueEntry:
        entry = self._find([item_id]).get(item_id)
        if not entry or entry.retracted:
            state = "was retracted" if entry else "is not in the catalogue"
            raise NotFoundError(f"The item {item_id} {state}. Publish it with PUT /v1/items/{{id}}.")
        return entry

    def _find(self, ids: Sequence[str]) -> dict[str, CatalogueEntry]:
        """Looks in the model's own catalogue and in the database, since this replica may be a moment behind."""
        in_model = {each: CatalogueEntry(article) for each in ids if (article := self.view.find(each))}
        return in_model | self._items.find(ids)


def _item(entry: CatalogueEntry) -> Item:
    article = entry.article
    return Item(
        id=article.id,
        title=article.title,
        category=article.category or None,
        abstract=article.abstract or None,
        published_at=moment_of(article.published),
        expires_at=moment_of(entry.expires),
    )
