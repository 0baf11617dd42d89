"""The options with which a user settles what their files leave open."""

from dataclasses import dataclass, field
from typing import Literal
from zoneinfo import ZoneInfo

from workflows.errors import InputError, suggest

DateOrder = Literal["day-first", "month-first", "year-first"]

ROLES = (
    *("id", "title", "description", "aspect", "user_category", "attributes", "category", "abstract", "published_at"),
    *("user", "item", "time", "clicked", "impression", "entity", "text"),
    *("expires_at", "url", "image", "tags", "type", "value", "date", "shown"),
)


@dataclass(frozen=True)
class ReadOptions:
    """The user's choices of how to read their files. They are checked on creation."""

    columns: dict[str, str] = field(default_factory=dict)  # This maps a role to its column, or to "" for none.
    encoding: str | None = None
    date_order: DateOrder | None = None
    timezone: str | None = None
    sheet: str | None = None
    skip_bad_rows: str | None = None  # This is the file that takes the bad rows.
    articles: str | None = None  # This names a log's articles, if they are not beside it.
    clicked: str | None = None  # These values of a log's event column are clicks. Commas separate them.
    shown: str | None = None  # These are showings.

    def __post_init__(self) -> None:
        for role in self.columns.keys() - ROLES:
            raise InputError(f"--column {role}=...: there is no such role. {suggest(role, list(ROLES))}")
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InputError(f"--encoding {self.encoding} is unknown. Give one such as big5 or cp1251.") from None
        try:
            ZoneInfo(self.timezone or "UTC")
        except (KeyError, ValueError, OSError):
            raise InputError(f"--timezone {self.timezone} is unknown. Give one such as Asia/Shanghai.") from None
        if self.skip_bad_rows and not self.skip_bad_rows.lower().endswith(".jsonl"):
            raise InputError(f"--skip-bad-rows {self.skip_bad_rows} will not do. Give a file that ends in .jsonl.")

    @property
    def key(self) -> str:
        """Returns a text that differs whenever the options could turn the same bytes into other rows."""
        settings = (self.encoding, self.date_order, self.timezone, self.sheet, self.clicked, self.shown)
        return repr((sorted(self.columns.items()), settings, bool(self.skip_bad_rows)))
