"""A made-up shop, in TaoDescribe's layout, and a made-up encyclopedia of its brands.

A title names the brand but not its craft, so a description can only get the craft from the encyclopedia.
A material would not do: the guard takes no encyclopedia's word for one.
"""

import random
from itertools import cycle, islice, product
from pathlib import Path

CRAFTS = {"quilting": "warm", "weaving": "cool", "pleating": "gentle", "stitching": "snuggly", "brushing": "cosy"}
AUDIENCES = {
    "commuters": "It is made for the daily ride to work.",
    "students": "It suits a long day on campus.",
    "travellers": "It is handy on any trip.",
}
ASPECTS = {
    "appearance": "This {colour} {item} with its {craft} has clean lines and a calm look.",
    "texture": "The {craft} of this {colour} {item} feels {feel} against the skin.",
    "function": "This {colour} {item} has careful {craft} and suits everyday use.",
}
# Now and then a copywriter finds other words, so a model has more than one way to say a thing.
_REWORDINGS = {
    "appearance": (
        "Fine {craft} gives a {colour} {item} its smart style.",
        "Few things catch the eye like {craft} on a {colour} {item}.",
    ),
    "texture": (
        "Come and enjoy the {feel} {craft} of your {colour} {item}.",
        "So {feel} is its {craft} that a {colour} {item} always pleases.",
    ),
    "function": (
        "Good {craft} makes a {colour} {item} very practical.",
        "Count on the {craft} in your {colour} {item} every day.",
    ),
}
_REWORDED_SHARE = 0.12
_COLOURS = ("red", "navy", "green", "grey", "black", "cream")
_ITEMS = ("jacket", "backpack", "cap", "waistcoat", "satchel")
_SYLLABLES = (
    ("Al", "Bro", "Cal", "Dun", "El", "Fen", "Gor", "Hal"),
    ("ba", "de", "mi", "ro", "tu", "va"),
    ("lix", "mor", "nek", "vik", "zo"),
)


def brands() -> dict[str, str]:
    """Returns each brand's craft, by the brand's name."""
    chance = random.Random(0)
    names = ["".join(syllables) for syllables in product(*_SYLLABLES)]
    chance.shuffle(names)
    return {name: chance.choice(list(CRAFTS)) for name in names}


def unseen_brands() -> dict[str, str]:
    """Returns the brands that are in the encyclopedia but on no product, with their crafts."""
    return dict(list(brands().items())[:40])


def new_titles(count: int) -> list[str]:
    """Returns the titles of products that have no description yet, by brands that the shop has never sold."""
    kinds = zip(unseen_brands(), cycle(_COLOURS), cycle(_ITEMS))
    return [" ".join(words) for words in islice(kinds, count)]


def write_shop(folder: Path, products: int = 2400, seed: int = 0) -> None:
    """Writes `products.title`, `products.desc`, `products.cond` and `encyclopedia.txt` into the folder."""
    chance = random.Random(seed)
    crafts = brands()
    unseen = unseen_brands()
    sold = [brand for brand in crafts if brand not in unseen]

    lines: dict[str, list[str]] = {"products.title": [], "products.desc": [], "products.cond": []}
    for _ in range(products):
        brand = chance.choice(sold)
        colour = chance.choice(_COLOURS)
        item = chance.choice(_ITEMS)
        aspect = chance.choice(list(ASPECTS))
        audience = chance.choice(list(AUDIENCES))
        craft = crafts[brand]
        wording = chance.choice(_REWORDINGS[aspect]) if chance.random() < _REWORDED_SHARE else ASPECTS[aspect]
        opening = wording.format(colour=colour, item=item, craft=craft, feel=CRAFTS[craft])
        lines["products.title"].append(f"{brand} {colour} {item}")
        lines["products.desc"].append(f"{opening} {AUDIENCES[audience]}")
        lines["products.cond"].append(f"<{audience}> <{aspect}>")
    lines["encyclopedia.txt"] = [
        f"{brand}\tBaiduCARD\tA brand of goods made with {craft}." for brand, craft in crafts.items()
    ]

    folder.mkdir(parents=True, exist_ok=True)
    for name, content in lines.items():
        (folder / name).write_text("\n".join(content) + "\n", encoding="utf-8")
