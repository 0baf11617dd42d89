"""Decides which of a table's columns plays which role, such as the title or the user."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from workflows.errors import InputError, suggest

Columns = dict[str, int]  # This maps each role that has a column to that column's position.


@dataclass(frozen=True)
class Role:
    """A meaning that a column can have, and the column names that suggest it."""

    name: str
    usual: str = ""  # These are other names for its column, without case or punctuation, separated by spaces.
    required: bool = False
    ranked: bool = False  # If several columns match a ranked role, the first listed name wins.

    @property
    def names(self) -> list[str]:
        return [plain(self.name), *self.usual.split()]


def plain(name: str) -> str:
    """Returns a name without case, spaces or punctuation, so that its spellings compare equal."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def known_names(roles: Sequence[Role], given: Mapping[str, str]) -> set[str]:
    """Returns every column name that suggests one of the roles, including the names that the user gave."""
    return {name for role in roles for name in (*role.names, plain(given.get(role.name, ""))) if name}


def assign(header: Sequence[str], roles: Sequence[Role], given: Mapping[str, str], file: str) -> Columns:
    """Finds each role's column, by the name that the user gave or else by its usual names."""
    chosen = {role.name: locate(header, given[role.name], role.name, file) for role in roles if given.get(role.name)}
    free = [(at, plain(name)) for at, name in enumerate(header) if at not in chosen.values()]
    for role in roles:
        found: list[int] = []
        if role.name not in given:
            found = [at for name in role.names for at, each in free if each == name]
        if len(found) > 1 and not role.ranked:
            names = " and ".join(repr(header[at]) for at in sorted(found))
            raise InputError(f"{file}: {names} could each be the {role.name}. Choose with --column {role.name}=NAME.")
        if found:
            chosen[role.name] = found[0]
        elif role.required and role.name not in chosen:
            raise missing(role.name, header, file)
    return {role.name: chosen[role.name] for role in roles if role.name in chosen}


def locate(header: Sequence[str], name: str, role: str, file: str) -> int:
    """Returns the position of the column that the user named. An exact match wins over another spelling."""
    found = [at for at, each in enumerate(header) if each == name]
    if not found:
        found = [at for at, each in enumerate(header) if each and plain(each) == plain(name)]
    if len(found) > 1:
        raise InputError(f"--column {role}={name}: {file} has {len(found)} columns of that name. Rename all but one.")
    if not found:
        raise InputError(f"--column {role}={name}: {file} has no such column. {suggest(name, list(header[:40]))}")
    return found[0]


def missing(role: str, header: Sequence[str], file: str) -> InputError:
    """Returns the error for a required role that has no column."""
    names = ", ".join(repr(name[:40]) for name in header[:40])
    return InputError(f"{file} has no column for the {role}: it has {names}. Name one with --column {role}=NAME.")
