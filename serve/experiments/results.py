"""Reads an experiment's outcome from the log, and says what it shows."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime

from pydantic import BaseModel

from serve.db.attribution import with_clicks
from serve.db.engine import Database
from serve.db.experiments import ExperimentStore
from serve.db.tables import clicks, impressions
from serve.experiments import statistics
from serve.experiments.design import Experiment
from serve.experiments.statistics import Rate
from serve.experiments.tally import Tally
from serve.schemas import moment_of

_AT_ONCE = 10_000


class ArmResult(BaseModel):
    model: str
    share: float
    users: int
    impressions: int
    clicks: int
    click_rate: float | None
    lift: float | None = None  # The control has neither of these.
    lift_interval: tuple[float, float] | None = None


class Results(BaseModel):
    name: str
    started_at: datetime | None
    stopped_at: datetime | None
    arms: dict[str, ArmResult]
    winner: str | None = None
    sizes_mismatch: bool = False
    more_users_needed: int | None = None
    verdict: str


def results_of(experiment: Experiment, database: Database) -> Results:
    kept = ExperimentStore(database).counts(experiment.name)
    return judge(experiment, [Rate(**each) for each in kept] if kept else _rates(experiment, database))


def keep_results(experiment: Experiment, database: Database) -> None:
    """Stores a stopped experiment's totals, so that its results outlast its part of the log."""
    store = ExperimentStore(database)
    if not store.counts(experiment.name):
        store.keep_counts(experiment.name, list(map(asdict, _rates(experiment, database))))


def _rates(experiment: Experiment, database: Database) -> list[Rate]:
    """Counts each reader's impressions, and the items of those that were clicked."""
    tallies: dict[str, Tally] = defaultdict(Tally)
    columns, its_own = impressions.c["reader", "arm"], impressions.c.experiment == experiment.name
    for page in with_clicks(database, experiment.logged_from, _AT_ONCE, columns, its_own, ~clicks.c.imported):
        for impression, its_clicks in page:
            tallies[impression.arm].add(impression.reader, its_clicks.values())
    return [tallies[arm.label].rate() for arm in experiment.arms]


def judge(experiment: Experiment, rates: Sequence[Rate]) -> Results:
    """Sets each arm beside the control, and names the winner or what is still missing."""
    arms = {}
    for arm, rate, (to_control, *_) in zip(experiment.arms, rates, statistics.comparisons(rates), strict=True):
        arms[arm.label] = result = ArmResult(
            model=arm.model,
            share=arm.share,
            users=rate.users,
            impressions=rate.impressions,
            clicks=rate.clicks,
            click_rate=rate.value if rate.users else None,
        )
        if arm != experiment.arms[0]:
            result.lift, result.lift_interval = to_control.lift, to_control.interval

    return Results(
        name=experiment.name,
        started_at=moment_of(experiment.started),
        stopped_at=moment_of(experiment.stopped),
        arms=arms,
        **_conclusion(experiment, rates),
    )


def _conclusion(experiment: Experiment, rates: Sequence[Rate]) -> dict:
    users = [rate.users for rate in rates]
    if not any(users):
        return {"verdict": "No reader has been in it. Only logged requests that name a `user` take part."}
    if statistics.sizes_mismatch(users, [arm.share for arm in experiment.arms]):
        verdict = "The arms' sizes do not fit their shares, so no result can be trusted. Look for lost impressions."
        return {"sizes_mismatch": True, "verdict": verdict}
    if (best := statistics.winner(rates)) is not None:
        label = experiment.arms[best].label
        return {"winner": label, "verdict": f"{label} wins: it gets more clicks than each other arm."}

    leader = max(range(len(rates)), key=lambda at: rates[at].value)
    growth = max(each.growth_needed for at, each in enumerate(statistics.comparisons(rates)[leader]) if at != leader)
    if math.isinf(growth):
        return {"verdict": "No winner: there are too few readers or clicks to tell. Clicks go to POST /v1/clicks."}
    if growth == 1:
        return {"verdict": "No winner: the best arms are too close to tell apart."}
    more = math.ceil(float(f"{(growth - 1) * sum(users):.2g}"))
    verdict = f"No winner. If {experiment.arms[leader].label} keeps its lead, that takes about {more:,} more readers."
    return {"more_users_needed": more, "verdict": verdict}
