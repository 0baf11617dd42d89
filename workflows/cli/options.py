"""Arguments and options that several commands take."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

from typer import Argument, Option

from modeling.bundle import Kind
from workflows.errors import InputError
from workflows.files.options import DateOrder, ReadOptions

Which = Annotated[Kind, Argument(help="nrms ranks news; kobe writes product descriptions.")]
Valid = Annotated[
    str | None, Option(metavar="PATH", help="Validation data. Default: split off from the training data.")
]
Preset = Annotated[
    str | None, Option(help="pretrained, paper or tiny; for KOBE also instruct or small. Default: what suits the data.")
]
Model = Annotated[
    str, Argument(metavar="MODEL", help="NAME (its champion), NAME@ALIAS, NAME/VERSION or a bundle's folder.")
]
DataPath = Annotated[str, Option("--data", metavar="PATH", help="A file, a folder, a glob or a stem.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]
Knowledge = Annotated[
    str | None, Option(metavar="FILE|URL", help="KOBE: a knowledge dump, or a server that `index` has loaded.")
]
Catalogue = Annotated[
    str | None, Option("--nrms", metavar="MODEL", help="The served recommender, for its items, if that is not nrms.")
]
Int8 = Annotated[bool, Option("--int8", help="KOBE on a CPU: faster, with 8-bit products that may change the text.")]
ConfigFile = Annotated[str | None, Option("--config", metavar="FILE", help="Settings in YAML, on top of the preset.")]
Assignments = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="One setting. Repeatable.")]
Workers = Annotated[
    int | None, Option(min=1, help="Training workers. Default: one for each GPU that can be had and fed, or one.")
]
MaxLength = Annotated[int | None, Option(min=1, max=100_000, help="KOBE: in characters. Whole sentences are kept.")]
Strict = Annotated[bool, Option("--strict", help="KOBE: no text rather than one with an unsupported claim.")]
Banned = Annotated[list[str] | None, Option("--ban", metavar="PHRASE", help="KOBE: a phrase to avoid. Repeatable.")]
Tone = Annotated[str | None, Option(help="KOBE: such as playful. Only an instruct model follows it.")]
Language = Annotated[str | None, Option(help="KOBE: such as French. Only an instruct model follows it.")]
Keywords = Annotated[
    list[str] | None, Option("--keyword", metavar="WORD", help="KOBE: a word that must appear. Repeatable.")
]
Bullets = Annotated[int | None, Option(metavar="N", help="KOBE: also list up to this many of the product's facts.")]
Seo = Annotated[bool, Option("--seo", help="KOBE: also write an SEO title and a meta description.")]


def _flag(kind: Any, name: str, metavar: str | None, text: str) -> Any:
    return Annotated[kind | None, Option(name, metavar=metavar, help=text, rich_help_panel="Reading files")]


_FLAGS = {
    "articles": _flag(str, "--articles", "PATH", "NRMS: the table of articles or products. Default: beside the log."),
    "columns": _flag(list[str], "--column", "ROLE=NAME", "A role's column, as title=Headline or title=2. Repeatable."),
    "clicked": _flag(str, "--clicked", "V,V", "NRMS: the values of the event column that are clicks."),
    "shown": _flag(str, "--shown", "V,V", "NRMS: the values of the event column that are showings."),
    "encoding": _flag(str, "--encoding", "NAME", "The encoding of every text file. Default: detected."),
    "date_order": _flag(DateOrder, "--date-order", None, "For dates such as 03/04/2025."),
    "timezone": _flag(str, "--timezone", "ZONE", "For times without one, such as Asia/Shanghai. Default: UTC."),
    "sheet": _flag(str, "--sheet", "NAME", "A workbook's sheet. Default: the one with known column names."),
    "skip_bad_rows": _flag(str, "--skip-bad-rows", "FILE", "Go on without bad rows, and write them to this .jsonl."),
}


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Replaces a command's `read` parameter with the flags for reading files, and passes them on as ReadOptions."""

    @functools.wraps(command)
    def with_flags(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in _FLAGS}
        given["columns"] = pairs(given["columns"], "--column", "ROLE=NAME")
        command(**arguments, read=ReadOptions(**given))

    own = [each for each in inspect.signature(command).parameters.values() if each.name != "read"]
    flags = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in _FLAGS.items()
    ]
    with_flags.__signature__ = inspect.Signature([*own, *flags])  # type: ignore[attr-defined]
    with_flags.__annotations__ = {each.name: each.annotation for each in (*own, *flags)}
    return with_flags


def pairs(given: list[str] | None, flag: str, form: str) -> dict[str, str]:
    """Parses the KEY=VALUE arguments of a repeatable flag. `form` shows in the error how to write one."""
    parsed = {}
    for each in given or []:
        key, equals, value = each.partition("=")
        if not equals:
            raise InputError(f"{flag} {each} has no value. Write {form}.")
        parsed[key.strip()] = value.strip()
    return parsed
