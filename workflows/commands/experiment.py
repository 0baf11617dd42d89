"""`copydesk experiment`: turns flags into an experiment's design, and opens the server's store of them."""

import math
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from serve.db.experiments import ExperimentStore
from serve.experiments.design import BASELINES, Arm, Experiment
from workflows import environment
from workflows.errors import InputError, suggest

_NAME = re.compile(r"\w[\w.-]{0,63}")


@contextmanager
def experiment_store() -> Iterator[ExperimentStore]:
    with environment.database() as database:
        yield ExperimentStore(database)


def design(name: str, arms: Sequence[str], shares: Sequence[str]) -> Experiment:
    """Checks the flags, and fixes each model to the version that it names now."""
    models = _by_label(arms, "--arm", "MODEL")
    if len(models) < 2:
        raise InputError("An experiment needs two arms or more, as in --arm control=most-read --arm model=nrms.")
    for each in (name, *models):
        if not _NAME.fullmatch(each):
            raise InputError(f"{each!r} cannot name an experiment or an arm. Use up to 64 letters, digits, . _ and -.")
    split = _shares(list(models), _by_label(shares, "--share", "PERCENT"))
    return Experiment(name, tuple(Arm(label, _fixed(models[label]), split[label]) for label in models), time.time())


def _by_label(given: Sequence[str], flag: str, meaning: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for each in given:
        label, _, value = each.partition("=")
        if not value:
            raise InputError(f"{flag} {each} lacks a part. Give {flag} LABEL={meaning}.")
        if label in found:
            raise InputError(f"{flag} has the label {label} twice. Give each arm its own.")
        found[label] = value
    return found


def _shares(labels: list[str], percents: dict[str, str]) -> dict[str, float]:
    """Gives the arms without a share of their own equal parts of the rest."""
    shares = {}
    for label, percent in percents.items():
        if label not in labels:
            raise InputError(f"--share names {label}, which is no arm. {suggest(label, labels)}")
        if not re.fullmatch(r"[0-9]{1,2}(\.[0-9]+)?%?", percent) or (share := float(percent.rstrip("%"))) < 1:
            raise InputError(f"--share {label}={percent} is out of range. Give a percentage from 1 to 99.")
        shares[label] = share / 100

    others = [label for label in labels if label not in shares]
    rest = round(1 - sum(shares.values()), 9)
    if rest <= 0 if others else not math.isclose(rest, 0, abs_tol=0.002):
        raise InputError(f"The shares add up to {1 - rest:.1%}. Make them 100%, and leave some for each arm.")
    return shares | {label: rest / len(others) for label in others}


def _fixed(model: str) -> str:
    return model if model in BASELINES else environment.models().locate(model).require("nrms").reference
