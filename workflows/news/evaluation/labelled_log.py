"""The data that a recommender is scored on: a log's files, or a run's validation rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from modeling import bundle as files
from modeling.nrms.catalogue import Article, Catalogue
from serve.news.recommender import Recommender
from workflows.news.feed.replay import Replay, Tables
from workflows.news.readers.discovery import ClickLog
from workflows.stages.prepared import Prepared, local_copy


@dataclass(frozen=True)
class LabelledLog:
    label: str
    rows: int
    tables: Tables
    articles: Sequence[Article]

    @classmethod
    def of(cls, data: ClickLog | Prepared) -> "LabelledLog":
        if isinstance(data, ClickLog):
            return cls(data.rows.label, data.rows.lines, partial(data.tables, "Scoring"), data.catalogue.records)
        # Another run's model has never seen the newer articles.
        with local_copy(data.folder.model_files / files.CATALOGUE) as catalogue:
            articles = Catalogue.load(catalogue).articles
        return cls("the validation data", sum(data.valid.sizes), data.valid_as_read, articles)

    def replay(self, model: Recommender, most_feeds: int) -> Replay:
        """Sets up a replay that hears every row, and scores a sample of about this many."""
        return Replay(model, self.tables, self.articles, share=most_feeds / max(self.rows, 1))
