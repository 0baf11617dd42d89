"""Points MLflow's SQLite file at the artifacts beside it, after COPYDESK_HOME was moved or copied.

MLflow stores absolute paths, and has no call that changes them.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

_PATHS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
_OTHER_FOLDERS = "SELECT artifact_location FROM experiments WHERE artifact_location GLOB ? AND artifact_location != ?"
_RUNS_UNDER = "SELECT run_id FROM model_versions WHERE instr(source, ?) = 1"
_WAIT_S = 30


def follow_move(database: Path, artifacts: Path) -> None:
    """Rewrites the paths, unless they are those of another home that only shares this file."""
    here = artifacts.as_uri()
    with closing(sqlite3.connect(database, _WAIT_S)) as connection, connection:
        for (old,) in connection.execute(_OTHER_FOLDERS, (f"file:*/{artifacts.name}", here)).fetchall():
            runs = connection.execute(_RUNS_UNDER, (f"{old}/",)).fetchall()
            if not runs or any((artifacts / str(run)).is_dir() for (run,) in runs):
                for table, column in _PATHS:
                    connection.execute(
                        f"UPDATE {table} SET {column} = :here || substr({column}, length(:old) + 1) "
                        f"WHERE instr({column} || '/', :old || '/') = 1",
                        {"here": here, "old": old},
                    )
