import pytest

from modeling.kobe.product import ProductText
from modeling.kobe.writing.items import name_values


@pytest.mark.parametrize(
    ("attributes", "written", "mended"),
    [
        ({"Hem": "flared"}, "a round neck, and flared", "a round neck, and flared hem"),
        ({"Pockets": "2", "Sleeves": "long"}, "2 sleeves, long sleeves", "2 pockets, long sleeves"),
        ({"Pockets": "1"}, "a hood, and 1 zip", "a hood, and 1 pocket"),
        ({"Collar": "mandarin"}, "a mandarin neck. Wear it", "a mandarin collar. Wear it"),
        ({"Placket": "button", "Hem": "curved"}, "button and curved hem", "button placket, and curved hem"),
        ({"Cuffs": "rib", "Hem": "wide"}, "rib and wide hem, and a zip", "rib cuffs, wide hem, and a zip"),
        ({"Placket": "button", "Closure": "button"}, "button closure", None),
        ({"Colour": "red"}, "red and white stripes", None),
        ({"Colour": "blue"}, "a blue lining", None),  # The title has that word too.
        ({"Sleeves": "short sleeves"}, "short sleeves", None),
        ({"Trim": "lace", "Details": "lace cuffs"}, "lace cuffs", None),
        ({"Hem": "flared"}, "a hem that is wide, and flared", None),
        ({"Features": "hood"}, "a hood", None),
        ({"Pocket": "No"}, "no hood", None),
    ],
)
def test_a_value_gets_its_own_attributes_name(attributes, written, mended):
    product = ProductText("Blue shirt", attributes)
    assert name_values(f"Blue shirt, has {written}", product) == f"Blue shirt, has {mended or written}"
