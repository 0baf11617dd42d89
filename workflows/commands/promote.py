"""`models promote`: a candidate becomes the champion only if it scores no worse on the same data."""

from collections.abc import Callable
from dataclasses import dataclass

from modeling import bundle as files
from modeling.nrms.catalogue import Catalogue
from serve.errors import UnknownModelError
from serve.predictors import Predictor
from serve.registry.client import Registry, Version
from serve.registry.references import Reference
from workflows import environment
from workflows.commands.evaluate import evaluate, evaluate_tables
from workflows.errors import InputError
from workflows.files.context import ReadContext
from workflows.stages.data import screened_data
from workflows.stages.handle import ModelHandle
from workflows.stages.prepared import find_prepared
from workflows.stages.scores import MAIN_SCORE, Evaluation
from workflows.terminal import note


@dataclass(frozen=True)
class Promotion:
    name: str
    version: int
    champion_before: int | None
    promoted: bool
    metric: str
    candidate_score: float | None = None  # None when nothing was compared
    champion_score: float | None = None


def promote(model: str, data: str | None, knowledge: str | None, force: bool, context: ReadContext) -> Promotion:
    registry = environment.models().registry()
    candidate = registry.find(Reference.parse(model))
    try:
        champion: Version | None = registry.find(Reference(candidate.name))
    except UnknownModelError:
        champion = None
    predictor = _load(candidate, knowledge)  # even --force cannot promote a broken bundle
    metric, scores = MAIN_SCORE[candidate.kind], []
    if champion and champion.version != candidate.version and not force:
        score = _scorer(registry, candidate, data, context)
        scores = [score(each).metrics[metric] for each in (predictor, _load(champion, knowledge))]
    if promoted := not scores or scores[0] >= scores[1]:
        registry.promote(candidate, champion)
    return Promotion(
        candidate.name, candidate.version, champion.version if champion else None, promoted, metric, *scores
    )


def _load(version: Version, knowledge: str | None) -> Predictor:
    return ModelHandle.find(f"{version.name}/{version.version}", version.kind, knowledge, batch=True).load()


def _scorer(
    registry: Registry, candidate: Version, path: str | None, context: ReadContext
) -> Callable[[Predictor], Evaluation]:
    if path:
        data = screened_data(candidate.kind, path, context)
        return lambda predictor: evaluate(predictor, data)
    storage = environment.storage()
    prepared = find_prepared(storage, registry.runs.record(candidate.run_id).params.get("prepared", "unknown"))
    if prepared is None:
        raise InputError(f"The candidate's validation data is not in {storage}. Give --data, or set COPYDESK_STORAGE.")
    note("Scoring both models on the candidate's validation data.")
    articles = []
    if candidate.kind == "nrms":  # the champion has never seen the newer ones
        articles = Catalogue.load(registry.fetch(candidate) / files.CATALOGUE).articles
    return lambda predictor: evaluate_tables(predictor, prepared.valid_as_read, "the validation data", articles)
