"""TaoDescribe's products, in both of KOBE's layouts and as the raw download."""

import polars as pl

from workflows.errors import InputError
from workflows.readers.lines import Lines, Source, fields
from workflows.storage import Location

PRODUCTS = pl.Schema(
    {
        "row": pl.Int64(),
        "title": pl.String(),
        "description": pl.String(),
        "aspect": pl.String(),
        "user_category": pl.String(),
        "facts": pl.List(pl.String),
    }
)
MAX_TITLE = 2000

_V2 = (".title", ".desc", ".cond", ".fact")
_V1 = (".src.str", ".tgt.str")
_CONDITION = r"^<(?<user_category>[^<>\s]{1,256})>\s*<(?<aspect>[^<>\s]{1,256})>"


def open_products(path: str, chunk_lines: int | None) -> Source:
    """`path` is the stem of line-aligned files, one of those files, a folder with one set, or a raw file."""
    location = Location.parse(path)
    for endings, parse in ((_V2, _kobe_v2), (_V1, _kobe_v1)):
        stem = _stem(location, endings)
        if stem.plus(endings[0]).is_file():
            files = [file for file in map(stem.plus, endings) if file.is_file()]
            return Source.of(str(stem), files, parse, chunk_lines)
    if location.is_file():
        return Source.of(str(location), [location], _raw, chunk_lines)
    raise InputError(
        f"There are no products at {location}. Give the stem of STEM.title and STEM.desc (or STEM.src.str and "
        "STEM.tgt.str), or a file of title<TAB>description lines."
    )


def _stem(location: Location, endings: tuple[str, ...]) -> Location:
    if location.is_folder() and not location.plus(endings[0]).is_file():
        stems = [file.minus(endings[0]) for file in location.children() if file.name.endswith(endings[0])]
        if len(stems) > 1:
            raise InputError(f"{location} holds several data sets. Give one: {', '.join(map(str, stems))}.")
        return stems[0] if stems else location
    return next((location.minus(ending) for ending in endings if location.name.endswith(ending)), location)


def _kobe_v2(*parts: Lines) -> pl.DataFrame:
    files = {"." + lines.file.name.rpartition(".")[2]: lines for lines in parts}
    rows = _aligned(files).rename({".title": "title", ".desc": "description"}, strict=False)
    if ".cond" in files:
        rows = _with_condition(rows, ".cond", files[".cond"], _CONDITION + "$")
    if ".fact" in files:
        facts = pl.col(".fact").str.split("<sep>").list.eval(pl.element().str.strip_chars())
        rows = rows.with_columns(facts=facts.list.filter(pl.element() != ""))
    return _products(rows, parts[0])


def _kobe_v1(source: Lines, target: Lines | None = None) -> pl.DataFrame:
    rows = _aligned({"title": source, "description": target} if target else {"title": source})
    if rows["title"].str.starts_with("<").any():
        rows = _with_condition(rows, "title", source, _CONDITION)
    # Every character was followed by a space, so a space of the text's own became three.
    texts = pl.col("^(title|description)$").str.replace(_CONDITION, "").str.strip_chars()
    return _products(rows.with_columns(texts.str.replace_all(r"(?s)(.) ?", "$1")), source)


def _raw(lines: Lines) -> pl.DataFrame:
    return _products(fields(lines, ("title", "description"), required=1), lines)


def _aligned(files: dict[str, Lines]) -> pl.DataFrame:
    """One column for each file, without the lines that are blank in all of them."""
    tables = {name: lines.read() for name, lines in files.items()}
    rows = next(iter(tables.values())).select("row", **{name: table["line"] for name, table in tables.items()})
    rows = rows.with_columns(pl.exclude("row").str.strip_chars())
    return rows.filter(pl.any_horizontal(pl.exclude("row") != ""))


def _with_condition(rows: pl.DataFrame, column: str, lines: Lines, pattern: str) -> pl.DataFrame:
    lines.reject(
        rows,
        ~pl.col(column).str.contains(pattern),
        lambda row: f"found {row[column][:30]!r}, expected a user category and then an aspect. Write them as <4> <a>.",
    )
    return rows.with_columns(pl.col(column).str.extract_groups(pattern).alias("labels")).unnest("labels")


def _products(rows: pl.DataFrame, titles: Lines) -> pl.DataFrame:
    titles.reject(
        rows,
        ~pl.col("title").str.len_chars().is_between(1, MAX_TITLE),
        lambda row: (
            f"the title has {len(row['title'])} characters, expected 1 to {MAX_TITLE}. Fix or remove the product."
        ),
    )
    columns = (
        (pl.col(name) if name in rows else pl.lit(None)).cast(kind).alias(name) for name, kind in PRODUCTS.items()
    )
    return rows.select(columns)


def require_descriptions(products: pl.DataFrame, source: str) -> None:
    if len(missing := products.filter(pl.col("description").fill_null("") == "")):
        raise InputError(
            f"{source}, line {missing['row'][0] + 1}: the product has no description, in a .desc or .tgt.str file "
            "or after a tab. Training and evaluation need one; `copydesk predict` does not."
        )
