"""Decides which of a table's columns plays which role, such as the title or the user."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from workflows.errors import InputError, suggest

Columns = dict[str, int]  # This maps each role that has a column to that column's position.


class Nested(str):
    """The name of a key within a key, such as `properties.article_id`. Its values are part of another column too."""


@dataclass(frozen=True)
class Role:
    """A meaning that a column can have, and the column names that suggest it."""

    name: str
    usual: str = ""  # These are other names for its column, without case or punctuation, separated by spaces.
    required: bool = False
    ranked: bool = False  # If several columns match a ranked role, the first listed name wins.
    rarer: str = ""  # These names count only where no column has a usual one, and the first listed wins.

    @property
    def names(self) -> list[str]:
        return [plain(self.name), *self.usual.split()]


@lru_cache(2**14)
def plain(name: str) -> str:
    """Returns a name without case, spaces, punctuation or RecBole's type, so that its spellings compare equal."""
    return re.sub(r":(token|float)(_seq)?$|[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def is_number(name: str) -> bool:
    """Tells whether the user's name for a column is its position, counted from 1."""
    return bool(re.fullmatch("[1-9][0-9]?", name))


def known_names(roles: Sequence[Role], given: Mapping[str, str]) -> set[str]:
    """Returns every column name that suggests one of the roles, including the names that the user gave."""
    names = {name for role in roles for name in (*role.names, *role.rarer.split(), plain(given.get(role.name, "")))}
    return {name for name in names if name and not is_number(name)}


def assign(header: Sequence[str], roles: Sequence[Role], given: Mapping[str, str], file: str) -> Columns:
    """Finds each role's column, by the name that the user gave or else by its usual names."""
    chosen = {role.name: locate(header, given[role.name], role.name, file) for role in roles if given.get(role.name)}
    free = [(at, plain(name)) for at, name in enumerate(header) if at not in chosen.values()]
    open_roles = [role for role in roles if role.name not in given]
    for role in open_roles:
        found = [at for name in role.names for at, each in free if each == name]
        found = [at for at in found if not isinstance(header[at], Nested)] or found
        if len(found) > 1 and not role.ranked:
            names = " and ".join(repr(header[at]) for at in sorted(found))
            raise InputError(f"{file}: {names} could each be the {role.name}. Choose with --column {role.name}=NAME.")
        if found:
            chosen[role.name] = found[0]
    for role in (each for each in open_roles if each.name not in chosen):
        found = [at for name in role.rarer.split() for at, each in free if each == name and at not in chosen.values()]
        if found:
            chosen[role.name] = found[0]

    if lacking := [role.name for role in roles if role.required and role.name not in chosen]:
        raise missing(lacking, header, file, found_some=bool(chosen))
    return {role.name: chosen[role.name] for role in roles if role.name in chosen}


def locate(header: Sequence[str], name: str, role: str, file: str) -> int:
    """Returns the position of the column that the user named. An exact match wins over another spelling."""
    found = [at for at, each in enumerate(header) if each == name]
    if not found:
        found = [at for at, each in enumerate(header) if each and plain(each) == plain(name)]
    if not found and is_number(name) and int(name) <= len(header):
        found = [int(name) - 1]
    if len(found) > 1:
        raise InputError(f"--column {role}={name}: {file} has {len(found)} columns of that name. Give its number.")
    if not found:
        raise InputError(f"--column {role}={name}: {file} has no such column. {suggest(name, list(header[:40]))}")
    return found[0]


def missing(roles: Sequence[str], header: Sequence[str], file: str, found_some: bool = True) -> InputError:
    """Returns the error for required roles that have no column."""
    if len(header) == 1 and len(header[0].split()) >= len(roles) > 1:
        return InputError(f"{file} seems to have spaces as its separator. Save it with commas or tabs instead.")
    names = ", ".join(repr(name[:40]) for name in header[:40])
    flags = " ".join(f"--column {role}=NAME" for role in roles)
    message = f"{file} has no column for the {' or the '.join(roles)}: it has {names}. Give {flags}."
    if not found_some:
        numbers = " ".join(f"--column {role}={at}" for at, role in enumerate(roles, 1))
        message += f" If it has no header, give the columns' numbers, as in {numbers}."
    return InputError(message)
