"""Knows the exports of Shopify, WooCommerce, Magento and Google Merchant, which have a row for each variant.

Each platform says which product a row belongs to, and what the row states about it. Only what a shopper could see is
read, since the model may publish what it reads.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

import polars as pl

from modeling.kobe.product import MAX_VALUE
from workflows.files.columns import plain
from workflows.files.markup import structured
from workflows.products.readers.attributes import Pair, as_json, pairs_in

Cells = Mapping[str, str]  # These are one row's filled cells, by the plain names of their columns.

_GATHERED = pl.Schema(
    {"row": pl.Int64(), "all_attributes": pl.String(), "shared_title": pl.String(), "targets": pl.List(pl.Int64)}
)


@dataclass(frozen=True)
class Listing:
    """What one row says. Of the rows that share a key, the first that is no variant is the product."""

    key: str | None
    pairs: Sequence[Pair] = ()
    is_variant: bool = False
    children: Sequence[str] = ()  # These are the keys of further rows that are its variants.
    alias: str | None = None  # Variants may name it by this too.
    is_translation: bool = False


@dataclass(frozen=True)
class Platform:
    """One platform's export. Its patterns match the plain names of columns."""

    name: str
    sign: str  # A header that has such a column is this platform's.
    attributes: str  # Each of these columns is an attribute under its own name.
    structure: str  # These are the other columns that `listing` needs.
    listing: Callable[[Cells], Listing]
    id_columns: Sequence[str] = ()  # These win over the usual names of an id.
    separator: str = ","  # This stands between the values of one cell.
    escapes_line_breaks: bool = False
    takes_html: bool = True
    # If this is set, each variant needs a description, and those that differ in such a column cannot share one.
    looks: str | None = None


def _shopify(cells: Cells) -> Listing:
    # Only a product's first row names its options, so the others go by number.
    pairs = [(f"option{at}", cells.get(f"option{at}value")) for at in "123"]
    pairs += [(f"=option{at}", cells.get(f"option{at}name")) for at in "123"]
    pairs += pairs_in(cells.get("options", "[]"))
    return Listing(cells.get("handle") or cells.get("urlhandle"), pairs, is_variant="title" not in cells)


def _woocommerce(cells: Cells) -> Listing:
    numbers = [found[1] for name in cells if (found := re.fullmatch(r"attribute(\d+)name", name))]
    pairs = [(cells[f"attribute{at}name"], cells.get(f"attribute{at}values")) for at in numbers]
    if "variation" in cells.get("type", ""):
        return Listing(cells.get("parent"), pairs, is_variant=True)
    return Listing(cells.get("sku"), pairs, alias=f"id:{cells['id']}" if "id" in cells else None)


_MAGENTO_INTERNAL = re.compile(
    r"(has|required)_options|new|sale|.*(cost|price|supplier|margin|stock|recommends|url|image|_view|layout).*"
    r"|(tax|gift|ts|links|samples|shipment|sku|weight|options|meta|custom)_.*|status|visibility"
)


def _magento(cells: Cells) -> Listing:
    if "storeviewcode" in cells:  # It translates a product for one store.
        return Listing(cells.get("sku"), is_variant=True, is_translation=True)
    additional = re.findall(
        r'(\w+)=("(?:[^"]|"")*"(?:\|"[^"]*")*|.*?)(?=,\w+=|$)', cells.get("additionalattributes", "")
    )
    pairs = [(name, [each.strip('"') for each in value.split("|")]) for name, value in additional]
    variations = [dict(pairs_in(each)) for each in cells.get("configurablevariations", "").split("|")]
    pairs += [pair for each in variations for pair in each.items() if pair[0] not in ("", "sku")]
    return Listing(
        cells.get("sku"),
        [(name, value) for name, value in pairs if not _MAGENTO_INTERNAL.fullmatch(name)],
        children=[each["sku"] for each in variations if "sku" in each],
    )


_MERCHANT_LOOKS = "colou?r|material|pattern|gender|agegroup"


def _merchant(cells: Cells) -> Listing:
    details = [each.split(":") for each in cells.get("productdetail", "").split(",")]
    return Listing(cells.get("itemgroupid"), [(each[-2], each[-1]) for each in details if len(each) > 1])


