"""The `search` section of a config file: the ranges that `copydesk tune` tries."""

from collections.abc import Callable, Sequence
from typing import Any

from ray import tune
from ray.tune.search.sample import Domain

from workflows.errors import InputError
from workflows.stages.config import SEARCH, Override, RunConfig, flatten
from workflows.stages.spec import ModelSpec

_SHARED_SECTIONS = ("cluster.", "data.")
_FORMS = "Write a list of choices, {range: [LOW, HIGH]} or {log: [LOW, HIGH]}."

Draft = Callable[[list[Override]], RunConfig]


def search_space(spec: ModelSpec, ranges: Sequence[Override], draft: Draft) -> dict[str, Domain]:
    """Returns Ray Tune's domain for each searched setting.

    `draft` checks each choice and each end of a range, so that no trial finds a typo.
    """
    if not ranges:
        raise InputError(
            "There is nothing to search. Give --config a file with a section such as "
            "`search: {train.learning_rate: {log: [0.0001, 0.01]}}`."
        )
    return {each.key.removeprefix(SEARCH): _domain(spec, each, draft) for each in ranges}


def _domain(spec: ModelSpec, wanted: Override, draft: Draft) -> Domain:
    key = wanted.key.removeprefix(SEARCH)
    form = wanted.value
    if key.startswith(_SHARED_SECTIONS) or key in spec.unsearchable:
        raise InputError(
            f"{wanted.origin}: {key} cannot be searched, as all trials share it. Tune once for each value."
        )

    def checked(values: list[Any]) -> list[Any]:
        return [flatten(draft([Override(key, value, wanted.origin)]))[key] for value in values]

    if isinstance(form, list) and form:
        return tune.choice(checked(form))

    scale, ends = next(iter(form.items())) if isinstance(form, dict) and len(form) == 1 else (None, None)
    if scale in ("range", "log") and isinstance(ends, list) and len(ends) == 2:
        low, high = checked(ends)
        if type(low) is type(high) and type(low) in (int, float) and low < high and (low > 0 or scale == "range"):
            if isinstance(low, int):
                return tune.lograndint(low, high + 1) if scale == "log" else tune.randint(low, high + 1)
            return tune.loguniform(low, high) if scale == "log" else tune.uniform(low, high)
    raise InputError(f"{wanted.origin}: the search for {key} is {form!r}. {_FORMS}")
