"""Reads a click log's articles: MIND's `news.tsv`, EB-NeRD's `articles.parquet`, or a publisher's own table."""

import hashlib
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import polars as pl
from pydantic_core import from_json

from modeling.nrms.catalogue import Article
from workflows.errors import InputError
from workflows.files.chunks import ROWS_PER_FILE, ChunkedFile
from workflows.files.columns import Role, plain
from workflows.files.context import SAMPLE_ROWS, ReadContext
from workflows.files.header import Header
from workflows.files.markup import plain_text
from workflows.files.parquet import ParquetTable
from workflows.files.streams import Stream
from workflows.files.times import TimeParser
from workflows.files.validation import RowValidator
from workflows.files.values import check_ids, one_line, prose, without_placeholders
from workflows.news.readers import events
from workflows.storage import Location

FILE_NAMES = ("news", "articles", "items")  # The name of a file of articles starts with one of these.
NO_ARTICLES = pl.DataFrame(
    schema={**dict.fromkeys(("id", "title", "category", "abstract"), pl.String), "published_at": pl.Datetime("us")}
)
# The details are what no model reads, so they are no part of a fingerprint. The last two columns hold any text.
_NO_DETAILS = pl.DataFrame(
    schema={"expires_at": pl.Datetime("us"), **dict.fromkeys(("url", "image", "tags", "attributes"), pl.String)}
)

_TITLE = Role(
    "title",
    "headline articletitle newstitle name 标题 文章标题 新闻标题",
    required=True,
    rarer="posttitle movietitle productname producttitle itemname itemtitle pagetitle 商品名称",
)
_ABOUT = (
    Role("category", "categorystr section 分类 类别 栏目", ranked=True),
    Role("abstract", "subtitle summary description 摘要", ranked=True, rarer="excerptrendered postexcerpt"),
    Role(
        "published_at",
        "publishedtime published publishtime publishdate publisheddate pubdate 发布时间",
        ranked=True,
        rarer="creationtimestamp dategmt postdategmt postdate",
    ),
)
ROLES = (
    Role(
        "id",
        "articleid newsid itemid contentid storyid postid docid nid 文章id 新闻id 编号",
        required=True,
        rarer="productid documentid movieid videoid parentasin asin sku guid item article 商品id",
    ),
    _TITLE,
    *_ABOUT,
)
# Where each row of a log has its article's title, a column called `name` or `id` is about something else.
ROLES_IN_A_LOG = (events.ROLES[1], replace(_TITLE, usual=_TITLE.usual.replace(" name ", " ")), *_ABOUT)
_DETAIL_ROLES = (
    Role("expires_at", "expires expiry expirydate expirationdate validuntil 过期时间", ranked=True),
    Role("url", "link permalink articleurl producturl 链接", ranked=True),
    Role("image", "imageurl imagelink imagesrc thumbnail picture 图片", ranked=True),
    Role("tags", "keywords topics 标签", ranked=True),
    Role("attributes", ranked=True),
)
_TIMES = {"published_at": "publication", "expires_at": "expiry"}
_TAG_SEPARATOR = re.compile(r"[,;|，；]")
_DATES = ("date", "createdat", "created", "datepublished", "publishedon", "publicationdate", "time", "timestamp")
MIND_FIELDS = Header(
    ("id", "category", "subcategory", "title", "abstract", "url", "title_entities", "abstract_entities"), fewest=4
)


