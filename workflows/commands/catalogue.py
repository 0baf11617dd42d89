"""Reads the catalogue as a server has it: a recommender's own items, with the database's changes on top."""

import math
import time

from modeling import bundle as files
from modeling.nrms.catalogue import Article, Catalogue
from serve.db import export
from serve.db.engine import Database
from workflows import environment
from workflows.errors import InputError


def model_articles(nrms: str | None) -> dict[str, Article]:
    """Returns a recommender's articles by id. The default is the champion `nrms`, or else the only recommender."""
    models = environment.models()
    if not nrms:
        names = {each.name for each in models.registry().versions() if each.kind == "nrms"}
        if not names:
            return {}
        if len(names) > 1 and "nrms" not in names:
            raise InputError(f"Give --nrms MODEL, to say which recommender is served: {', '.join(sorted(names))}.")
        nrms = "nrms" if "nrms" in names else names.pop()
    folder = models.locate(nrms).require("nrms").folder
    return {article.id: article for article in Catalogue.load(folder / files.CATALOGUE).articles}


def current_articles(database: Database, nrms: str | None) -> list[Article]:
    """Lists the items that are live or embargoed, and have a title."""
    entries = export.entries(database)
    articles = model_articles(nrms) | {entry.article.id: entry.article for entry in entries}
    retracted = {entry.article.id for entry in entries if entry.retracted}
    return [each for each in articles.values() if each.id not in retracted and is_current(each)]


def is_current(article: Article) -> bool:
    return bool(article.title) and (article.expires or math.inf) > time.time()
