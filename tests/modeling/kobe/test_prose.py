import pytest

from modeling.kobe.guard import prose
from modeling.kobe.product import ProductText


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Blazer, has three pockets, and three pockets", "Blazer, has three pockets"),
        ("Jacket, has 4 pockets, long sleeves, a zip and 4 pockets.", "Jacket, has 4 pockets, long sleeves."),
        ("Kurta, has side slits. Top, has side slits.", "Kurta, has side slits. Top, has side slits."),
        ("Set, has black and white tops, black and red caps", "Set, has black and white tops, black and red caps"),
    ],
)
def test_an_item_is_listed_once_in_a_sentence(text, expected):
    assert prose.dedupe_items(text) == expected


def test_a_copied_attribute_name_becomes_a_plain_word():
    product = ProductText("Blue Collar shirt", {"Hem": "curved", "Pockets": "1", "Collar": "spread"})
    written = prose.lower_names("A blue Collar shirt, has a curved Hem, and 1 Pockets. Hem: curved", product)
    assert written == "A blue Collar shirt, has a curved hem, and 1 pocket. Hem: curved"
