"""Reads the catalogue as a server has it: a recommender's own items, with the database's changes on top."""

import math
import time

from modeling import bundle as files
from modeling.nrms.catalogue import Article, Catalogue
from serve.db import export
from serve.db.engine import Database
from serve.errors import UnknownModelError
from workflows import environment


def model_articles(nrms: str | None) -> dict[str, Article]:
    """Returns a recommender's articles by id. By default they are the champion `nrms`'s, if there is one."""
    try:
        folder = environment.models().locate(nrms or "nrms").require("nrms").folder
    except UnknownModelError:
        if nrms:
            raise
        return {}
    return {article.id: article for article in Catalogue.load(folder / files.CATALOGUE).articles}


def current_articles(database: Database, nrms: str | None) -> list[Article]:
    """Lists the items that are live or embargoed, and have a title."""
    entries = export.entries(database)
    articles = model_articles(nrms) | {entry.article.id: entry.article for entry in entries}
    retracted = {entry.article.id for entry in entries if entry.retracted}
    return [each for each in articles.values() if each.id not in retracted and is_current(each)]


def is_current(article: Article) -> bool:
    return bool(article.title) and (article.expires or math.inf) > time.time()
