"""`copydesk retrain`: fine-tunes the champion on the server's log, promotes through the gate, and prunes."""

import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from serve.db import export
from serve.db.engine import Database
from serve.registry.client import Version
from serve.registry.references import Reference
from workflows import environment
from workflows.cluster.executor import parallel_reading
from workflows.commands.promote import Promotion, promote
from workflows.commands.prune import Pruned, Retention, prune, require_servers_database
from workflows.commands.request import TrainRequest
from workflows.commands.train import train
from workflows.errors import EXPECTED, InputError
from workflows.files.options import ReadOptions
from workflows.stages.config import Override


@dataclass
class Retrained:
    """How far a run has come. The fields are keys of the `--json` output."""

    name: str
    outcome: Literal["promoted", "kept", "failed"] = "failed"
    reason: str = ""
    champion: int | None = None
    candidate: int | None = None
    promotion: Promotion | None = None
    pruned: Pruned | None = None


def retrain(result: Retrained, days: int, fewest_clicks: int, overrides: list[Override], keep: Retention) -> None:
    """Fills in the result step by step, so that it also tells what a failed run has done."""
    with environment.database() as database, database.exclusive("retrain"):
        champion = environment.models().registry().find(Reference(result.name))
        if champion.kind != "nrms":
            raise InputError(f"{champion.name} does not learn from clicks. Run `copydesk train kobe --data approved`.")
        require_servers_database(database)
        result.champion = champion.version
        try:
            _train_and_promote(result, champion, database, days, fewest_clicks, overrides)
        except (*EXPECTED, OSError):
            with suppress(*EXPECTED, OSError):  # Retention still applies, and a full disk may be the cause.
                _prune(result, database, keep)
            raise
        _prune(result, database, keep)


def _prune(result: Retrained, database: Database, keep: Retention) -> None:
    if keep != Retention():
        result.pruned = prune(database, [result.name], keep, dry_run=False)


def _train_and_promote(
    result: Retrained, champion: Version, database: Database, days: int, fewest_clicks: int, overrides: list[Override]
) -> None:
    name = champion.name
    since = max(datetime.fromisoformat(champion.created).timestamp(), time.time() - 86_400 * days)
    if (clicks := export.clicks_since(database, since)) < fewest_clicks:
        result.outcome = "kept"
        result.reason = f"{database} has {clicks:,} new clicks, and --min-clicks is {fewest_clicks:,}."
        return

    trained = train(TrainRequest("nrms", name, f"served:{days}", init=champion.label, overrides=overrides))
    result.candidate = trained.version
    with parallel_reading(ReadOptions()) as context:
        promotion = promote(f"{name}/{trained.version}", None, None, False, context, needs_evidence=True)
    result.promotion = promotion
    result.outcome = "promoted" if promotion.promoted else "kept"
    result.champion = trained.version if promotion.promoted else promotion.champion_before
    result.reason = " ".join(
        [*(f"The candidate's {each}." for each in promotion.comparisons), promotion.note or ""]
    ).strip()
