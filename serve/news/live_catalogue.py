"""The catalogue that editors change while models are served. It outlasts every version of the model."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import compress

import numpy as np

from modeling.nrms.candidates import Candidates
from modeling.nrms.pretrained import PretrainedEncoder
from modeling.nrms.texts import texts_of
from serve.db.items import ItemStore
from serve.db.records import CatalogueEntry
from serve.errors import DatabaseError, NotFoundError, RequestError
from serve.news.articles import article_of, changed, item_of
from serve.news.catalogue_view import CatalogueView
from serve.news.schemas import Item, ItemChanges, ItemFields, ItemList


class LiveCatalogue:
    """Writes to the database, and keeps the served models' views in step with it. Any thread may call its methods."""

    def __init__(self, items: ItemStore, clock: Callable[[], float]) -> None:
        self._items = items
        self._clock = clock
        self._following = threading.Lock()
        self._views: Sequence[CatalogueView] = ()

    @property
    def view(self) -> CatalogueView:
        assert self._views, "No model has been attached."
        return self._views[0]

    def catch_up(self, view: CatalogueView) -> None:
        """Applies the writes that a view has not seen. Only `refresh` may do this to an attached view."""
        while True:
            entries, revision = self._items.changes(view.revision)
            if not entries:
                return
            texts, vectors = self._encode(view, entries)
            with view.lock:
                replaced = _replaced_texts(view, entries)
                view.ranker.articles.texts.add(texts, vectors)
                view.update(entries)
            view.revision = revision
            if isinstance(encoder := view.ranker.articles.texts.encoder, PretrainedEncoder):
                with suppress(DatabaseError):
                    self._items.forget_vectors(encoder, replaced)

    def attach(self, views: Sequence[CatalogueView], start_serving: Callable[[], None]) -> None:
        """Makes these the views that follow writes. Searches and edits see the first.

        No write can finish between their last catching up and `start_serving`, so no answer misses one that has.
        """
        with self._following:
            for view in views:
                self.catch_up(view)
            self._views = views
            start_serving()

    def refresh(self) -> None:
        """Brings the attached views up to date with what any replica has written."""
        with self._following:
            for view in self._views:
                self.catch_up(view)

    def publish(self, items: Mapping[str, ItemFields]) -> list[Item]:
        """Adds or replaces articles. One without `published_at` keeps the time that it had, or is published now."""
        now = self._clock()

        def published(item_id: str, known: CatalogueEntry | None) -> CatalogueEntry:
            article = article_of(item_id, items[item_id])
            if article.published is None:
                article = article._replace(published=known.article.published if known else now)
            return CatalogueEntry(article)

        return self._edit(list(items), published)

    def change(self, item_id: str, changes: ItemChanges) -> Item:
        """Changes some of an article's fields, and leaves the others."""

        def edited(item_id: str, known: CatalogueEntry | None) -> CatalogueEntry:
            article = changed(_required(item_id, known).article, changes)
            if article.published is not None and article.expires is not None and article.expires < article.published:
                raise RequestError("expires_at would be before published_at. Change both.")
            return CatalogueEntry(article)

        return self._edit([item_id], edited)[0]

    def retract(self, item_id: str) -> Item:
        return self._edit([item_id], lambda _, known: _required(item_id, known)._replace(retracted=True))[0]

    def item(self, item_id: str) -> Item:
        """Looks in the model's own catalogue and in the database, since this replica may be a moment behind."""
        found = self._in_model([item_id]) | self._items.find([item_id])
        return item_of(_required(item_id, found.get(item_id)).article)

    def search(self, query: str, count: int) -> ItemList:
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
        found = list(filter(matches, by_popularity)) if words else by_popularity
        with view.lock:
            items = [item_of(ranker.catalogue[row]) for row in found[:count] if not view.is_retracted(row)]
        return ItemList(items=items, total=len(found))

    def dates(self) -> tuple[dict[str, float | None], set[str]]:
        """Returns when each article was published, and the ids of those that are live."""
        view = self.view
        with view.lock:
            ids, published = view.ranker.catalogue.ids.copy(), view.ranker.catalogue.published.copy()
            is_live = view.is_live(self._clock())
        return dict(zip(ids, published, strict=True)), set(compress(ids, is_live))

    def _edit(self, ids: list[str], edit: Callable[[str, CatalogueEntry | None], CatalogueEntry]) -> list[Item]:
        """Stores what `edit` makes of each article as it then stands, and waits until this replica has followed."""
        view = self.view
        in_model = self._in_model(ids)

        def edit_all(stored: dict[str, CatalogueEntry]) -> list[CatalogueEntry]:
            return [edit(each, stored.get(each) or in_model.get(each)) for each in ids]

        if isinstance(view.ranker.articles.texts.encoder, PretrainedEncoder):
            # The vectors are stored first, so that no replica is slow to follow.
            self._encode(view, edit_all(self._items.find(ids)))
        entries = self._items.edit(ids, edit_all)
        with suppress(DatabaseError):  # The write stands, and the next refresh will find it.
            self.refresh()
        return [item_of(entry.article) for entry in entries]

    def _encode(self, view: CatalogueView, entries: Sequence[CatalogueEntry]) -> tuple[list[str], np.ndarray]:
        """Encodes the texts that are new to a view. A pretrained encoder is slow, so replicas share its vectors."""
        known = view.ranker.articles.texts
        texts = texts_of((entry.article for entry in entries), view.ranker.model.config)
        new = [text for text in dict.fromkeys(texts) if text not in known]
        if isinstance(known.encoder, PretrainedEncoder):
            return new, self._items.vectors(known.encoder, new)
        return new, known.encoder.encode(new)

    def _in_model(self, ids: Sequence[str]) -> dict[str, CatalogueEntry]:
        return {each: CatalogueEntry(article) for each in ids if (article := self.view.find(each))}


def _replaced_texts(view: CatalogueView, entries: Sequence[CatalogueEntry]) -> list[str]:
    """Lists the texts that these entries are about to replace."""
    config = view.ranker.model.config
    before = [known for entry in entries if (known := view.ranker.catalogue.find(entry.article.id))]
    return sorted(set(texts_of(before, config)) - set(texts_of((entry.article for entry in entries), config)))


def _required(item_id: str, entry: CatalogueEntry | None) -> CatalogueEntry:
    if not entry or entry.retracted:
        state = "was retracted" if entry else "is not in the catalogue"
        raise NotFoundError(f"The item {item_id} {state}. Publish it with PUT /v1/items/{{id}}.")
    return entry
