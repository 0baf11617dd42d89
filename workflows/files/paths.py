"""Finds the files that a path names: one file, a folder, a glob, or any of those inside a zip archive."""

import glob
import re
import zipfile
from collections.abc import Iterator

from fsspec.implementations.arrow import ArrowFSWrapper
from fsspec.utils import glob_translate

from workflows.errors import InputError
from workflows.files.streams import ZIP, Stream
from workflows.storage import Location

TABLE_ENDINGS = (
    *(".csv", ".tsv", ".tab", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".pq", ".xlsx", ".xls"),
    *(".xml", ".rss", ".atom"),
)

_NOT_DATA = re.compile(
    r"(?i)[._]|~\$|readme|licen[cs]es?($|[-.](?!(csv|tsv|jsonl?|parquet|xlsx)$))|thumbs\.db|desktop\.ini"
)


def find_streams(location: Location) -> list[Stream]:
    """Returns the files that a location names, each once and in order of name. The list is empty if there are none."""
    if location.is_file():
        return _unzipped(location)
    if location.is_folder():
        return [stream for file in _files_under(location) for stream in _unzipped(file)]
    parent = location.parent
    while parent.path and not (parent.is_file() or parent.is_folder()):
        parent = parent.parent
    if not parent.path:
        return []

    pattern = location.path.removeprefix(f"{parent.path}/")
    if parent.is_file():
        wanted = re.compile(f"({re.escape(pattern)}|{glob_translate(pattern)})")
        return [each for each in _unzipped(parent) if any(map(wanted.fullmatch, _with_folders(each.member or "")))]
    if not glob.has_magic(pattern):
        return []
    matches = ArrowFSWrapper(location.filesystem).glob(f"{glob.escape(parent.path)}/{pattern}")
    names = (str(match).removeprefix(parent.path).lstrip("/") for match in matches)
    streams = (stream for name in names if name and _is_data(name) for stream in find_streams(parent / name))
    return list({str(stream): stream for stream in streams}.values())


def neighbours(location: Location, *starts: str) -> list[Stream]:
    """Returns the files in the same folder, on disk or in an archive, whose names begin with one of `starts`."""
    if location.parent.is_folder():
        near = [each for each in location.parent.children() if each.name.lower().startswith(starts)]
        return [stream for each in near for stream in find_streams(each)]
    folder = f"{location.parent.path.lower()}/"
    return [each for each in find_streams(location.parent) if each.path.removeprefix(folder).startswith(starts)]


def _with_folders(member: str) -> list[str]:
    """Lists a path in an archive, and the path of each folder above it."""
    names = member.split("/")
    return ["/".join(names[:count]) for count in range(1, len(names) + 1)]


def _is_data(path: str) -> bool:
    return not any(map(_NOT_DATA.match, path.split("/")))


def _files_under(folder: Location) -> Iterator[Location]:
    for child in filter(lambda each: _is_data(each.name), folder.children()):
        if child.is_folder():
            yield from _files_under(child)
        elif child.is_file():
            yield child


def _unzipped(file: Location) -> list[Stream]:
    """Returns the data files within a zip archive, or the file itself if it is a workbook or no archive."""
    if file.read(0, 4) != ZIP:
        return [Stream(file)]
    with Stream(file).open() as raw:
        try:
            members = sorted(member.filename for member in zipfile.ZipFile(raw).infolist() if not member.is_dir())
        except (OSError, ValueError) as error:
            raise zipfile.BadZipFile(error) from None
    if "xl/workbook.xml" in members:
        return [Stream(file)]
    if {"mimetype", "[Content_Types].xml", "Index/Document.iwa"} & set(members):
        raise InputError(f"{file} is a kind of document that copydesk does not read. Save it as CSV or xlsx.")
    return [Stream(file, name) for name in members if _is_data(name)]
