"""`copydesk models promote`: makes a candidate the champion unless it is shown to be worse on the same data."""

from dataclasses import dataclass, field, replace

from serve.errors import UnknownModelError
from serve.predictors import Predictor
from serve.registry.client import Registry, Version
from serve.registry.references import Reference
from workflows import environment
from workflows.commands.find import find_model
from workflows.commands.specs import SPECS
from workflows.errors import InputError
from workflows.files.context import ReadContext
from workflows.stages.comparison import Comparison
from workflows.stages.prepared import Prepared, find_prepared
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
    comparisons: list[Comparison] = field(default_factory=list)
    note: str | None = None  # This is set when the comparison showed neither model to be better.


def promote(
    model: str, data: str | None, knowledge: str | None, force: bool, context: ReadContext, needs_evidence: bool = False
) -> Promotion:
    """Promotes a version unless a metric shows it to be worse than the champion. With `force`, nothing is compared.

    With `needs_evidence`, the champion also stays if the data is too little to judge by.
    """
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
        rival = _load(champion, knowledge)
        needs_answers = spec.needs_answers(predictor) and spec.needs_answers(rival)
        judged_on = spec.open_screened(data, context, needs_answers) if data else _validation_data(registry, candidate)
        result = _judged(result, spec.compare(predictor, rival, judged_on), needs_evidence)
    if result.promoted:
        registry.promote(candidate, champion)
    return result


def _load(version: Version, knowledge: str | None) -> Predictor:
    return find_model(version.label, version.kind, knowledge, batch=True).load()


def _judged(result: Promotion, comparisons: list[Comparison], needs_evidence: bool) -> Promotion:
    verdicts = {each.verdict for each in comparisons}
    remark = None
    if is_unjudged := verdicts <= {"too_little_data"}:
        remark = (
            "The data is too little to tell which model is better. Give --data with more rows that neither has seen."
        )
    elif not verdicts & {"better", "worse"}:
        remark = "It is a tie: on this data, any difference is within chance. More data could tell a smaller one."

    main = next((each for each in comparisons if each.metric == result.metric), None)
    return replace(
        result,
        promoted="worse" not in verdicts and not (is_unjudged and needs_evidence),
        candidate_score=main.candidate if main else None,
        champion_score=main.champion if main else None,
        comparisons=comparisons,
        note=remark,
    )


def _validation_data(registry: Registry, candidate: Version) -> Prepared:
    storage = environment.storage()
    if not (key := registry.runs.record(candidate.run_id).params.get("prepared")):
        raise InputError("The candidate has no validation data to be compared on. Give --data, or --force.")
    if not (prepared := find_prepared(storage, key)):
        raise InputError(f"The candidate's validation data is not in {storage}. Give --data, or set COPYDESK_STORAGE.")
    note("Scoring both models on the candidate's validation data.")
    return prepared
