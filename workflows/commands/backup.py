"""`copydesk backup` and `restore`: copy the database and a local registry to a folder, and back."""

import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from modeling.manifest import seal, verify
from serve.db.copying import copy_database, copy_sqlite, is_empty, open_file
from serve.db.engine import VARIABLE
from serve.registry.layout import ARTIFACTS, DATABASE
from workflows import environment
from workflows.errors import InputError
from workflows.terminal import warn

FORMAT = 1
LOCK = "backup-and-prune"

_NEWSROOM = "newsroom.db"
_FOLDERS = (ARTIFACTS, environment.REPORTS)


@dataclass(frozen=True)
class Copied:
    """What `backup` or `restore` copied. The fields are keys of their `--json` output."""

    folder: str
    database: str
    has_models: bool


def back_up(path: str) -> Copied:
    """Writes a backup, whole or not at all, while servers and training go on."""
    folder, home = Path(path).expanduser().resolve(), environment.home()
    if "://" in path or folder.exists() or any(folder.is_relative_to(home / name) for name in _FOLDERS):
        raise InputError(f"Cannot back up to {path}. Give a new folder on this machine, outside {home}.")
    has_models = _has_local_registry() and (home / DATABASE).is_file()

    with environment.database() as database, database.exclusive(LOCK):
        if is_empty(database):
            if not has_models:
                raise InputError(f"Neither {home} nor {database} holds anything. Check COPYDESK_HOME.")
            warn(f"{database} is empty. If the server has another database, set {VARIABLE} and back up again.")
        if not has_models:
            warn(f"{home} does not hold the registry, so the backup has no models. Back up MLflow by its own means.")
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=f".{folder.name}-") as scratch:
            (draft := Path(scratch, "backup")).mkdir(mode=0o700)  # It holds readers' histories.
            with open_file(draft / _NEWSROOM) as copy:
                copy_database(database, copy)
            (draft / f"{_NEWSROOM}.lock").unlink(missing_ok=True)
            if has_models:  # A version's files are written before it is registered, so they are copied after it.
                copy_sqlite(home / DATABASE, draft / DATABASE)
                _copy_folders(home, draft)
            seal(draft, "backup", FORMAT)
            draft.rename(folder)
        return Copied(str(folder), str(database), has_models)


def restore(path: str) -> Copied:
    """Fills an installation that holds nothing yet. The backup is only read."""
    folder, home = Path(path).expanduser().resolve(), environment.home()
    has_models = DATABASE in verify(folder, "backup", FORMAT)["sha256"]
    if home.is_relative_to(folder):
        raise InputError(f"{home} is in the backup itself. Set COPYDESK_HOME to a new folder.")
    if has_models and not _has_local_registry():
        raise InputError(
            "This backup's models go into COPYDESK_HOME. Unset MLFLOW_TRACKING_URI and MLFLOW_REGISTRY_URI."
        )
    if has_models and (home / DATABASE).exists() and environment.models().registry().versions():
        raise InputError(f"{home} has models, and nothing is overwritten. Set COPYDESK_HOME to a new folder.")

    home.mkdir(parents=True, exist_ok=True)
    with environment.database() as database, database.exclusive(LOCK), tempfile.TemporaryDirectory(dir=home) as scratch:
        if not is_empty(database):
            raise InputError(f"{database} holds data, and nothing is overwritten. Restore into a new database.")
        if has_models:  # The long steps come first, while an interrupted restore can still be run again.
            _copy_folders(folder, home)
        with open_file(Path(shutil.copyfile(folder / _NEWSROOM, Path(scratch, _NEWSROOM)))) as migrated:
            copy_database(migrated, database)
        if has_models:
            Path(shutil.copyfile(folder / DATABASE, Path(scratch, DATABASE))).replace(home / DATABASE)
            environment.models().registry()  # This gives MLflow the new paths.
        return Copied(str(folder), str(database), has_models)


def _has_local_registry() -> bool:
    models = environment.models()
    return models.database == models.home / DATABASE and not models.registry_uri


def _copy_folders(source: Path, target: Path) -> None:
    """Copies the models and the reports. Files that are links to one another stay so."""
    copied: dict[tuple[int, int], str] = {}

    def copy(file: str, to: str) -> None:
        facts = Path(file).stat()
        Path(to).unlink(missing_ok=True)
        first = copied.setdefault((facts.st_dev, facts.st_ino), to)
        try:
            os.link(first, to)
        except OSError:  # This is the first of its kind, or the file system has no links.
            shutil.copyfile(file, to)

    for name in _FOLDERS:
        if (source / name).is_dir():
            shutil.copytree(source / name, target / name, copy_function=copy, dirs_exist_ok=True)
