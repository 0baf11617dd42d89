"""`copydesk review export`: puts the approved texts into a copy of the shop's own file."""

from collections.abc import Iterator, Mapping

from modeling.kobe.product import ProductText
from serve.db.descriptions import DescriptionStore
from serve.review.facts import product_of
from serve.review.schemas import Product, StoredText
from workflows.commands.catalogue import current_articles
from workflows.errors import InputError
from workflows.files.context import ReadContext
from workflows.files.output import check_output
from workflows.products.answers import Answer, Described
from workflows.products.in_place import IN_PLACE_ENDINGS, InPlace
from workflows.products.readers.discovery import Products
from workflows.products.readers.rows import product_texts
from workflows.products.review import review_file
from workflows.products.spec import KOBE
from workflows.storage import Location

_AT_ONCE = 1000


def export_approved(
    store: DescriptionStore, path: str, output: Location, audience: str, nrms: str | None, context: ReadContext
) -> dict[str, object]:
    """Writes the copy, and beside it a list of the products whose rows were left as they were."""
    review = review_file(output)
    check_output(output, IN_PLACE_ENDINGS, path, context)
    check_output(review, (".csv",), path, context)
    context.in_place = True
    data = KOBE.open_screened(path, context, needs_answers=False)
    shop_file = InPlace.plan(data, output, extras=(), only_empty=False)
    if "id" not in shop_file.source.columns and not shop_file.source.platform:
        raise InputError(f"{path} has no ids to find the texts by. Name their column with --column id=NAME.")

    if audience and not any(text.audience == audience for text in store.all_approved()):
        raise InputError(f"No text for {audience!r} is approved. Check the spelling, or leave out --audience.")

    current = {article.id: product_of(article) for article in current_articles(store.database, nrms)}
    described = list(_described(data, store, audience, current))
    held_back = shop_file.write(described)
    return {
        "exported": len(described) - held_back,
        "held_back": held_back,
        "output": str(output),
        "review_file": str(review) if held_back else None,
    }


def _described(
    data: Products, store: DescriptionStore, audience: str, current: Mapping[str, Product]
) -> Iterator[Described]:
    for table in data.tables("Exporting"):
        for part in table.iter_slices(_AT_ONCE):
            texts = [
                each for each in store.of_items(part["id"].drop_nulls().to_list()) if each.audience in ("", audience)
            ]
            # An approved text comes before any other, and then the audience's own before the one for anyone.
            best = {
                each.item: each for each in sorted(texts, key=lambda each: (each.state == "approved", each.audience))
            }
            for product, in_file in zip(part.iter_rows(named=True), product_texts(part), strict=True):
                yield product, _answer(best.get(product["id"]), current.get(product["id"]), in_file)


def _answer(stored: StoredText | None, current: Product | None, in_file: ProductText) -> Answer:
    reason = None
    if not (stored and current):
        reason = "No item of the catalogue has this id and a text."
    elif stored.state != "approved":
        reason = f"The text is {stored.state}."
    elif stored.product != current or _disagrees(in_file, current):
        reason = "The text was approved for other facts."
    return {
        "description": stored and stored.text,
        "status": "review" if reason else "ok",
        "unsupported": [],
        "warnings": [reason] if reason else [],
    }


def _disagrees(in_file: ProductText, product: Product) -> bool:
    """Tells whether the file has another title, or another value for a fact that the catalogue has too."""
    facts = {name.casefold(): value for name, value in product.attributes.items()}
    values = [(value, facts.get(name.casefold(), value)) for name, value in (in_file.attributes or {}).items()]
    return any(one.casefold() != other.casefold() for one, other in [*values, (in_file.title or "", product.title)])
