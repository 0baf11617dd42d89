"""NRMS's part in each stage of the workflow."""

from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from modeling.errors import PretrainedError
from modeling.nrms.config import NrmsConfig
from modeling.nrms.feed.config import FeedConfig
from serve.predictors import Predictor
from workflows.files.context import ReadContext
from workflows.news import checks
from workflows.news.config import PRESETS, NrmsRun
from workflows.news.language import encoder_choice, encoder_for
from workflows.news.readers.discovery import ClickLog, open_click_log, open_together
from workflows.news.readers.impressions import span_of
from workflows.stages.comparison import Comparison
from workflows.stages.config import Override, as_overrides
from workflows.stages.findings import Finding
from workflows.stages.handle import ModelHandle
from workflows.stages.inputs import Inputs, Resources
from workflows.stages.parent import Parent
from workflows.stages.prepared import Prepared
from workflows.stages.profile import DataProfile, Inspect
from workflows.stages.scores import Evaluation
from workflows.stages.spec import ModelSpec, Predictions
from workflows.terminal import warn

if TYPE_CHECKING:
    from modeling.training.trainer import Task

_FEWEST_ROWS_FOR_PAPER_SIZE = 1000
# At most about this many feeds are scored, since each takes some milliseconds.
_FEEDS_EVALUATED = 20_000
_FEEDS_VALIDATED = 4000


class NrmsSpec(ModelSpec[NrmsRun, ClickLog]):
    """The settings of NRMS and its steps, as the commands call them."""

    kind = "nrms"
    config_type = NrmsRun
    presets = PRESETS
    architecture = ("model.embedding_size", "model.heads", "model.head_size", "model.query_size", "model.encoder")
    unsearchable = (
        "model.vocabulary_size",
        "model.history_clicks",
        "model.title_tokens",
        "model.abstract",
        "data.int8_vectors",
        "model.abstract_tokens",
        "model.encoder",
        "model.tune_encoder",
        "model.exposure",
        "model.click_rate",
        *(f"feed.{each.name}" for each in fields(FeedConfig)),  # The feed is trained after the search.
    )
    takes_knowledge = False
    row_name = "impressions"
    main_metric = "auc"
    output_endings = (".txt", ".zip")
    rows_per_shard = 20_000

    def default_preset(self, rows: int, has_gpus: bool) -> str:
        return "pretrained"

    def usable_preset(self, data: ClickLog, overrides: Sequence[Override], has_gpus: bool) -> str:
        if has_encoder(self.resolve("pretrained", overrides), data.articles):
            return "pretrained"
        return "paper" if data.rows.lines >= _FEWEST_ROWS_FOR_PAPER_SIZE else "tiny"

    def inherited_settings(self, parent: Parent) -> list[Override]:
        model = asdict(NrmsConfig(**parent.settings["model"]))  # An older bundle lacks the newer settings.
        model["tune_encoder"] = None  # This one depends on today's hardware.
        return as_overrides({"model": model, "feed": parent.settings.get("feed", {})}, "--init")

    def open_data(self, path: str, context: ReadContext) -> ClickLog:
        return open_click_log(path, context)

    def open_together(self, paths: Sequence[str], context: ReadContext) -> ClickLog:
        return open_together(paths, context)

    def inspector(self, splits: Sequence[ClickLog]) -> Inspect:
        return checks.inspector(splits)

    def check(
        self,
        splits: Sequence[ClickLog],
        profiles: Sequence[DataProfile],
        draft: NrmsRun,
        knowledge: str | None,
        context: ReadContext,
    ) -> tuple[list[Finding], dict[str, pl.Series]]:
        if context.understood.clicks is None:
            context.understood.clicks = profiles[0].counts["clicks"]
            context.understood.span = span_of(profiles[0].extremes)
        if draft.model.encoder == "auto":
            context.say(encoder_choice(encoder_for(splits[0].articles["title"].to_list())))
        return checks.findings(splits, profiles, draft.model), {"title": checks.title_lengths(splits[0])}

    def prepare(self, preset: str, draft: NrmsRun, inputs: Inputs[ClickLog], resources: Resources) -> Prepared:
        from workflows.news.prepare import prepare_clicks

        return prepare_clicks(draft, inputs, resources)

    def new_task(self, config: NrmsRun, prepared: Prepared, model_files: Path, training_files: Path) -> "Task":
        from workflows.news.training import new_task

        return new_task(config, prepared, model_files, training_files)

    def finish_bundle(
        self, folder: Path, config: NrmsRun, prepared: Prepared, inputs: Inputs[ClickLog], resources: Resources
    ) -> None:
        from workflows.news.bundling import finish_bundle

        finish_bundle(folder, config, prepared, inputs, resources)

    def evaluate(
        self, predictor: Predictor, data: ClickLog, bertscore: str | None = None, judge: str | None = None
    ) -> Evaluation:
        from workflows.news.evaluation.labelled_log import LabelledLog
        from workflows.news.evaluation.rankings import evaluate_rankings

        return evaluate_rankings(predictor, LabelledLog.of(data), _FEEDS_EVALUATED)

    def evaluate_validation(self, predictor: Predictor, prepared: Prepared) -> Evaluation:
        from workflows.news.evaluation.labelled_log import LabelledLog
        from workflows.news.evaluation.rankings import evaluate_rankings

        return evaluate_rankings(predictor, LabelledLog.of(prepared), _FEEDS_VALIDATED)

    def compare(self, candidate: Predictor, champion: Predictor, data: ClickLog | Prepared) -> list[Comparison]:
        from workflows.news.evaluation.gate import compare_recommenders
        from workflows.news.evaluation.labelled_log import LabelledLog

        return compare_recommenders(candidate, champion, LabelledLog.of(data))

    def predictions(
        self, model: ModelHandle, data: ClickLog, context: ReadContext, options: dict[str, Any]
    ) -> Predictions:
        from workflows.news.predict import RankPredictions

        return RankPredictions.for_log(model, data, context.executor)


def has_encoder(draft: NrmsRun, articles: pl.DataFrame) -> bool:
    """Tells whether to use a pretrained encoder. One that nobody asked for by name may be out of reach."""
    from modeling import hub

    if draft.model.encoder != "auto":
        return draft.model.encoder is not None
    if draft.data.word_vectors:
        return False
    try:
        hub.locate(encoder_for(articles["title"].to_list()))
    except PretrainedError as error:
        warn(f"{error} Training from scratch instead, which needs far more clicks.")
        return False
    return True


NRMS = NrmsSpec()
