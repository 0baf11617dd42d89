"""Writes the ranks of every impression of a log, as MIND's and EB-NeRD's leaderboards take them."""

import zipfile
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property, partial

from modeling.bundle import CATALOGUE
from modeling.nrms.activity import Activity
from modeling.nrms.catalogue import Catalogue
from modeling.nrms.config import NrmsConfig
from modeling.nrms.ranker import Ranker
from modeling.nrms.stored import load_config
from serve.news.recommender import Recommender
from workflows.files.chunks import Chunk
from workflows.files.executor import Executor
from workflows.news.readers import ebnerd
from workflows.news.readers.articles import Articles
from workflows.news.readers.discovery import ClickLog
from workflows.news.readers.impressions import activity_in, article_rows, seconds
from workflows.news.replay import rank_impressions
from workflows.stages.handle import ModelHandle
from workflows.storage import Location

_RANKING_VERSION = 2  # Raise it when the same model ranks the same log differently, so that no old shard is reused.


@dataclass(frozen=True)
class RankPredictions:
    """A batch job that ranks the candidates of each impression in a click log."""

    model: ModelHandle
    articles: Articles
    exposure: Activity

    @classmethod
    def for_log(cls, model: ModelHandle, log: ClickLog, executor: Executor) -> "RankPredictions":
        """Counts what the log showed, and when, if the model uses that. The log's labels are never read."""
        folder = model.folder()
        exposure = Activity.none()
        config = load_config(folder)
        if config.counts_activity:
            catalogue = Catalogue.load(folder / CATALOGUE).updated(log.catalogue.records)
            exposure = Activity.total(
                executor.map(partial(_exposure_in, catalogue, config), log.rows.chunks, "Counting")
            )
        return cls(model, log.catalogue, exposure)

    @cached_property
    def _ranker(self) -> Ranker:
        recommender = self.model.load()
        assert isinstance(recommender, Recommender)
        ranker = recommender.ranker_with(self.articles.records)
        ranker.observe(self.exposure)
        return ranker

    def answer(self, chunk: Chunk) -> bytes:
        """Returns one line for each of a chunk's impressions, with its id and its candidates' ranks."""
        impressions = chunk.read()
        catalogue = self._ranker.catalogue
        histories = article_rows(impressions["history"], catalogue)
        shown = article_rows(impressions["candidates"], catalogue)
        ranks = rank_impressions(self._ranker, histories, shown, seconds(impressions["time"]))
        pairs = zip(impressions["impression"], ranks.tolist(), strict=True)
        return "".join(f"{impression} [{','.join(map(str, each))}]\n" for impression, each in pairs).encode()

    def with_model(self, model: ModelHandle) -> "RankPredictions":
        return replace(self, model=model)

    def cache_key(self) -> int:
        return _RANKING_VERSION

    def write(self, shards: Iterable[bytes], data: ClickLog, output: Location) -> int:
        """Joins the shards into the output, zipped if its name ends in `.zip`, and returns the number of rows."""
        with ExitStack() as stack:
            file = stack.enter_context(output.create())
            if output.name.lower().endswith(".zip"):
                # Each leaderboard has its own name for the file inside a submission.
                name = "predictions.txt" if data.format == ebnerd.NAME else "prediction.txt"
                archive = stack.enter_context(zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED))
                file = stack.enter_context(archive.open(name, "w", force_zip64=True))

            rows = 0
            for shard in shards:
                file.write(shard)
                rows += shard.count(b"\n")
        return rows


def _exposure_in(catalogue: Catalogue, config: NrmsConfig, chunk: Chunk) -> Activity:
    return activity_in(catalogue, chunk.read(), config)
