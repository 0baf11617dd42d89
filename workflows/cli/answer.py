"""The `recommend` and `describe` commands, which answer one request without a server."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from workflows.cli.options import (
    AsJson,
    Banned,
    Bullets,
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
)
from workflows.cli.output import print_json, print_table
from workflows.cli.request_flags import checked_fields
from workflows.errors import InputError
from workflows.terminal import note, warn

if TYPE_CHECKING:
    from serve.predictors import Predictor
    from serve.schemas import Description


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

    options = checked_fields(banned=banned, tone=tone, language=language, keywords=keywords, bullets=bullets, seo=seo)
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
