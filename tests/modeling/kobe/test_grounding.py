from modeling.kobe.grounding import ground, words_by_label
from modeling.kobe.guard.lexicon import Lexicon
from modeling.kobe.product import ProductText
from modeling.kobe.verifier.verifier import Verifier

LEXICON = Lexicon()
SHIRT = ProductText("Navy shirt with long sleeves")
TEXT = "Navy shirt, has a spread collar, long sleeves, a patch pocket, and a curved hem"
ROWS = [ground(ProductText(f"{SHIRT.title} {number}"), TEXT, LEXICON) for number in range(150)]


def test_a_row_that_agrees_is_left_as_it_is():
    assert ground(SHIRT, "A lovely navy shirt.", LEXICON) == (SHIRT, "A lovely navy shirt.")


def test_every_grounded_row_passes_the_verifier():
    assert all(not Verifier(product, LEXICON).unsupported(text) for product, text in ROWS)


def test_rows_keep_all_some_or_none_of_their_facts_and_a_list_keeps_its_verb():
    texts = {text for _, text in ROWS}
    assert {TEXT, "Navy shirt, has long sleeves", "Navy shirt, has long sleeves, and a curved hem"} <= texts


def test_facts_are_named_in_several_ways_and_some_are_denied():
    pairs = {pair for product, _ in ROWS for pair in (product.attributes or {}).items()}
    assert {("collar", "spread"), ("Collar", "spread collar"), ("details", "spread collar")} <= pairs
    denied = [product for product, text in ROWS if "no pocket" in text]
    assert denied
    assert all("patch" not in product.source for product in denied)


def test_a_fact_that_the_model_could_not_read_is_cut_and_not_moved():
    grounded = ground(SHIRT, TEXT, LEXICON, fits=lambda product: False, kept_share=1)
    assert "collar" not in grounded.description


def test_a_labels_set_phrase_stays_but_a_material_does_not():
    texts = ["Cap. It keeps out rain."] * 10 + ["Cap. It is lovely."] * 10
    words = words_by_label(["function"] * 10 + ["look"] * 10, texts)["function"]
    assert "rain" in words
    assert "cap" not in words
    cap = ProductText("Cap")
    assert ground(cap, texts[0], LEXICON, kept_share=0).description == "Cap."
    assert ground(cap, texts[0], LEXICON, kept_share=0, label_words=words) == (cap, texts[0])
    assert ground(cap, "Cap. It is silk.", LEXICON, kept_share=0, label_words={"silk"}).description == "Cap."
