"""A folder whose manifest states its format version and its files' checksums: a bundle or a checkpoint."""

import hashlib
import json
from pathlib import Path
from typing import Any

from modeling.errors import BundleError, DamagedError

MANIFEST = "manifest.json"


def write_json(path: Path, value: Any) -> None:
    path.write_text(json.dumps(value, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def seal(folder: Path, kind: str, version: int, **fields: Any) -> None:
    """Writes a folder's manifest. It is written last, so a folder that has one is complete."""
    write_json(folder / MANIFEST, {"kind": kind, "format": version, **fields, "sha256": checksums(folder)})


def checksums(folder: Path) -> dict[str, str]:
    """Returns the SHA-256 of every file in a folder except the manifest, by relative path."""
    files = (path for path in sorted(folder.rglob("*")) if path.is_file() and path != folder / MANIFEST)
    return {path.relative_to(folder).as_posix(): _checksum(path) for path in files}


def verify(folder: Path, kind: str, newest_version: int) -> dict[str, Any]:
    """Returns a folder's manifest, after checking that the folder is whole and that this release can read it."""
    try:
        manifest = read_json(folder / MANIFEST)
        found_kind = manifest["kind"]
        version = int(manifest["format"])
        files = dict(manifest["sha256"])
    except (OSError, ValueError, KeyError, TypeError):
        found_kind = None

    if found_kind != kind:
        raise DamagedError(f"{folder} is not a {kind}: it has no valid {MANIFEST}. Give the folder that holds one.")
    if version > newest_version:
        raise BundleError(
            f"{folder} is a {kind} of format {version}, and this release reads up to {newest_version}. "
            "Upgrade copydesk."
        )

    for name, expected in files.items():
        path = folder / name
        if not path.is_file() or _checksum(path) != expected:
            raise DamagedError(f"{path} is missing or does not match its checksum. Copy the {kind} again.")
    return manifest


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