PLATFORMS = (
    Platform(
        "Shopify",
        sign="handle|urlhandle",
        id_columns=("handle", "urlhandle"),
        attributes="tags|productcategory|googleshopping(gender|agegroup)|.+productmetafieldsshopify.+",
        structure=r"handle|urlhandle|title|option\d(name|value)|options",
        listing=_shopify,
    ),
    Platform(
        "WooCommerce",
        sign="attribute1values|visibilityincatalog",
        attributes="categories|tags|brands|(weight|length|width|height)(kg|g|lbs|oz|cm|mm|m|in)",
        structure=r"id|sku|type|parent|attribute\d+(name|values)",
        listing=_woocommerce,
        separator=r"(?<!\\),",
        escapes_line_breaks=True,
    ),
    Platform(
        "Magento",
        sign="additionalattributes|configurablevariations|attributeset(code)?",
        id_columns=("sku",),
        attributes="categories|countryofmanufacture|activity|climate|collar|sleeve|(features|strap|style)[a-z]*",
        structure="sku|storeviewcode|additionalattributes|configurablevariations",
        listing=_magento,
        separator="[,\r\n]",
    ),
    Platform(
        "Google Merchant",
        sign="itemgroupid|googleproductcategory|imagelink",
        attributes="agegroup|sizetype|producthighlight|product(length|width|height|weight)",
        structure=f"itemgroupid|productdetail|title|{_MERCHANT_LOOKS}",
        listing=_merchant,
        takes_html=False,
        looks=_MERCHANT_LOOKS,
    ),
)


def platform_of(header: Sequence[str]) -> Platform | None:
    return next((each for each in PLATFORMS if any(re.fullmatch(each.sign, plain(name)) for name in header)), None)


def products_of(platform: Platform, rows: Iterable[tuple[int, Cells, Sequence[Pair]]], in_place: bool) -> pl.DataFrame:
    """Gathers rows into products. Each row comes with its number, its cells, and its columns of single attributes.

    The result has each product's `row`, `all_attributes` of its variants, any `shared_title` of theirs, and the
    `targets`, which are the rows that take its description when that is written `in_place`.
    """
    listings = [(row, _listing(platform, cells, in_place), own, cells.get("title")) for row, cells, own in rows]
    parents = {child: each.key for _, each, *_ in listings for child in each.children}
    aliases = {each.alias: each.key or each.alias for _, each, *_ in listings if each.alias}

    groups: dict[str | int, list] = {}
    for listing in listings:
        row, each, *_ = listing
        key = each.key or each.alias or ""
        groups.setdefault(parents.get(key) or aliases.get(key) or key or row, []).append(listing)

    products = []
    for group in groups.values():
        group.sort(key=lambda listing: listing[1].is_variant or listing[1].key in parents)
        row, main, own, _ = group[0]
        pairs = [*own, *main.pairs]
        for _, variant, its_own, _ in group[1:]:
            pairs += [*variant.pairs, *(() if variant.is_variant or variant.key in parents else its_own)]
        title = _shared_title([title for *_, title in group if title])
        targets = [at for at, each, *_ in (group if platform.looks else group[:1]) if not each.is_translation]
        products.append((row, as_json(_distinct(platform, _with_option_names(pairs))), title, targets))
    return pl.DataFrame(products, _GATHERED, orient="row").sort("row")


def _listing(platform: Platform, cells: Cells, in_place: bool) -> Listing:
    """Reads one row. In place, a red variant is parted from a blue one, since each will show its text as its own."""
    listing = platform.listing(cells)
    if not (in_place and platform.looks and listing.key):
        return listing
    looks = [(name, cell) for name, cell in cells.items() if re.fullmatch(platform.looks, name)]
    return replace(listing, key=repr((listing.key, looks)))


def _with_option_names(pairs: Sequence[Pair]) -> Iterator[Pair]:
    """Names Shopify's numbered options, and leaves out the option that a product without any has."""
    names = {name[1:]: value for name, value in pairs if str(name).startswith("=option") and value}
    for name, value in pairs:
        name = names.get(name, name)
        if value and name != "Title" and not re.fullmatch(r"=?option\d", str(name)):
            yield name, value


def _distinct(platform: Platform, pairs: Iterable[Pair]) -> Iterator[Pair]:
    """Lists each name's values once, and only as many as an attribute has room for."""
    values: dict[str, dict[str, None]] = {}
    for name, cell in pairs:
        listed = structured(cell) if isinstance(cell, str) else cell
        parts = listed if isinstance(listed, list) else re.split(platform.separator, str(cell))
        for part in parts:
            text = str(part.get("name", "") if isinstance(part, dict) else part).replace("\\,", ",").strip()
            values.setdefault(name, {})[re.sub("^Default Category(/|$)", "", text)] = None
    for name, texts in values.items():
        room = MAX_VALUE
        for text in texts:
            room -= len(text) + 1
            if room >= 0:
                yield name, text


def _shared_title(titles: Sequence[str]) -> str | None:
    """Returns the words with which the titles of all variants begin, if they differ only after those."""
    if len(set(titles)) < 2:
        return None
    alike = takewhile(lambda letters: len(set(letters)) == 1, zip(*titles, strict=False))
    start = re.sub(r"[^\s,/(|-]*$", "", "".join(letters[0] for letters in alike)).rstrip(" ,/(|-–")
    return start if len(start) >= min(map(len, titles)) / 3 else None
