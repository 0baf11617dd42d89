"""Picks, from all that the catalogue holds of an item, the facts that its description rests on."""

import json
import re
from typing import Any

from modeling.kobe.product import MAX_ATTRIBUTES, MAX_VALUE, readable_name
from modeling.nrms.catalogue import Article
from serve.review.schemas import Product

# These are terms of sale, which change daily. A text is not told of them, and stays approved when they change.
_NOT_A_FACT = re.compile(
    r".*\b(price|cost|msrp|rrp|currency|discount|inventory|sku|url|prix|precio)\b.*|.*(preis|价格|售价|库存|销量).*"
    r"|(in )?stock( level| status| count| quantity)?|quantity|qty|available|availability|(on )?sale|margin"
    r"|(average |customer |star )?ratings?|reviews|(rating|review) count|images?|(product |item |variant )?id"
    r"|(created|updated|modified)( at)?",
    re.IGNORECASE,
)


def is_fact(name: str) -> bool:
    return not _NOT_A_FACT.fullmatch(readable_name(name))


def product_of(article: Article) -> Product:
    values = {name: _text(value) for name, value in sorted(article.attributes.items()) if name and is_fact(name)}
    facts = [(name[:256], value[:MAX_VALUE]) for name, value in values.items() if value]
    return Product(title=article.title[:MAX_VALUE], attributes=dict(facts[:MAX_ATTRIBUTES]))


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ",".join(map(_text, value))
    if isinstance(value, str | None):
        return (value or "").strip()
    return json.dumps(value, ensure_ascii=False)
