"""Converts between the model's articles and their forms in requests and answers."""

from datetime import datetime

from modeling.nrms.catalogue import Article
from serve.news.schemas import Item, ItemFields
from serve.schemas import ArticleFields, ScoredItem, moment_of


def article_of(article_id: str, fields: ArticleFields) -> Article:
    return Article(
        id=article_id,
        title=fields.title,
        category=fields.category or "",
        abstract=fields.abstract or "",
        published=_seconds(fields.published_at),
        expires=_seconds(fields.expires_at) if isinstance(fields, ItemFields) else None,
        url=fields.url or "",
        image=fields.image or "",
        tags=tuple(dict.fromkeys(fields.tags or ())),
        attributes=fields.attributes or {},
    )


def changed(article: Article, changes: ItemFields) -> Article:
    """Applies to an article only those fields that the request has."""
    new = article_of(article.id, changes)._asdict()
    names = (name.removesuffix("_at") for name in changes.model_fields_set)
    return article._replace(**{name: new[name] for name in names})


def completed(given: Article, known: Article | None) -> Article:
    """Fills what a candidate leaves out from the catalogue's article, if there is one."""
    return Article._make(own or other for own, other in zip(given, known, strict=True)) if known else given


def item_of(article: Article) -> Item:
    return Item(
        id=article.id,
        title=article.title,
        category=article.category or None,
        abstract=article.abstract or None,
        published_at=moment_of(article.published),
        expires_at=moment_of(article.expires),
        url=article.url or None,
        image=article.image or None,
        tags=list(article.tags),
        attributes=dict(article.attributes),
    )


def scored_item(article: Article, score: float, source: str) -> ScoredItem:
    return ScoredItem(
        id=article.id,
        title=article.title,
        score=score,
        category=article.category or None,
        published_at=moment_of(article.published),
        url=article.url or None,
        image=article.image or None,
        tags=list(article.tags) or None,
        attributes=dict(article.attributes) or None,
        source=source,
    )


def _seconds(moment: datetime | None) -> float | None:
    return moment.timestamp() if moment else None
