"""Finds the changes to an OpenAPI document that could break a client."""

_WORDING = {"description", "summary", "title"}
_UPPER_LIMITS = {"maximum", "maxItems", "maxLength", "maxProperties"}
_LOWER_LIMITS = {"minimum", "minItems", "minLength", "minProperties"}


def breaking_changes(released, current):
    """Gives the place of each breaking change."""
    return list(_compare(released, current, ""))


def _compare(old, new, place):
    if isinstance(old, dict) and isinstance(new, dict):
        yield from _compare_objects(old, new, place)
    elif isinstance(old, list) and isinstance(new, list):
        for item in old:
            if all(breaking_changes(item, other) for other in new):
                yield f"{place}: {item}"
    elif old != new:
        yield place


def _compare_objects(old, new, place):
    # Request bodies forbid unknown fields. They may not require more, and answers may not promise less.
    if old.get("additionalProperties") is False:
        old, new = dict(old), dict(new)
        if set(new.pop("required", [])) - set(old.pop("required", [])):
            yield f"{place}/required"

    for key in _UPPER_LIMITS & new.keys():
        if key not in old or new[key] < old[key]:
            yield f"{place}/{key}"
    for key in _LOWER_LIMITS & new.keys():
        if key not in old or new[key] > old[key]:
            yield f"{place}/{key}"

    for key, value in old.items():
        if key in _UPPER_LIMITS | _LOWER_LIMITS or (key in _WORDING and isinstance(value, str)):
            continue
        if key in new:
            yield from _compare(value, new[key], f"{place}/{key}")
        else:
            yield f"{place}/{key}"
