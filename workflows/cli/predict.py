"""The `evaluate` and `predict` commands, which run a model over a data set."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Option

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
    reads_files,
)
from workflows.cli.output import print_evaluation, print_json, print_statuses, stdout_reserved
from workflows.cli.request_flags import checked_fields, flag_of, only_given
from workflows.errors import InputError
from workflows.files.options import ReadOptions
from workflows.terminal import warn

if TYPE_CHECKING:
    from workflows.commands.predict import Written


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
    options = checked_fields(
        max_length=max_length,
        strict=strict,
        banned=banned,
        tone=tone,
        language=language,
        keywords=keywords,
        bullets=bullets,
        seo=seo,
    )
    for_kobe = ", ".join(map(flag_of, options | only_given(in_place=in_place, only_empty=only_empty)))
    if feed and for_kobe:
        raise InputError(f"--feed is for NRMS, and {for_kobe} for KOBE. Leave one out.")

    written = None
    with stdout_reserved(), parallel_reading(read) as context:
        target = Location.parse(output)
        if feed:
            rows = predict_feeds(
                find_model(model, "nrms", knowledge, batch=True, int8=int8), data, since, target, context
            )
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
