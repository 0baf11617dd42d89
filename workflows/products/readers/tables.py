"""Reads products from a table: a shop's catalogue or export, AdvertiseGen, or TaoDescribe's raw download."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import median
from typing import Any

import polars as pl

from workflows.errors import InputError
from workflows.files.chunks import Adapted, ChunkedFile, Dataset
from workflows.files.columns import Columns, Nested, Role, assign, locate, missing, plain
from workflows.files.context import SAMPLE_ROWS, ReadContext, Table, is_positional
from workflows.files.header import Header
from workflows.files.streams import Stream
from workflows.files.validation import RowValidator
from workflows.files.values import NULLS, prose, whole_numbers, without_placeholders
from workflows.products.readers import attributes, shops
from workflows.products.readers.rows import as_products, sample_of

_ROLES = (
    Role(
        "title", "name productname producttitle itemname itemtitle 商品名称 商品标题 商品名 产品名称 宝贝标题 标题 名称"
    ),
    Role(
        "description",
        "desc bodyhtml body productdescription itemdescription 描述 商品描述 产品描述 宝贝描述 商品详情 文案",
        rarer="descriptionhtml longdescription shortdescription generateddescription",
    ),
    Role("id", "productid itemid sku handle asin 商品id 商品编号 编号", ranked=True),
    Role("aspect", "方面"),
    Role("user_category", "audience 用户类别"),
    Role("attributes", "attrs specs specifications 属性 商品属性"),
)
_ADVERTISE_GEN = (Role("attributes", "content", required=True), Role("description", "summary"))
_RAW = Header(("title", "description"), fewest=1)
# Other columns, such as costs and suppliers' notes, are read only on request: the model may publish what it reads.
_USUAL_ATTRIBUTE = re.compile(
    "(product|item|primary|main|base|商品)?(brand(name)?|vendor|colou?r|materials?|fabric|composition|size|gender|"
    "pattern|fit|style|type|category|品牌|颜色|材质|面料|成分|尺码|尺寸|规格|性别|图案|版型|风格|类型|类目)"
)
_OWN_COLUMN = "attribute: "  # This starts the name of a column that holds one attribute.


@dataclass(frozen=True)
class Source:
    """One of a catalogue's tables as it came, and what was found out about it."""

    table: Table
    columns: Columns
    platform: shops.Platform | None = None
    # In place, this gives the rows that take a product's description, unless that is just the product's own row.
    targets: Mapping[int, Sequence[int]] = field(default_factory=dict)


def open_tables(label: str, streams: Sequence[Stream], context: ReadContext) -> tuple[str, Dataset, list[Source]]:
    """Opens the files as one data set, and returns the format's name, the products and their sources."""
    files, sources = [], []
    raw = None if context.options.columns.keys() & {role.name for role in _ROLES} else _RAW
    for stream in streams:
        table = context.table(stream, (*_ROLES, *_ADVERTISE_GEN), raw)
        name, source, file = _open(table, context)
        sources.append(source)
        parse = _Products(context.needs_answers)
        if file.parts and not context.understood.sample:
            first = Adapted(file.parts[0], partial(pl.DataFrame.head, n=20 * SAMPLE_ROWS))
            context.understood.sample = sample_of(replace(parse, answers=False)(RowValidator(), first))
        if context.needs_answers and "description" not in source.columns:
            advice = missing(["description"], table.header, table.place.file)
            raise InputError(f"{advice} For a catalogue that has none yet, give --preset instruct.")
        files.append(file.dataset(parse))
    return name, context.dataset(label, name, files), sources


def _open(table: Table, context: ReadContext) -> tuple[str, Source, ChunkedFile]:
    """Returns the name of a table's format, the columns to read from it, and its parts."""
    names = set(map(plain, table.header))
    if is_positional(table):
        columns = context.assign(table, _ROLES)
        file = table.cut(columns, context.chunk_lines)
        _require_titles_first(file)
        return "TaoDescribe's raw file", Source(table, columns), file
    if "content" in names and not names & set(_ROLES[0].names) and "title" not in context.options.columns:
        columns = context.assign(table, _ADVERTISE_GEN)
        return "AdvertiseGen", Source(table, columns), table.cut(columns, context.chunk_lines)

    platform = shops.platform_of(table.header)
    columns = _columns(table, platform, context)
    if not platform:
        return "a catalogue", Source(table, columns), table.cut(columns, context.chunk_lines)
    return f"a {platform.name} export", *_without_variants(table, platform, columns, context)


