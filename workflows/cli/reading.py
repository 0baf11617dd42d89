"""The flags of every command that reads users' files."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

from typer import Option

from workflows.errors import InputError
from workflows.intake.options import DateOrder, ReadOptions


def _flag(kind: Any, name: str, metavar: str | None, text: str) -> Any:
    return Annotated[kind | None, Option(name, metavar=metavar, help=text, rich_help_panel="Reading files")]


_FLAGS = {
    "columns": _flag(list[str], "--column", "ROLE=NAME", "A role's column, such as title=Headline. Repeatable."),
    "encoding": _flag(str, "--encoding", "NAME", "For files that are not Unicode. Default: GBK or Windows-1252."),
    "date_order": _flag(DateOrder, "--date-order", None, "For dates such as 03/04/2025."),
    "timezone": _flag(str, "--timezone", "ZONE", "For times without one, such as Asia/Shanghai. Default: UTC."),
    "sheet": _flag(str, "--sheet", "NAME", "A workbook's sheet. Default: the one with known column names."),
    "skip_bad_rows": _flag(str, "--skip-bad-rows", "FILE", "Go on without bad rows, and write them to this .jsonl."),
}


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Turns a command's keyword `read` into those flags."""

    @functools.wraps(command)
    def with_flags(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in _FLAGS}
        given["columns"] = pairs(given["columns"], "--column", "ROLE=NAME")
        command(**arguments, read=ReadOptions(**given))

    own = [each for each in inspect.signature(command).parameters.values() if each.name != "read"]
    flags = [
        inspect.Parameter(n, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=a) for n, a in _FLAGS.items()
    ]
    with_flags.__signature__ = inspect.Signature([*own, *flags])  # type: ignore[attr-defined]
    with_flags.__annotations__ = {each.name: each.annotation for each in (*own, *flags)}
    return with_flags


def pairs(given: list[str] | None, flag: str, form: str) -> dict[str, str]:
    for each in given or []:
        if "=" not in each:
            raise InputError(f"{flag} {each} has no value. Write {form}.")
    return {key.strip(): value.strip() for key, _, value in (each.partition("=") for each in given or [])}
