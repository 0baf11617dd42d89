"""Checks the flags that `predict` and `describe` pass on as fields of a description request."""

from typing import Any

from workflows.errors import InputError

_FLAGS_NAMED_OTHERWISE = {"banned": "--ban", "keywords": "--keyword"}


def only_given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None and value is not False}


def flag_of(field: str) -> str:
    return _FLAGS_NAMED_OTHERWISE.get(field, f"--{field.replace('_', '-')}")


def checked_fields(**fields: Any) -> dict[str, Any]:
    """Returns those fields of a description request that were given, or raises an error that names a bad one's flag."""
    from pydantic import ValidationError

    from serve.schemas import DescribeRequest

    given = only_given(**fields)
    try:
        DescribeRequest(title="any product", **given)
    except ValidationError as error:
        first = error.errors()[0]
        problem = "It must be one line of text" if first["type"] == "string_pattern_mismatch" else first["msg"]
        raise InputError(f"{flag_of(str(first['loc'][0]))}: {problem}. Change that argument.") from None
    return given
