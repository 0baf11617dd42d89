"""The data that a recommender is scored on: a log's files, or a run's validation rows."""

from collections.abc import Collection, Sequence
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
    hidden: Collection[str] | None  # No feed shows these. None hides those that the model's own catalogue lacks.

    @classmethod
    def of(cls, data: ClickLog | Prepared) -> "LabelledLog":
        if isinstance(data, ClickLog):
            tables, given = partial(data.tables, "Scoring"), data.catalogue
            return cls(data.rows.label, data.rows.lines, tables, given.records, given.hidden)
        # Another run's model has never seen the newer articles.
        with local_copy(data.folder.model_files / files.CATALOGUE) as catalogue:
            articles = Catalogue.load(catalogue).articles
        return cls("the validation data", sum(data.valid.sizes), data.valid_as_read, articles, hidden=None)

    def replay(self, model: Recommender, most_feeds: int) -> Replay:
        """Sets up a replay that hears every row, and scores a sample of about this many."""
        hidden = self.hidden
        if hidden is None:
            hidden = {article.id for article in self.articles}.difference(model.snapshot.catalogue.ids)
        return Replay(model, self.tables, self.articles, hidden, share=most_feeds / max(self.rows, 1))
