"""`copydesk models promote`: makes a candidate the champion only if it scores no worse on the same data."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from serve.errors import UnknownModelError
from serve.predictors import Predictor
from serve.registry.client import Registry, Version
from serve.registry.references import Reference
from workflows import environment
from workflows.commands.find import find_model
from workflows.commands.specs import SPECS
from workflows.errors import InputError
from workflows.files.context import ReadContext
from workflows.stages.prepared import find_prepared
from workflows.stages.scores import Evaluation
from workflows.stages.spec import ModelSpec
from workflows.terminal import note


@dataclass(frozen=True)
class Promotion:
    """The outcome of trying to promote a version."""

    name: str
    version: int
    champion_before: int | None
    promoted: bool
    metric: str
    candidate_score: float | None = None  # Both scores are None when nothing was compared.
    champion_score: float | None = None


def promote(model: str, data: str | None, knowledge: str | None, force: bool, context: ReadContext) -> Promotion:
    """Compares a version with the champion, unless `force` is set, and promotes it if it scores no worse."""
    registry = environment.models().registry()
    candidate = registry.find(Reference.parse(model))
    try:
        champion: Version | None = registry.find(Reference(candidate.name))
    except UnknownModelError:
        champion = None
    predictor = _load(candidate, knowledge)  # Even --force cannot promote a broken bundle.

    spec = SPECS[candidate.kind]
    result = Promotion(
        name=candidate.name,
        version=candidate.version,
        champion_before=champion.version if champion else None,
        promoted=True,
        metric=spec.main_metric,
    )
    if champion and champion.version != candidate.version and not force:
        evaluate = _evaluator(spec, registry, candidate, data, context)
        candidate_score = evaluate(predictor).metrics[spec.main_metric]
        champion_score = evaluate(_load(champion, knowledge)).metrics[spec.main_metric]
        result = replace(
            result,
            promoted=candidate_score >= champion_score,
            candidate_score=candidate_score,
            champion_score=champion_score,
        )
    if result.promoted:
        registry.promote(candidate, champion)
    return result


def _load(version: Version, knowledge: str | None) -> Predictor:
    return find_model(f"{version.name}/{version.version}", version.kind, knowledge, batch=True).load()


def _evaluator(
    spec: ModelSpec, registry: Registry, candidate: Version, path: str | None, context: ReadContext
) -> Callable[[Predictor], Evaluation]:
    """Gives a function that scores a model on the data at `path`, or else on the candidate's validation data."""
    if path:
        return partial(spec.evaluate, data=spec.open_screened(path, context))

    storage = environment.storage()
    prepared = find_prepared(storage, registry.runs.record(candidate.run_id).params.get("prepared", "unknown"))
    if prepared is None:
        raise InputError(f"The candidate's validation data is not in {storage}. Give --data, or set COPYDESK_STORAGE.")
    note("Scoring both models on the candidate's validation data.")
    return partial(spec.evaluate_validation, prepared=prepared)
