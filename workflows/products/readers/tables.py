"""Reads products from a table: a shop's own catalogue, AdvertiseGen, or TaoDescribe's raw download."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from modeling.kobe.product import MAX_ATTRIBUTES, MAX_VALUE
from workflows.files.chunks import Dataset
from workflows.files.columns import Columns, Role, locate, missing, plain
from workflows.files.context import ReadContext, Table, is_positional
from workflows.files.delimited import Positional
from workflows.files.objects import cell_text, parse_object
from workflows.files.streams import Stream
from workflows.files.validation import RowValidator
from workflows.files.values import MAX_ID, without_html
from workflows.products.readers.rows import as_products

_ROLES = (
    Role(
        "title", "name productname producttitle itemname itemtitle 商品名称 商品标题 商品名 产品名称 宝贝标题 标题 名称"
    ),
    Role(
        "description",
        "desc bodyhtml body productdescription itemdescription 描述 商品描述 产品描述 宝贝描述 商品详情 文案",
    ),
    Role("id", "productid itemid sku handle asin 商品id 商品编号 编号", ranked=True),
    Role("aspect", "方面"),
    Role("user_category", "audience 用户类别"),
    Role("attributes", "attrs specs specifications 属性 商品属性"),
)
_ADVERTISE_GEN = (Role("attributes", "content", required=True), Role("description", "summary"))
_RAW = Positional(("title", "description"), required=1)
# Other columns, such as costs and suppliers' notes, are read only on request: the model may publish what it reads.
_USUAL_ATTRIBUTE = re.compile(
    "(product|item|primary|main|base|商品)?(brand(name)?|vendor|colou?r|materials?|fabric|composition|size|gender|"
    "pattern|fit|style|type|category|品牌|颜色|材质|面料|成分|尺码|尺寸|规格|性别|图案|版型|风格|类型|类目)"
)
_OWN_COLUMN = "attribute: "  # This starts the name of a column that holds one attribute.


def open_tables(label: str, streams: Sequence[Stream], context: ReadContext) -> tuple[str, Dataset, list[Table]]:
    """Opens the files as one data set, and returns the format's name, the products and the original tables."""
    files, tables = [], []
    raw = None if context.options.columns.keys() & {role.name for role in _ROLES} else _RAW
    for stream in streams:
        table = context.table(stream, (*_ROLES, *_ADVERTISE_GEN), raw)
        tables.append(table)
        name, columns = _columns(table, context)
        if context.needs_answers and "description" not in columns:
            raise missing("description", table.header, table.place.file)
        parse = _Products(context.needs_answers, has_variant_rows="handle" in map(plain, table.header))
        files.append(table.cut(columns, context.chunk_lines).dataset(parse))
    return name, context.dataset(label, name, files), tables


def _columns(table: Table, context: ReadContext) -> tuple[str, Columns]:
    """Returns the name of a table's format, and the columns to read from it."""
    names = set(map(plain, table.header))
    given = context.options.columns
    if is_positional(table):
        return "TaoDescribe's raw file", context.assign(table, _ROLES)
    if "content" in names and not names & set(_ROLES[0].names) and "title" not in given:
        return "AdvertiseGen", context.assign(table, _ADVERTISE_GEN)

    several = given.get("attributes", "")
    if "," in several and several not in table.header:
        wanted = [name.strip() for name in several.split(",") if name.strip()]
        own = {_OWN_COLUMN + name: locate(table.header, name, "attributes", table.place.file) for name in wanted}
        context.columns["attributes"] = several
        return "a catalogue", context.assign(table, _ROLES[:-1]) | own

    columns = context.assign(table, _ROLES)
    if not columns.keys() & {"title", "attributes"}:
        raise missing("title", table.header, table.place.file)
    if "attributes" in columns.keys() | given.keys():
        return "a catalogue", columns

    free = {at: name for at, name in enumerate(table.header) if at not in columns.values()}
    own = {_OWN_COLUMN + name: at for at, name in free.items() if _USUAL_ATTRIBUTE.fullmatch(plain(name))}
    if own:
        listed = ", ".join(table.header[at] for at in own.values())
        context.say(f"Attributes of {table.place.file}: {listed}. Choose others with --column attributes=A,B.")
    return "a catalogue", columns | own


@dataclass(frozen=True)
class _Products:
    """A parser that turns one part of a table into products."""

    answers: bool
    has_variant_rows: bool  # Shopify gives each further size or picture a row without a title.

    def __call__(self, validator: RowValidator, part: Any) -> pl.DataFrame:
        rows = part.read(validator)
        if texts := [name for name in ("title", "description") if name in rows]:
            rows = rows.with_columns(without_html(rows[name]) for name in texts)
            if self.has_variant_rows:
                rows = rows.filter(pl.any_horizontal(pl.col(texts).fill_null("") != ""))
        return as_products(_with_attributes(rows, validator, part), self.answers, validator, part.place, part.place)


def _with_attributes(rows: pl.DataFrame, validator: RowValidator, part: Any) -> pl.DataFrame:
    """Sets `attributes` to a JSON object, from the columns of single attributes or from one column of pairs."""
    if own := [name for name in rows.columns if name.startswith(_OWN_COLUMN)]:
        keys = [name.removeprefix(_OWN_COLUMN) for name in own]
        found = [_as_json(zip(keys, cells, strict=True)) for cells in rows.select(own).iter_rows()]
    elif "attributes" in rows:
        found = [_as_json(_pairs(text or "")) for text in rows["attributes"]]
    else:
        return rows

    rows = rows.with_columns(attributes=pl.Series(found, dtype=pl.String))
    cause = (
        f"the attributes are not up to {MAX_ATTRIBUTES} pairs of a name and a value. "
        "Write them as a JSON object, as `name: value; name: value` or as `name#value*name#value`."
    )
    return validator.reject(rows, part.place, pl.col("attributes") == "", cause)


def _pairs(text: str) -> Iterable[tuple[str, Any]]:
    """Splits a cell into pairs of a name and a value. A malformed pair gets an empty name."""
    if text.startswith("{"):
        found = parse_object(text)
        return found.items() if isinstance(found, dict) else [("", text)]
    if re.match(r"[^:：=;；]+#", text):
        pairs = [re.split("#", item, maxsplit=1) for item in re.split(r"\*(?=[^*#]+#)", text)]
    else:
        pairs = [re.split("[:：=]", item, maxsplit=1) for item in re.split(r"[;；|\r\n]", text)]
    return [(pair[0], pair[1]) if len(pair) == 2 else ("", pair[0]) for pair in pairs]


def _as_json(pairs: Iterable[tuple[str, Any]]) -> str | None:
    """Returns the attributes as a JSON object, in which the values of one name are joined.

    Returns None where there are no attributes, and "" where they are malformed.
    """
    values: dict[str, list[str]] = {}
    for key, value in pairs:
        for each in value if isinstance(value, list) else [value]:
            if text := " ".join((cell_text(each) or "").split()):
                values.setdefault(" ".join(key.split()), []).append(text)

    joined = {key: ",".join(texts) for key, texts in sorted(values.items())}
    if len(joined) > MAX_ATTRIBUTES or not all(0 < len(k) <= MAX_ID and len(v) <= MAX_VALUE for k, v in joined.items()):
        return ""
    return json.dumps(joined, ensure_ascii=False) if joined else None
