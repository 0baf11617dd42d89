"""Reads TaoDescribe's products from line-aligned files, in both of KOBE's layouts, and plain `.src` and `.tgt`."""

from functools import partial

import polars as pl

from workflows.errors import InputError
from workflows.files.chunks import Dataset
from workflows.files.context import ReadContext
from workflows.files.lines import LineRange, cut_lines, readable, split_lines
from workflows.files.paths import neighbours
from workflows.files.streams import Stream
from workflows.files.validation import Place, RowValidator
from workflows.products.readers.rows import as_products, sample_of
from workflows.storage import Location

_LAYOUTS = {
    "KOBE v2": {".title": "title", ".desc": "description", ".cond": "condition", ".fact": "facts"},
    "KOBE v1": {".src.str": "title", ".tgt.str": "description"},
    "line-aligned text": {".src": "title", ".tgt": "description"},
}
_CONDITION = r"^<(?<user_category>[^<>\s]{1,256})>\s*<(?<aspect>[^<>\s]{1,256})>"


def open_aligned(location: Location, found: list[Stream], context: ReadContext) -> tuple[str, Dataset] | None:
    """Returns the layout's name and the products, or None if there are no line-aligned files.

    The location may be the files' stem, one of the files, a folder with one set, or a glob of sets.
    """
    for name, endings in _LAYOUTS.items():
        stems = {stem: each for each in found for stem in _stems(each, endings)}
        if not found or (location.is_folder() and not stems):
            near = neighbours(location, f"{location.name.lower()}.")
            stems = {stem: each for each in near for stem in _stems(each, endings) if stem == location.path.lower()}
        if len(stems) > 1 and (location.is_folder() or location.is_file()):
            choices = ", ".join(
                str(each)[: len(str(each)) - len(each.path) + len(stem)] for stem, each in stems.items()
            )
            raise InputError(f"{location} holds several data sets. Give one: {choices}.")
        if stems:
            layout = _kobe_v1 if name == "KOBE v1" else _kobe_v2
            parse = partial(layout, context.needs_answers)
            sets = [_files(stem, one, endings) for stem, one in stems.items()]
            rows = context.dataset(str(location), name, [_aligned(files, parse, context) for files in sets])
            if not context.understood.sample:
                context.understood.sample = sample_of(layout(False, [*sets[0]], RowValidator(), *rows.chunks[0].parts))
            return name, rows
    return None


def _stems(stream: Stream, endings: dict[str, str]) -> list[str]:
    return [stream.path.removesuffix(ending) for ending in endings if stream.path.endswith(ending)]


def _files(stem: str, one: Stream, endings: dict[str, str]) -> dict[str, Stream]:
    """Finds the files that share a stem, by the column that each one holds."""
    near = neighbours(one.file / one.member if one.member else one.file, stem.rpartition("/")[2])
    files = {column: each for ending, column in endings.items() for each in near if each.path == stem + ending}
    if "title" not in files:
        raise InputError(f"{one} has no {next(iter(endings))} file beside it. Put the titles there.")
    return files


def _aligned(files: dict[str, Stream], parse: partial, context: ReadContext) -> Dataset:
    """Makes a data set whose chunks hold the same lines of every file."""
    chunked = [
        cut_lines(Place(str(stream)), context.text(stream).plain(context.staging), context.chunk_lines)
        for stream in files.values()
    ]
    if len({each.lines for each in chunked}) > 1:
        lengths = ", ".join(f"{file} has {each.lines:,}" for file, each in zip(files.values(), chunked, strict=True))
        raise InputError(f"These files must have one line for each product, but {lengths}. Export them again.")
    if not chunked[0].lines:
        raise InputError(f"{files['title']} is empty. Give a file that holds data.")

    digest = repr([(column, each.digest) for column, each in zip(files, chunked, strict=True)])
    parts = zip(*(each.parts for each in chunked), strict=True)
    return Dataset.of_parts(chunked[0].name, digest, chunked[0].lines, parts, partial(parse, [*files]))


def _kobe_v2(answers: bool, columns: list[str], validator: RowValidator, *parts: LineRange) -> pl.DataFrame:
    files = dict(zip(columns, parts, strict=True))
    rows = _side_by_side(files, validator)
    if "condition" in files:
        rows = _with_condition(rows, "condition", _CONDITION + "$", validator, files["condition"].place)
    if "facts" in files:
        facts = pl.col("facts").str.split("<sep>").list.eval(pl.element().str.strip_chars())
        rows = rows.with_columns(facts.list.filter(pl.element() != ""))
    return as_products(rows, answers, validator, parts[0].place, files.get("description", parts[0]).place)


def _kobe_v1(answers: bool, columns: list[str], validator: RowValidator, *parts: LineRange) -> pl.DataFrame:
    rows = _side_by_side(dict(zip(columns, parts, strict=True)), validator)
    if rows["title"].str.contains(_CONDITION).any():
        rows = _with_condition(rows, "title", _CONDITION, validator, parts[0].place)
    # Every character was followed by a space, so a space of the text's own became three.
    texts = pl.col(columns).str.replace(_CONDITION, "").str.strip_chars().str.replace_all(r"(?s)(.) ?", "$1")
    return as_products(rows.with_columns(texts), answers, validator, parts[0].place, parts[-1].place)


def _side_by_side(files: dict[str, LineRange], validator: RowValidator) -> pl.DataFrame:
    """Reads each file as one column, and drops the lines that are blank in all of them."""
    tables = {name: split_lines(lines.content(), lines.first) for name, lines in files.items()}
    rows = tables["title"].select("row", **{name: table["line"].str.strip_chars() for name, table in tables.items()})
    for name, lines in files.items():
        rows = readable(rows, validator, lines.place, name)
    return rows.filter(pl.any_horizontal(pl.exclude("row") != ""))


def _with_condition(
    rows: pl.DataFrame, column: str, pattern: str, validator: RowValidator, place: Place
) -> pl.DataFrame:
    """Adds `user_category` and `aspect` from a column like `<4> <a>`, and rejects the rows that lack them."""
    rows = validator.reject(
        rows,
        place,
        ~pl.col(column).str.contains(pattern),
        lambda row: f"found {row[column][:30]!r}, expected a user category and then an aspect. Write them as <4> <a>.",
    )
    return rows.with_columns(pl.col(column).str.extract_groups(pattern).alias("labels")).unnest("labels")