@dataclass(frozen=True)
class Articles:
    """A table of articles, with a digest of what it was read from.

    All of them are trained on. A server's log also has some that must not be recommended.
    """

    digest: str
    table: pl.DataFrame  # It has the columns of `NO_ARTICLES`.
    details: pl.DataFrame  # It has the same rows.
    unlisted: frozenset[str] = frozenset()  # These are in the log only, as a request's own candidates are.
    withdrawn: frozenset[str] = frozenset()  # These are retracted or embargoed, whichever other catalogue has them.

    @classmethod
    def of(
        cls, records: Sequence[Article], unlisted: frozenset[str] = frozenset(), withdrawn: frozenset[str] = frozenset()
    ) -> "Articles":
        rows = [(*each[:-2], json.dumps(each.tags), json.dumps(each.attributes)) for each in records]
        times = dict.fromkeys(("published_at", "expires_at"), pl.Float64)
        whole = pl.DataFrame(rows, {**NO_ARTICLES.schema, **_NO_DETAILS.schema, **times}, orient="row")
        whole = whole.with_columns(map(from_epoch_seconds, times))
        digest = hashlib.sha256(repr(rows).encode()).hexdigest()
        return cls(digest, whole[NO_ARTICLES.columns], whole[_NO_DETAILS.columns], unlisted, withdrawn)

    @property
    def hidden(self) -> frozenset[str]:
        return self.unlisted | self.withdrawn

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "records"}

    @cached_property
    def records(self) -> list[Article]:
        """Gives the articles as the model takes them."""
        whole = self.table.hstack(self.details).with_columns(pl.col(pl.Datetime).dt.epoch("us") / 10**6)
        return [Article._make((*row, _tags(tags), _attributes(more))) for *row, tags, more in whole.iter_rows()]

    def overridden_by(self, other: "Articles") -> "Articles":
        """Joins two files' tables. Where both list an article, the other's version counts."""
        return Articles.of(list({each.id: each for each in (*self.records, *other.records)}.values()))


def from_epoch_seconds(column: str) -> pl.Expr:
    """Converts a column of epoch seconds into times."""
    return (pl.col(column) * 10**6).round().cast(pl.Int64).cast(pl.Datetime("us"))


def _tags(cell: str) -> tuple[str, ...]:
    """Reads a JSON list, or names with commas, semicolons or bars between them."""
    if not cell:
        return ()
    names = _from_json(cell, list)
    names = _TAG_SEPARATOR.split(cell) if names is None else [name for name in names if name is not None]
    return tuple(dict.fromkeys(filter(None, (str(name).strip() for name in names))))


def _attributes(cell: str) -> dict[str, Any]:
    """Reads a JSON object. Any other text is kept whole, under one name."""
    found = _from_json(cell, dict) if cell else {}
    return {"attributes": cell} if found is None else found


def _from_json(cell: str, kind: type) -> Any:
    with suppress(ValueError, RecursionError):
        if isinstance(value := from_json(cell, allow_inf_nan=False), kind):
            return value
    return None


def open_articles(path: str, context: ReadContext, with_times: bool = True) -> Articles:
    """Reads the table that a path names. In a folder that has a log too, it takes the files named as articles."""
    location = Location.parse(path)
    if not (found := context.find(location)):
        raise InputError(
            f"{location} does not exist, or is empty. Give a table with an id and a title for each article."
        )
    named = [each for each in found if each.name.startswith(FILE_NAMES)]
    return read_articles(named or found, context, with_times)


