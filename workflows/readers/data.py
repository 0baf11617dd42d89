"""What `--data` names, for either model."""

from dataclasses import dataclass

import polars as pl

from modeling.bundle import Kind
from workflows.readers.lines import Source
from workflows.readers.mind import open_click_log, read_articles, require_labels
from workflows.readers.taodescribe import open_products, require_descriptions

NO_ARTICLES = pl.DataFrame(schema={"id": pl.String, "title": pl.String})


@dataclass(frozen=True)
class Data:
    """Chunks of impressions have `row`, `impression`, `user`, `time`, `history`, `candidates` and `labels`.

    Chunks of products have `row`, `title`, `description`, `aspect`, `user_category` and `facts`.
    """

    rows: Source
    digest: str  # of every file's bytes
    articles: pl.DataFrame  # a click log's `id` and `title`; empty for products


def open_data(kind: Kind, path: str, chunk_lines: int | None = None) -> Data:
    if kind == "kobe":
        products = open_products(path, chunk_lines)
        return Data(products, products.digest, NO_ARTICLES)
    impressions, news = open_click_log(path, chunk_lines)
    return Data(impressions, impressions.digest + news.digest, read_articles(news))


def require_answers(rows: pl.DataFrame, source: str) -> None:
    """Training and evaluation need to know what was clicked, or what was written."""
    (require_labels if "labels" in rows else require_descriptions)(rows, source)
