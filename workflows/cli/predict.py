"""The `evaluate`, `predict`, `recommend` and `describe` commands, which use a model without a server."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from workflows.cli.options import (
    AsJson,
    Banned,
    Bullets,
    DataPath,
    Int8,
    Keywords,
    Knowledge,
    Language,
    MaxLength,
    Model,
    Seo,
    Strict,
    Tone,
    pairs,
    reads_files,
)
from workflows.cli.output import print_evaluation, print_json, print_statuses, print_table, stdout_reserved
from workflows.errors import InputError
from workflows.files.options import ReadOptions
from workflows.terminal import note, warn

if TYPE_CHECKING:
    from serve.predictors import Predictor
    from serve.schemas import Description
    from workflows.commands.predict import Written

_FLAGS_NAMED_OTHERWISE = {"banned": "--ban", "keywords": "--keyword"}


@reads_files
def evaluate(
    model: Model,
    data: DataPath,
    knowledge: Knowledge = None,
    int8: Int8 = False,
    bertscore: Annotated[str | None, Option(metavar="ENCODER", help="KOBE: add BERTScore, by this model.")] = None,
    judge: Annotated[
        str | None, Option(metavar="MODEL", help="KOBE: judge claims by this entailment model, or auto.")
    ] = None,
    as_json: AsJson = False,
    *,
    read: ReadOptions,
) -> None:
    """Score a model on labelled data, beside baselines."""
    from workflows.cluster.executor import parallel_reading
    from workflows.commands.evaluate import evaluate
    from workflows.commands.find import find_model

    with stdout_reserved(), parallel_reading(read) as context:
        found = find_model(model, "kobe" if bertscore or judge else None, knowledge, batch=True, int8=int8)
        evaluation = evaluate(found, data, context, bertscore, judge)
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
    output: Annotated[
        str,
        Option(metavar="FILE", help="NRMS: .txt, or .zip to submit. KOBE: .jsonl, .csv or .xlsx; in place, as --data."),
    ],
    feed: Annotated[bool, Option("--feed", help="NRMS: write each visit's feed to a .jsonl, in time order.")] = False,
    since: Annotated[
        str | None, Option(metavar="TIME", help="With --feed: an ISO date or time, or epoch seconds.")
    ] = None,
    in_place: Annotated[
        bool, Option("--in-place", help="KOBE: put each text that is ok in the shop's own column, and add no column.")
    ] = False,
    only_empty: Annotated[bool, Option("--only-empty", help="KOBE: leave the rows that have a text.")] = False,
    max_length: MaxLength = None,
    strict: Strict = False,
    banned: Banned = None,
    tone: Tone = None,
    language: Language = None,
    keywords: Keywords = None,
    bullets: Bullets = None,
    seo: Seo = False,
    knowledge: Knowledge = None,
    int8: Int8 = False,
    as_json: AsJson = False,
    *,
    read: ReadOptions,
) -> None:
    """Answer every row of a data set, in order. Labels are not needed."""
    from workflows.cluster.executor import parallel_reading
    from workflows.commands.find import find_model
    from workflows.commands.predict import predict_feeds, predict_ranks, predict_texts
    from workflows.storage import Location

    if since and not feed:
        raise InputError("--since is for --feed. Give that too, or leave it out.")
    options = _checked(
        max_length=max_length,
        strict=strict,
        banned=banned,
        tone=tone,
        language=language,
        keywords=keywords,
        bullets=bullets,
        seo=seo,
    )
    for_kobe = ", ".join(map(_flag, options | _given(in_place=in_place, only_empty=only_empty)))
    if feed and for_kobe:
        raise InputError(f"--feed is for NRMS, and {for_kobe} for KOBE. Leave one out.")

    written = None
    with stdout_reserved(), parallel_reading(read) as context:
        target = Location.parse(output)
        if feed:
            rows = predict_feeds(find_model(model, "nrms", knowledge, batch=True), data, since, target, context)
        else:
            found = find_model(model, None, knowledge, batch=True, int8=int8)
            if found.kind == "kobe":
                written = predict_texts(found, data, target, context, options, in_place, only_empty)
                rows = written.rows
            elif for_kobe:
                raise InputError(f"{model} is an NRMS model, and only KOBE takes {for_kobe}. Leave that out.")
            else:
                rows = predict_ranks(found, data, target, context)
    if as_json:
        print_json({"rows": rows, "output": str(target)} | (asdict(written) if written else {}))
        return
    print(f"Wrote {target}." if in_place else f"Wrote {rows:,} answers to {target}.")
    if written:
        _print_counts(written)


def _print_counts(written: "Written") -> None:
    if written.skipped:
        print(f"Skipped {written.skipped:,} product(s) that need no text.")
    if written.review_file:
        print(
            f"The products without a text that is ok were left as they were, and are listed in {written.review_file}."
        )
    print_statuses(written.statuses)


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
    attributes: Annotated[
        list[str] | None, Option("--attribute", metavar="KEY=VALUE", help="A fact about the product. Repeatable.")
    ] = None,
    aspect: Annotated[str | None, Option(help="What to dwell on. `models show` lists the choices.")] = None,
    user_category: Annotated[str | None, Option(help="Whom to write for.")] = None,
    count: Annotated[int, Option("-n", min=1, help="How many different descriptions.")] = 1,
    seed: Annotated[int, Option(min=0, help="The same seed gives the same text.")] = 0,
    max_length: MaxLength = None,
    banned: Banned = None,
    tone: Tone = None,
    language: Language = None,
    keywords: Keywords = None,
    bullets: Bullets = None,
    seo: Seo = False,
    guard: Annotated[bool | None, Option("--guard/--no-guard", help="Block unsupported claims.")] = None,
    strict: Strict = False,
    knowledge: Knowledge = None,
    int8: Int8 = False,
    as_json: AsJson = False,
) -> None:
    """Write descriptions of one product."""
    from workflows.commands.find import find_model
    from workflows.products.answers import objection

    options = _checked(banned=banned, tone=tone, language=language, keywords=keywords, bullets=bullets, seo=seo)
    predictor = find_model(model, "kobe", knowledge, batch=False, int8=int8).load()
    answer = _answer(
        predictor,
        title=title,
        attributes=pairs(attributes, "--attribute", "KEY=VALUE") or None,
        max_length=max_length,
        guard=guard,
        strict=strict,
        aspect=aspect,
        user_category=user_category,
        n=count,
        seed=seed,
        **options,
    )
    if as_json:
        print_json(answer.model_dump())
        return

    for warning in answer.warnings:
        warn(warning)
    for description in answer.descriptions:
        for warning in description.warnings:
            warn(warning)
        for claim in description.unsupported:
            if claim.kind == "contradiction":
                warn(objection(claim.model_dump()))
            else:
                warn(f"Nothing in the title or attributes supports the {claim.kind} {claim.text}.")
    for field in answer.guessed:
        note(f"Picked the {field} {getattr(answer, field)}.")
    for fact in answer.facts:
        note(f"Fact: {fact.entity}: {fact.text}")
    note(f"Status: {', '.join(description.status for description in answer.descriptions) or 'none'}.")
    print("\n".join(line for description in answer.descriptions for line in _lines(description)))


def _lines(description: "Description") -> list[str]:
    lines = [description.text, *(f"- {bullet}" for bullet in description.bullets)]
    seo = {"SEO title": description.seo_title, "Meta description": description.meta_description}
    return lines + [f"{name}: {text}" for name, text in seo.items() if text]


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None and value is not False}


def _flag(field: str) -> str:
    return _FLAGS_NAMED_OTHERWISE.get(field, f"--{field.replace('_', '-')}")


def _checked(**fields: Any) -> dict[str, Any]:
    """Returns those fields of a description request that were given, or raises an error that names a bad one's flag."""
    from pydantic import ValidationError

    from serve.schemas import DescribeRequest

    given = _given(**fields)
    try:
        DescribeRequest(title="any product", **given)
    except ValidationError as error:
        first = error.errors()[0]
        problem = "It must be one line of text" if first["type"] == "string_pattern_mismatch" else first["msg"]
        raise InputError(f"{_flag(str(first['loc'][0]))}: {problem}. Change that argument.") from None
    return given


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
