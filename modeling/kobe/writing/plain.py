"""States a product's facts plainly: as bullets, as a fallback description, and for search engines."""

import re
import textwrap
from collections.abc import Iterator

from modeling.kobe.guard import prose
from modeling.kobe.guard.lexicon import fold
from modeling.kobe.product import ProductText, is_affirmation, is_denial, is_placeholder, readable_name, split_list
from modeling.kobe.verifier.words import phrase_of
from modeling.scripts import is_chinese

SEO_TITLE_LENGTH = 60
META_DESCRIPTION_LENGTH = 160

_BRAND = re.compile("brand|vendor|manufacturer$|品牌")
# These attributes file a product in the shop, and tell a shopper nothing about it.
_FILING = re.compile(r"\b(?:id|sku|url|handle|tags?|categor(?:y|ies)|collections?)\b|类目|分类")
_IDLE_WORDS = ("product", "primary", "general")  # These add nothing to an attribute's name.
_LONGEST_FACT = 200


def facts_of(product: ProductText) -> list[str]:
    """Returns a line for each attribute that tells a shopper something. What the title does not say comes first."""
    title = fold(product.title or "")
    lines = sorted(_facts(product), key=lambda fact: fold(fact[1]) in title)
    colon = "：" if is_chinese([product.subject]) else ": "
    return list(dict.fromkeys(f"{name}{colon}{value}" if name else value for name, value in lines))


def has_facts(product: ProductText) -> bool:
    """Tells whether the attributes tell a shopper anything that the title does not, apart from the brand and gender."""
    title = set(phrase_of(product.title or ""))
    return any(
        not (_BRAND.search(fold(name)) or name == "Gender") and set(phrase_of(value)) - title
        for name, value in _facts(product)
    )


def _facts(product: ProductText) -> Iterator[tuple[str, str]]:
    comma = "、" if is_chinese([product.subject]) else ", "
    for name, value in sorted((product.attributes or {}).items()):
        label = _label(name, product)
        if (
            is_denial(value)
            or is_placeholder(value)
            or _FILING.search(fold(readable_name(name)))
            or len(value) > _LONGEST_FACT
        ):
            continue
        if is_affirmation(value):
            yield "", label
        else:
            yield label, comma.join(dict.fromkeys(split_list(" ".join(value.split()))))


def _label(name: str, product: ProductText) -> str:
    """Spells a name for a shopper: `ProductBrand` is "Brand", and a bag's `features_bags` is "Features"."""
    *head, last = readable_name(name.rpartition(" / ")[2]).split() or [name]
    is_suffix = "_" in name and head and set(phrase_of(last)) <= set(phrase_of(product.subject))
    words = head if is_suffix else [*head, last]
    return readable_name(" ".join([word for word in words if word.casefold() not in _IDLE_WORDS] or words))


def plain_description(product: ProductText) -> str:
    """Returns the title and the facts, each as a sentence."""
    stop = "。" if is_chinese([product.subject]) else ". "
    lines = [" ".join(product.title.split())] if product.title else []
    return "".join(line.rstrip(".。") + stop for line in lines + facts_of(product)).strip()


def seo_title(product: ProductText, description: str) -> str:
    """Returns the title, with the brand where there is room. A product without one gets its description's opening."""
    title = " ".join((product.title or prose.clauses(prose.sentences(description)[0])[0].rstrip(".。")).split())
    brands = [value for name, value in _facts(product) if _BRAND.search(fold(name))]
    if brands and fold(brands[0]) not in fold(title) and len(branded := f"{title} | {brands[0]}") <= SEO_TITLE_LENGTH:
        return branded
    return "".join(textwrap.wrap(title, SEO_TITLE_LENGTH, break_on_hyphens=False)[:1]).rstrip(" ,;:&-–|/(")


def meta_description(description: str) -> str:
    return prose.trim_to_sentences(description, META_DESCRIPTION_LENGTH, was_cut=False)
