"""Parses the names by which a user refers to a registered model."""

import re
from dataclasses import dataclass

from serve.errors import UnknownModelError

NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}"
CHAMPION = "champion"
REFERENCE = re.compile(rf"(?P<name>{NAME})(?:@(?P<alias>[\w-]+)|/(?P<version>[0-9]{{1,9}}))?")


@dataclass(frozen=True)
class Reference:
    """A registered model as a user names it: NAME, NAME@ALIAS or NAME/VERSION."""

    name: str
    alias: str | None = CHAMPION
    version: int | None = None

    @classmethod
    def parse(cls, text: str) -> "Reference":
        if not (match := REFERENCE.fullmatch(text)):
            raise UnknownModelError(
                f"{text!r} is not a model. Give NAME, NAME@ALIAS, NAME/VERSION or a bundle's folder; "
                "`copydesk models list` shows what is registered."
            )
        if match["version"]:
            return cls(match["name"], alias=None, version=int(match["version"]))
        return cls(match["name"], match["alias"] or CHAMPION)