def _require_titles_first(file: ChunkedFile) -> None:
    """Asks about the columns of a file whose first line looks like a header, or whose first column holds ids."""
    rows = file.first_rows()
    rows = rows.head(100).drop_nulls("description") if len(rows) else rows
    if rows.is_empty():
        return
    title, text = rows["title"][0], rows["description"][0]
    if rows["title"].str.contains(r"^[A-Za-z_-]{0,5}\d[\d_-]*$").all():
        raise InputError(
            f"{file.name} has no header, and its first column holds ids such as {title[:40]!r}. Give the columns' "
            "numbers, as in --column id=1 --column title=2."
        )
    lengths = rows["description"].str.len_chars().to_list()[1:]
    is_name = re.fullmatch(r"[\w ()-]{2,25}", text) and len(title) <= 25 and rows["row"][0] == 0
    if is_name and lengths and (median(lengths) >= 2 * len(text) or "_" in text):
        raise InputError(
            f"{file.name} begins with {title!r} and {text!r}. If that is a header, give "
            f"--column {shlex.quote(f'title={title}')} --column {shlex.quote(f'description={text}')}. "
            "If it is a product, give --column title=1 --column description=2."
        )


def _columns(table: Table, platform: shops.Platform | None, context: ReadContext) -> Columns:
    """Finds the columns of a catalogue. Each single attribute's is named after it."""
    header = table.header
    given = context.options.columns
    several = given.get("attributes", "")
    has_several = "," in several and several not in header
    roles = _ROLES[:-1] if has_several else _ROLES
    if {"warnings", "model_version"} <= set(header) and "description" not in given:
        # This is copydesk's own output. The shop's description comes before the written one, and is the one read.
        texts = [at for at, name in enumerate(header) if plain(name) in _ROLES[1].names]
        header = ["" if at in texts[1:] else name for at, name in enumerate(header)]

    columns = assign(header, roles, given, table.place.file)
    ids = [at for at, name in enumerate(header) if platform and plain(name) in platform.id_columns]
    if ids and "id" not in given:
        columns["id"] = ids[0]
    context.announce(table, columns)
    if has_several:
        wanted = [name.strip() for name in several.split(",") if name.strip()]
        context.columns["attributes"] = several
        return columns | {_OWN_COLUMN + name: locate(header, name, "attributes", table.place.file) for name in wanted}
    if not columns.keys() & {"title", "attributes"}:
        raise missing(["title"], header, table.place.file, found_some=bool(columns))
    if "attributes" in columns.keys() | given.keys():
        return columns

    pattern = f"{_USUAL_ATTRIBUTE.pattern}|{platform.attributes}" if platform else _USUAL_ATTRIBUTE.pattern
    free = {at: name for at, name in enumerate(header) if at not in columns.values() and not isinstance(name, Nested)}
    own = {_OWN_COLUMN + name: at for at, name in free.items() if re.fullmatch(pattern, plain(name))}
    if own:
        listed = ", ".join(header[at] for at in own.values()) + (", and the variants' options" if platform else "")
        context.say(f"Attributes of {table.place.file}: {listed}. Choose others with --column attributes=A,B.")
    return columns | own


