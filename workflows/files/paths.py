"""Finds the files that a path names: one file, a folder, a glob, or any of those inside a zip archive."""

import zipfile
from collections.abc import Iterator
from fnmatch import fnmatchcase

from workflows.errors import InputError
from workflows.files.streams import ZIP, Stream
from workflows.storage import Location

_NOT_DATA = (".", "_", "~$", "readme", "licen", "thumbs.db", "desktop.ini")


def find_streams(location: Location) -> list[Stream]:
    """Returns the files that a location names, in order of name. The list is empty if there are none."""
    if location.is_file():
        return _unzipped(location)
    if location.is_folder():
        return [stream for file in _files_under(location) for stream in _unzipped(file)]
    if not location.parent.path:
        return []
    parent = location.parent
    while parent.path and not (parent.is_file() or parent.is_folder()):
        parent = parent.parent
    wanted = location.path.removeprefix(f"{parent.path}/").split("/")
    if parent.is_file():
        return [each for each in _unzipped(parent) if each.member and _starts_as(each.member.split("/"), wanted)]
    return [stream for match in _glob(parent, wanted) for stream in find_streams(match)]


def neighbours(location: Location, *starts: str) -> list[Stream]:
    """Returns the files in the same folder, on disk or in an archive, whose names begin with one of `starts`."""
    if location.parent.is_folder():
        near = [each for each in location.parent.children() if each.name.lower().startswith(starts)]
        return [stream for each in near for stream in find_streams(each)]
    folder = f"{location.parent.path.lower()}/"
    return [each for each in find_streams(location.parent) if each.path.removeprefix(folder).startswith(starts)]


def _starts_as(names: list[str], patterns: list[str]) -> bool:
    return len(names) >= len(patterns) and all(map(_matches, names, patterns))


def _matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name, pattern)


def _glob(folder: Location, patterns: list[str]) -> Iterator[Location]:
    if not patterns:
        yield folder
    elif folder.is_folder():
        for child in _data_in(folder):
            if patterns[0] == "**":
                yield from _glob(child, patterns)
            elif _matches(child.name, patterns[0]):
                yield from _glob(child, patterns[1:])
        if patterns[0] == "**":
            yield from _glob(folder, patterns[1:] or ["*.*"])


def _data_in(folder: Location) -> list[Location]:
    return [child for child in folder.children() if not child.name.lower().startswith(_NOT_DATA)]


def _files_under(folder: Location) -> Iterator[Location]:
    for child in _data_in(folder):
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
    visible = (name for name in members if not any(part.lower().startswith(_NOT_DATA) for part in name.split("/")))
    return [Stream(file, name) for name in visible]
