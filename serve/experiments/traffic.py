"""Sums up the last days of the log: click rates by several groupings, and the age and coverage of what was shown."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime

import numpy as np
import sqlalchemy as sa
from pydantic import BaseModel, Field

from serve.db.attribution import with_clicks
from serve.db.engine import Database
from serve.db.experiments import ExperimentStore
from serve.db.tables import clicks, impressions
from serve.experiments.statistics import Rate
from serve.experiments.tally import Tally

MOST_IMPRESSIONS = 100_000

_DAY_S = 86_400
_AT_ONCE = 2000
_MOST_GROUPS = 100
_COLUMNS = impressions.c["reader", "experiment", "arm", "placement", "model", "sources"]


class Group(BaseModel):
    name: str
    users: int = Field(description="An impression without a user counts as one.")
    impressions: int
    clicks: int
    click_rate: float = Field(description="Clicks for each impression.")
    interval: tuple[float, float] | None = Field(description="95%, clustered by reader. Null with too few clicks.")


class Traffic(BaseModel):
    days: list[Group] = Field(description="In UTC, oldest first. The other groupings have their largest first.")
    arms: list[Group]
    placements: list[Group]
    versions: list[Group] = Field(description="Answers of a baseline's arm are under its name.")
    median_age_hours: float | None = Field(description="Of the dated items, at the time when they were shown.")
    coverage: float | None = Field(description="The share of the live items that were shown.")
    sources: dict[str, float] = Field(description="Each source's share of the items that were shown.")
    sampled: float = Field(description="The share of the impressions that was read. All counts are of these alone.")


def traffic_of(database: Database, days: int, published: Mapping[str, float | None], live: set[str]) -> Traffic:
    """Reads today and the days before it."""
    since = (time.time() // _DAY_S - days + 1) * _DAY_S
    sampled, in_sample = _sample(database, since)
    baselines = {
        _arm_name(experiment.name, arm.label): arm.model
        for experiment in ExperimentStore(database).every()
        for arm in experiment.arms
        if arm.baseline
    }

    tallies: dict[str, dict[str, Tally]] = defaultdict(lambda: defaultdict(Tally))  # These are by grouping and group.
    ages: list[float] = []
    seen: set[str] = set()
    sources: Counter[str] = Counter()
    for page in with_clicks(database, since, _AT_ONCE, _COLUMNS, in_sample, ~clicks.c.imported):
        for each, its_clicks in page:
            for grouping, name in _groups_of(each, baselines).items():
                tallies[grouping][name].add(each.reader or each.id, its_clicks.values())
            ages += [each.time - date for item in each.shown if (date := published.get(item) or math.inf) <= each.time]
            seen.update(each.shown)
            sources.update(each.sources or ())

    def groups(grouping: str) -> list[Group]:
        found = (_group(name, tally.rate()) for name, tally in tallies[grouping].items())
        return sorted(found, key=lambda group: -group.impressions)[:_MOST_GROUPS]

    return Traffic(
        days=sorted(groups("day"), key=lambda group: group.name),
        arms=groups("arm"),
        placements=groups("placement"),
        versions=groups("version"),
        median_age_hours=float(np.median(ages)) / 3600 if ages else None,
        coverage=len(seen & live) / len(live) if live else None,
        sources={name: count / sources.total() for name, count in sources.most_common()},
        sampled=sampled,
    )


def _arm_name(experiment: str, arm: str) -> str:
    return f"{experiment}: {arm}"


def _sample(database: Database, since: float) -> tuple[float, sa.ColumnElement[bool]]:
    """Picks about MOST_IMPRESSIONS by the last three digits of their ids, which are random."""
    count = database.count(impressions.c.time >= since)
    below = math.ceil(0x1000 * MOST_IMPRESSIONS / (count or 1))
    if below >= 0x1000:
        return 1, sa.true()
    return below / 0x1000, sa.func.substr(impressions.c.id, 30) < f"{below:03x}"


def _groups_of(impression: sa.Row, baselines: Mapping[str, str]) -> dict[str, str]:
    arm = _arm_name(impression.experiment, impression.arm) if impression.arm else ""
    return {
        "day": datetime.fromtimestamp(impression.time, UTC).date().isoformat(),
        "placement": impression.placement or "",
        "version": baselines.get(arm, impression.model),
        **({"arm": arm} if arm else {}),
    }


def _group(name: str, rate: Rate) -> Group:
    return Group(
        name=name,
        users=rate.users,
        impressions=rate.impressions,
        clicks=rate.clicks,
        click_rate=rate.value,
        interval=rate.interval,
    )
