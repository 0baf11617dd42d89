"""`copydesk prune`: removes the old part of the log, old versions and old caches, as far as it is asked to."""

import os
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from serve.db.copying import is_empty
from serve.db.engine import VARIABLE, Database
from serve.db.experiments import ExperimentStore
from serve.db.in_service import lately_in_service
from serve.db.retention import prune_log
from serve.registry.client import Registry, Version
from serve.registry.references import Reference
from workflows import environment
from workflows.commands.backup import LOCK
from workflows.errors import InputError
from workflows.storage import Location

_DAY_S = 86_400
_CACHES = ("runs", "prepared", "intake", "vectors", "feeds", "predictions", "answers")
_OURS = re.compile(r"(scratch-|encoder-)?[0-9a-f]{20,32}\b.*")  # The storage may hold others' files too.


@dataclass(frozen=True)
class Retention:
    """How much to keep. None keeps everything."""

    log_days: int | None = None
    versions: int | None = None
    cache_days: int | None = None


@dataclass
class Pruned:
    """What was removed, or would be. The fields are keys of the `--json` output."""

    dry_run: bool
    impressions: int = 0
    clicks: int = 0
    versions: list[str] = field(default_factory=list)
    caches: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return (
            f"{'Would remove' if self.dry_run else 'Removed'} {self.impressions:,} impressions, "
            f"{self.clicks:,} clicks, {len(self.versions):,} versions and {len(self.caches):,} cache entries."
        )


def prune(database: Database, names: Sequence[str], keep: Retention, dry_run: bool) -> Pruned:
    """Prunes, and removes versions only of these names."""
    registry = environment.models().registry()
    if names:
        require_servers_database(database)
    for name in names:
        registry.find(Reference(name))  # This refuses a mistyped name before anything is removed.

    with database.exclusive(LOCK):
        rows = prune_log(database, time.time() - _DAY_S * keep.log_days, dry_run) if keep.log_days else {}
        # The log can take minutes, so what is needed is decided only now.
        versions = [each for name in names for each in _spare_versions(registry, database, name, keep.versions)]
        for version in () if dry_run else versions:
            registry.delete(version)
            environment.report_file(version.label).unlink(missing_ok=True)
        caches = _stale_caches(registry, time.time() - _DAY_S * keep.cache_days) if keep.cache_days else []
        for entry in () if dry_run else caches:
            entry.remove()
    return Pruned(dry_run, **rows, versions=[each.label for each in versions], caches=list(map(str, caches)))


def require_servers_database(database: Database) -> None:
    """Refuses an empty default database, since the variable was most likely forgotten, as it easily is under cron."""
    if not os.environ.get(VARIABLE) and is_empty(database):
        raise InputError(
            f"No server has used {database}, so it knows no clicks and no served versions. Set {VARIABLE} as it is "
            f"for `copydesk serve`. If there is no server, set it to sqlite:///{database}."
        )


def _spare_versions(registry: Registry, database: Database, name: str, newest: int | None) -> list[Version]:
    """Lists the versions before the newest that no alias, server, running experiment or next rollback needs."""
    if not newest:
        return []
    running = ExperimentStore(database).running()
    needed = {
        *lately_in_service(database),
        *(arm.model for arm in (running.arms if running else ())),
        *(f"{name}/{number}" for number in registry.former_champions(name)[-1:]),
    }
    return [each for each in registry.versions(name)[:-newest] if not each.aliases and each.label not in needed]


def _stale_caches(registry: Registry, before: float) -> list[Location]:
    """Lists the entries that were not written since a time, except data that a run or a promotion may still read."""
    storage = environment.storage()
    entries = [each for cache in _CACHES for each in (storage / cache).children() if _OURS.fullmatch(each.name)]
    stale = {each.path: each for each in entries if each.last_change() < before}

    unfinished = {each.name for each in entries if each.parent.name == "runs" and each.path not in stale}
    newest = {version.name: version.run_id for version in registry.versions()}
    needed = registry.runs.params_of({*unfinished, *newest.values()}, "prepared")
    return [each for each in stale.values() if each.name not in needed]
