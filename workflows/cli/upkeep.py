"""The `retrain`, `prune`, `backup` and `restore` commands, which keep an installation going."""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

from serve.registry.references import Reference
from workflows import environment
from workflows.cli.options import AsJson, Assignments, ConfigFile
from workflows.cli.output import print_json, stdout_reserved
from workflows.errors import InputError

KeepLog = Annotated[int | None, Option(metavar="DAYS", min=3, max=36_500, help="Delete older impressions and clicks.")]
KeepVersions = Annotated[int | None, Option(metavar="N", min=1, help="Delete older versions that nothing needs.")]
KeepCache = Annotated[
    int | None, Option(metavar="DAYS", min=1, max=36_500, help="Delete older caches and checkpoints.")
]
Folder = Annotated[str, Argument(metavar="FOLDER", help="The backup's folder, on this machine.")]


def retrain(
    name: Annotated[str, Argument(metavar="NAME", help="A registered recommender.")] = "nrms",
    days: Annotated[int, Option(min=1, max=36_500, help="Train on this many days of the log.")] = 14,
    min_clicks: Annotated[int, Option(min=1, help="With fewer clicks since the champion, train nothing.")] = 100,
    config: ConfigFile = None,
    assignments: Assignments = None,
    keep_log: KeepLog = None,
    keep_versions: KeepVersions = None,
    keep_cache: KeepCache = None,
    as_json: AsJson = False,
) -> None:
    """Fine-tune the champion on the server's log, promote the result unless it is worse, and prune. For cron."""
    from workflows.commands.prune import Retention
    from workflows.commands.retrain import Retrained, retrain
    from workflows.files.options import ReadOptions
    from workflows.stages.config import read_overrides, take_outer_settings

    result = Retrained(name)
    try:
        _require_plain(name)
        overrides, _, _ = take_outer_settings(read_overrides(config, assignments or [], {}), None, ReadOptions())
        with stdout_reserved():
            retrain(result, days, min_clicks, overrides, Retention(keep_log, keep_versions, keep_cache))
    except BaseException as error:
        result.outcome, result.reason = "failed", str(error) or "It was interrupted."
        raise
    finally:
        if as_json:
            print_json(asdict(result))
        elif result.champion:
            verb = "is the new" if result.champion == result.candidate else "stays the"
            reason = "The run failed." if result.outcome == "failed" else result.reason
            print(*filter(None, [f"{name}/{result.champion} {verb} champion.", reason, result.pruned]))


def prune(
    names: Annotated[list[str] | None, Argument(metavar="[NAME]...", help="The models for --keep-versions.")] = None,
    keep_log: KeepLog = None,
    keep_versions: KeepVersions = None,
    keep_cache: KeepCache = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would be removed.")] = False,
    as_json: AsJson = False,
) -> None:
    """Remove what is older than you want to keep, but nothing that a server, an experiment or a rollback needs."""
    if not (keep_log or keep_versions or keep_cache):
        raise InputError("Nothing is pruned unasked. Give --keep-log, --keep-versions or --keep-cache.")
    if bool(names) != bool(keep_versions):
        raise InputError("--keep-versions and the models' names go together, as in `prune nrms --keep-versions 5`.")

    from workflows.commands.prune import Retention, prune

    models = list(dict.fromkeys(map(_require_plain, names or [])))
    with stdout_reserved(), environment.database() as database:
        pruned = prune(database, models, Retention(keep_log, keep_versions, keep_cache), dry_run)
    if as_json:
        print_json(asdict(pruned))
    else:
        print(*pruned.versions, *pruned.caches, pruned, sep="\n")


def backup(folder: Folder, as_json: AsJson = False) -> None:
    """Copy the database and the local registry into a new folder. Servers may keep running."""
    from workflows.commands.backup import back_up

    with stdout_reserved():
        copied = back_up(folder)
    if as_json:
        print_json(asdict(copied))
    else:
        print(f"Backed up {copied.database}{' and the models' if copied.has_models else ''} to {copied.folder}.")


def restore(folder: Folder, as_json: AsJson = False) -> None:
    """Fill a new COPYDESK_HOME and database from a backup."""
    from workflows.commands.backup import restore

    with stdout_reserved():
        copied = restore(folder)
    if as_json:
        print_json(asdict(copied))
    else:
        print(f"Restored {copied.database}{' and the models' if copied.has_models else ''} from {copied.folder}.")


def _require_plain(name: str) -> str:
    if (plain := Reference.parse(name).name) != name:
        raise InputError(f"{name} names one version. Give the model's name alone: {plain}.")
    return name
