"""The `evaluate`, `predict`, `recommend` and `describe` commands, which use a model without a server."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from workflows.cli.options import AsJson, DataPath, Int8, Knowledge, MaxLength, Model, Strict, pairs, reads_files
from workflows.cli.output import print_evaluation, print_json, print_table, stdout_reserved
from workflows.errors import InputError
from workflows.files.options import ReadOptions
from workflows.terminal import note, warn

if TYPE_CHECKING:
    from serve.predictors import Predictor


@reads_files
def evaluate(
    model: Model,
    data: DataPath,
    knowledge: Knowledge = None,
    int8: Int8 = False,
    bertscore: Annotated[str | None, Option(metavar="ENCODER", help="KOBE: add BERTScore, by this model.")] = None,
    as_json: AsJson = False,
    *,
    read: ReadOptions,
) -> None:
    """Score a model on labelled data, beside baselines."""
    from workflows.cluster.executor import parallel_reading
    from workflows.commands.evaluate import evaluate
    from workflows.commands.find import find_model

    with stdout_reserved(), parallel_reading(read) as context:
        found = find_model(model, "kobe" if bertscore else None, knowledge, batch=True, int8=int8)
        evaluation = evaluate(found, data, context, bertscore)
    for warning in evaluation.warnings:
        warn(warning)
    if as_json:
        print_json(asdict(evaluation))
    else:
        print_evaluation(evaluation)


@reads_files
def predict(
    model: Model,
    data: DataPath,
    output: Annotated[str, Option(metavar="FILE", help="NRMS: .txt, or .zip to submit. KOBE: .jsonl, .csv or .xlsx.")],
    feed: Annotated[bool, Option("--feed", help="NRMS: write each visit's feed to a .jsonl, in time order.")] = False,
    since: Annotated[
        str | None, Option(metavar="TIME", help="With --feed: an ISO date or time, or epoch seconds.")
    ] = None,
    max_length: MaxLength = None,
    strict: Strict = False,
    knowledge: Knowledge = None,
    int8: Int8 = False,
    as_json: AsJson = False,
    *,
    read: ReadOptions,
) -> None:
    """Answer every row of a data set, in order. Labels are not needed."""
    from workflows.cluster.executor import parallel_reading
    from workflows.commands.find import find_model
    from workflows.commands.predict import predict, predict_feeds
    from workflows.storage import Location

    if since and not feed:
        raise InputError("--since is for --feed. Give that too, or leave it out.")
    if feed and (strict or max_length):
        raise InputError("--feed is for NRMS, and --strict and --max-length for KOBE. Leave one out.")

    with stdout_reserved(), parallel_reading(read) as context:
        target = Location.parse(output)
        if feed:
            rows = predict_feeds(find_model(model, "nrms", knowledge, batch=True), data, since, target, context)
        else:
            found = find_model(model, "kobe" if strict or max_length else None, knowledge, batch=True, int8=int8)
            rows = predict(found, data, target, context, strict=strict, max_length=max_length)
    if as_json:
        print_json({"rows": rows, "output": str(target)})
    else:
        print(f"Wrote {rows:,} answers to {target}.")


def recommend(
    model: Model,
    history: Annotated[str, Option(metavar="ID,ID,...", help="What the reader clicked, oldest first.")] = "",
    count: Annotated[int, Option("-n", min=1, help="How many articles.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Recommend articles to one reader."""
    from workflows.commands.find import find_model

    ids = [article.strip() for article in history.split(",") if article.strip()]
    answer = _answer(find_model(model, "nrms", batch=False).load(), history=ids, n=count)
    if as_json:
        print_json(answer.model_dump(mode="json"))
        return

    if answer.unknown_ids:
        warn(f"These ids are not in the model's catalogue: {', '.join(answer.unknown_ids)}")
    if answer.fallback:
        note("The reader has no known clicks, so these are the popular articles.")
    print_table(["id", "score", "title"], ((item.id, item.score, item.title) for item in answer.items))


def describe(
    model: Model,
    title: Annotated[str | None, Argument(metavar="TITLE", help="The product's title.")] = None,
    attributes: Annotated[list[str] | None, Option("--attribute", metavar="KEY=VALUE", help="Repeatable.")] = None,
    aspect: Annotated[str | None, Option(help="What to dwell on. `models show` lists the choices.")] = None,
    user_category: Annotated[str | None, Option(help="Whom to write for.")] = None,
    count: Annotated[int, Option("-n", min=1, help="How many different descriptions.")] = 1,
    seed: Annotated[int, Option(min=0, help="The same seed gives the same text.")] = 0,
    max_length: MaxLength = None,
    banned: Annotated[list[str] | None, Option("--ban", metavar="PHRASE", help="Repeatable.")] = None,
    guard: Annotated[bool | None, Option("--guard/--no-guard", help="Block unsupported claims.")] = None,
    strict: Strict = False,
    knowledge: Knowledge = None,
    int8: Int8 = False,
    as_json: AsJson = False,
) -> None:
    """Write descriptions of one product."""
    from workflows.commands.find import find_model

    predictor = find_model(model, "kobe", knowledge, batch=False, int8=int8).load()
    answer = _answer(
        predictor,
        title=title,
        attributes=pairs(attributes, "--attribute", "KEY=VALUE") or None,
        max_length=max_length,
        banned=banned or [],
        guard=guard,
        strict=strict,
        aspect=aspect,
        user_category=user_category,
        n=count,
        seed=seed,
    )
    if as_json:
        print_json(answer.model_dump())
        return

    for warning in answer.warnings:
        warn(warning)
    for description in answer.descriptions:
        for claim in description.unsupported:
            warn(f"Nothing in the title or attributes supports the {claim.kind} {claim.text}.")
    for field in answer.guessed:
        note(f"Picked the {field} {getattr(answer, field)}.")
    for fact in answer.facts:
        note(f"Fact: {fact.entity}: {fact.text}")
    print("\n".join(description.text for description in answer.descriptions))


def _answer(predictor: "Predictor", **fields: Any) -> Any:
    """Builds one request from these fields, checks it, and returns the predictor's answer."""
    from pydantic import ValidationError

    from serve.schemas import explain

    try:
        request = predictor.request_type(**fields)
    except ValidationError as error:
        raise InputError(f"{explain(error.errors())}. Change that argument.") from None
    predictor.check(request)
    return predictor.answer([request])[0]
