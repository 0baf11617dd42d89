"""The results of checks on data or on a cluster, and how they stop a command."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from workflows.errors import InputError
from workflows.terminal import warn


@dataclass(frozen=True)
class Finding:
    """The result of one check."""

    check: str
    status: Literal["pass", "warn", "fail"]
    message: str

    @classmethod
    def of(cls, check: str, is_worrying: object, worry: str, otherwise: str) -> "Finding":
        """Returns a warning that says `worry` if `is_worrying` is true, or else a pass that says `otherwise`."""
        return cls(check, "warn", worry) if is_worrying else cls(check, "pass", otherwise)

    def __str__(self) -> str:
        return f"{self.status}  {self.check}: {self.message}"


def messages(findings: Sequence[Finding], status: str) -> list[str]:
    return [finding.message for finding in findings if finding.status == status]


def stop_at_failures(findings: Sequence[Finding]) -> None:
    if failures := messages(findings, "fail"):
        raise InputError("\n".join(failures))


def enforce(findings: Sequence[Finding]) -> None:
    """Prints the warnings, and raises InputError if any check failed."""
    for message in messages(findings, "warn"):
        warn(message)
    stop_at_failures(findings)