def read_articles(streams: Sequence[Stream], context: ReadContext, with_times: bool, in_log: bool = False) -> Articles:
    """Reads the files as one table with a row for each id. If they are the log itself, its last title counts.

    Unless `with_times` is set, a publication time that cannot be read counts as unknown, and does not stop the run.
    Nor does a time of expiry.
    """
    roles = ROLES_IN_A_LOG if in_log else ROLES
    tables, places = [], []
    for stream in streams:
        table = context.table(stream, roles, MIND_FIELDS)
        columns = context.assign(table, (*roles, *_DETAIL_ROLES))
        if in_log:
            columns["id"] = columns.pop("item")
        elif "published_at" not in columns and (dates := [name for name in table.header if plain(name) in _DATES]):
            context.say(f"If {dates[0]!r} is when an article was published, give --column published_at={dates[0]}.")
        if isinstance(table, ParquetTable):  # A column called image may hold the picture itself.
            columns = {role: at for role, at in columns.items() if role not in _NO_DETAILS or at not in table.binary}
        file = table.cut(columns, 10 * context.chunk_lines, typed=_TIMES)
        tables.append(file.adapted(_last_titles) if in_log else file)
        places.append(table.place)
    parsers = {role: _time_parser(tables, role, context, with_times and role == "published_at") for role in _TIMES}
    parse = partial(_articles, parsers, with_times)
    dataset = context.dataset("the articles", "articles", [table.dataset(parse) for table in tables])

    parts = [NO_ARTICLES.hstack(_NO_DETAILS).with_columns(row=pl.lit(0, pl.Int64))]
    for chunk in dataset.chunks:
        rows, bad = chunk.parse_rows()
        parts.append(rows)
        context.rejects.add([] if in_log else bad, (dataset.digest, chunk.index))

    rows = pl.concat(parts)
    rows = _last_titles(rows).sort("id") if in_log else rows.unique(["id", "title"], keep="first", maintain_order=True)
    validator = RowValidator()
    for number, place in enumerate(places):
        again = rows.filter(~pl.col("id").is_first_distinct(), pl.col("row") // ROWS_PER_FILE == number)
        validator.reject(again.with_columns(pl.col("row") % ROWS_PER_FILE), place, pl.lit(True), _listed_again)
    context.rejects.add(validator.faults, dataset.digest)
    rows = rows.filter(pl.col("id").is_first_distinct())
    context.understood.sample = context.understood.sample or rows.head(SAMPLE_ROWS).select("id", "title").to_dicts()
    return Articles(dataset.digest, rows[NO_ARTICLES.columns], rows[_NO_DETAILS.columns])


def _last_titles(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(pl.col("title") != "").unique("id", keep="last", maintain_order=True)


def _listed_again(row: dict) -> str:
    return f"article {row['id']} is listed again with another title. Keep one of the two lines."


def _time_parser(tables: Sequence[ChunkedFile], role: str, context: ReadContext, is_needed: bool) -> TimeParser | None:
    try:
        return context.time_parser(tables, role) if tables and role in context.columns else None
    except InputError as error:
        if is_needed:
            raise
        unknown = "ages" if role == "published_at" else "times of expiry"
        context.warn(f"{error} Until then, the articles' {unknown} are unknown.")
        return None


def _articles(
    parsers: dict[str, TimeParser | None], with_times: bool, validator: RowValidator, part: Any
) -> pl.DataFrame:
    """Parses one part of a file."""
    rows = check_ids(part.read(validator), "id", validator, part.place)
    for role, parser in parsers.items():
        if not parser or role not in rows:
            rows = rows.with_columns(pl.lit(None, pl.Datetime("us")).alias(role))
        elif with_times and role == "published_at":
            rows = parser.parse(rows, role, validator, part.place, optional=True)
        else:
            dated = parser.parse(rows, role, RowValidator(), part.place, optional=True).select("row", role)
            cause = f"an unreadable {_TIMES[role]} time counts as unknown. Write it like 2025-03-04 14:30:00."
            validator.doubt(rows, part.place, ~pl.col("row").is_in(dated["row"].implode()), cause)
            rows = rows.drop(role).join(dated, "row", "left", maintain_order="left")

    names = ("title", "category", "abstract", "url", "image", "tags", "attributes")
    rows = rows.with_columns(
        one_line(rows[name].fill_null("")) if name in rows else pl.lit("").alias(name) for name in names
    )
    rows = prose(prose(rows, "title", validator, part.place), "abstract", validator, part.place)
    rows = rows.with_columns(one_line(plain_text(rows["category"])))
    for name in ("title", "category", "abstract"):
        rows = without_placeholders(rows, name, validator, part.place, "It counts as empty.")
    return rows.select(*NO_ARTICLES.columns, *_NO_DETAILS.columns, "row")