def _without_variants(
    table: Table, platform: shops.Platform, columns: Columns, context: ReadContext
) -> tuple[Source, ChunkedFile]:
    """Cuts a shop's export so that only each product's own row is read, with the attributes of all its variants.

    Variants may lie anywhere in the file, so the columns that tie them together are first read whole.
    """
    structure = {
        plain(name): at for at, name in enumerate(table.header) if re.fullmatch(platform.structure, plain(name))
    }
    own = {name: at for name, at in columns.items() if name.startswith(_OWN_COLUMN)}
    spans = []  # These are the first and the last row of each part.

    def rows() -> Iterator[tuple[int, shops.Cells, list[attributes.Pair]]]:
        for part in table.cut(structure | own, context.chunk_lines).parts:
            found = part.read(RowValidator())
            spans.append((found["row"][0], found["row"][-1]) if len(found) else (0, -1))
            for cells in found.iter_rows(named=True):
                pairs = [(_attribute_name(name), cells[name]) for name in own]
                yield cells["row"], {name: cells[name] for name in structure if cells[name]}, pairs

    products = shops.products_of(platform, rows(), context.in_place)
    gathered = products.select("row", "targets").iter_rows() if context.in_place else ()
    source = Source(table, columns, platform, {row: targets for row, targets in gathered if targets != [row]})
    products = products.drop("targets")
    if "attributes" in columns.keys() | context.options.columns.keys():
        products = products.drop("all_attributes")
    file = table.cut(columns, context.chunk_lines)
    # Each part travels to a worker by itself, so it carries only its own products.
    shares = (products.filter(pl.col("row").is_between(*span)) for span in spans)
    parts = [
        Adapted(part, partial(_only_products, share, platform.escapes_line_breaks))
        for part, share in zip(file.parts, shares, strict=True)
    ]
    return source, replace(file, parts=parts, lines=len(products))


def _attribute_name(column: str) -> str:
    return re.sub(r"^Google Shopping / | \(product\.metafields.*", "", column.removeprefix(_OWN_COLUMN))


def _only_products(products: pl.DataFrame, escapes_line_breaks: bool, rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.join(products, "row", maintain_order="left")
    if escapes_line_breaks and "description" in rows:
        rows = rows.with_columns(pl.col("description").str.replace_all(r"(\\r)?\\n", " "))
    return rows.with_columns(title=pl.coalesce("shared_title", "title")) if "title" in rows else rows


@dataclass(frozen=True)
class _Products:
    """A parser that turns one part of a table into products."""

    answers: bool

    def __call__(self, validator: RowValidator, part: Any) -> pl.DataFrame:
        place = part.place
        rows = part.read(validator)
        if "id" in rows:
            rows = rows.with_columns(id=whole_numbers(pl.col("id")))
        for name in ("title", "description"):
            rows = prose(rows, name, validator, place) if name in rows else rows

        if "description" in rows:
            words = (*NULLS, "None")
            emptied = without_placeholders(rows, "description", validator, place, "It is no text to learn from.", words)
            rows = emptied.filter(~rows["description"].is_in(words).fill_null(False)) if self.answers else emptied
        for name in ("title", "aspect", "user_category"):
            rows = without_placeholders(rows, name, validator, place, "It counts as empty.") if name in rows else rows
        return as_products(_with_attributes(rows, validator, part), self.answers, validator, place, place)


def _with_attributes(rows: pl.DataFrame, validator: RowValidator, part: Any) -> pl.DataFrame:
    """Sets `attributes` to a JSON object, from the columns of single attributes or from one column of pairs."""
    own = [name for name in rows.columns if name.startswith(_OWN_COLUMN)]
    if own:
        cause = "an attribute is a placeholder, such as NULL. It is left out."
        validator.doubt(
            rows, part.place, pl.any_horizontal(pl.nth([*map(rows.columns.index, own)]).is_in(NULLS)), cause
        )
    if "all_attributes" in rows:
        found = rows["all_attributes"].to_list()
    elif own:
        keys = [name.removeprefix(_OWN_COLUMN) for name in own]
        found = [attributes.as_json(zip(keys, cells, strict=True)) for cells in rows[own].iter_rows()]
    elif "attributes" in rows:
        found = [attributes.as_json(attributes.pairs_in(text or "")) for text in rows["attributes"]]
    else:
        return rows
    rows = rows.with_columns(attributes=pl.Series(found, dtype=pl.String))
    return validator.reject(rows, part.place, pl.col("attributes") == "", attributes.MALFORMED)
