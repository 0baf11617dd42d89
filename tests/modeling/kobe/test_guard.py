import random
import string
import tracemalloc
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from modeling.errors import WordListError
from modeling.kobe.guard import prose
from modeling.kobe.guard.claims import Evidence, LearntTerms
from modeling.kobe.guard.editor import Editor, Guard
from modeling.kobe.guard.lexicon import Lexicon, read_word_list
from modeling.kobe.product import MAX_ATTRIBUTES, MAX_VALUE, ProductText

GUARD = Guard(LearntTerms())


def editor(title="", guard=GUARD, attributes=None, **options):
    return Editor(guard, ProductText(title, attributes), **options)


def gets_through(editor, text, cuts=()):
    """Tells whether the text is accepted when it comes in pieces that end at these bytes."""
    written = text.encode()
    ends = sorted({0, len(written), *(cut % len(written) for cut in cuts)})
    return all(editor.accepts(written[:start], written[start:end]) for start, end in pairwise(ends))


@pytest.mark.parametrize(
    ("title", "attributes", "text", "expected"),
    [
        ("水泥香插", None, "头层牛皮，水泥质感", ["头层牛皮"]),
        ("牛皮包", None, "真皮皮质柔软", []),
        ("真皮包", None, "牛皮", ["牛皮"]),
        ("仿真丝衬衫", None, "真丝", ["真丝"]),
        ("蓝牙耳机", None, "蓝牙，蓝色，金属感", ["蓝色"]),
        ("保温杯500ML", None, "５００毫升，保温24小时", ["24小时"]),
        ("Faux Leather Bag", None, "Faux-leather, like LEATHER", ["leather"]),
        ("Navy shirt", {"Fabric": "100% cotton"}, "Blue cotton, tapered and reduced", []),
        ("Grey tee", None, "Gray teeRed silks by Nike", ["red", "silks", "nike"]),
        ("Lamp 1,200 mm", {"Width (cm)": "30"}, "1200mm high, 30 cm wide, 130 cm long, 3 shades", ["130 cm"]),
        ("Lamp", {"Width (cm)": "30", "Weight (kg)": "2"}, "2 kg, 30 kg, 2 cm", ["30 kg", "2 cm"]),
        ("Lamp", {"Silk": "no"}, "silk", ["silk"]),
    ],
)
def test_claims_need_the_titles_or_the_attributes_support(title, attributes, text, expected):
    claims = Evidence(GUARD.lexicon, ProductText(title, attributes)).unsupported(text)
    assert [claim.text for claim in claims] == expected


@given(
    st.sampled_from(
        [
            "这是最佳选择",
            "国家级 工艺",
            "最 佳",
            "A Clinically-Proven balm",
            "ＭＩＲＡＣＬＥ",
            "用牛皮做",
            "pure silk top",
            "长5厘米",
        ]
    ),
    st.lists(st.integers(0, 99)),
)
def test_no_way_of_cutting_a_phrase_gets_it_through(text, cuts):
    assert not gets_through(editor("水泥 cap"), text, cuts)
    assert gets_through(editor("水泥 cap", blocks_claims=False), text, cuts)


@given(st.sampled_from(["钢化玻璃杯，囍", "Blackberrys faux leather cap"]), st.lists(st.integers(0, 99)))
def test_what_the_title_says_gets_through_however_it_is_cut(title, cuts):
    assert gets_through(editor(title), title, cuts)


def test_a_term_that_might_have_gone_on_is_refused_once_it_ends():
    careful = editor("Blackberrys cap")
    assert (careful.accepts(b"A", b" black"), careful.accepts(b"A black", b" cap")) == (True, False)


@given(st.lists(st.text("xqz", min_size=1, max_size=4)), st.text("xqz", min_size=1, max_size=4))
def test_a_text_may_begin_any_longer_word_of_the_product(words, text):
    evidence = Evidence(GUARD.lexicon, ProductText(" ".join(words)))
    assert evidence.may_begin_with(text) == any(word.startswith(text) and word != text for word in words)


@pytest.mark.parametrize(
    ("characters", "ending"),
    [(string.ascii_lowercase, ""), (string.digits, "cm"), (string.digits + "  ", "")],
    ids=["one word", "one amount", "many numbers"],
)
def test_the_longest_attributes_take_little_memory(characters, ending):
    draw = random.Random(0)
    attributes = {
        f"{at} cm mm m kg g ml l w v oz lb mah gb": "".join(draw.choices(characters, k=MAX_VALUE - 2)) + ending
        for at in range(MAX_ATTRIBUTES // 10)
    }
    tracemalloc.start()
    try:
        Evidence(GUARD.lexicon, ProductText("cap", attributes))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 25 * MAX_VALUE * len(attributes)


def test_the_final_check_drops_banned_sentences_and_lists_what_remains():
    text, claims = editor("包", banned=["打折"]).finish("最佳选择。牛皮柔软。今天打 折。", was_cut=False)
    assert (text, claims) == ("牛皮柔软。", [("material", "牛皮")])


@pytest.mark.parametrize(
    "text",
    [
        "宝宝宝宝",
        "时尚时尚",
        "柔软，柔软",
        "好的的",
        "防滑耐磨，很防滑，也防滑，又防滑",
        "a soft soft cap",
        "warm and warm",
        "手感细腻纹理好，很轻，手感细腻纹理好",
        "it has a long zip; so it has a long zip",
        "Two Packs: No. Two Packs: Yes. Two Packs:",
        "Lined: NoLined: YesLined:",
        "Pockets: 1 Pockets: 2 Pockets:",
        "颜色：红，颜色：蓝，颜色：",
    ],
)
def test_stutter_and_loops_are_refused(text):
    assert not gets_through(editor(), text, range(99))


@pytest.mark.parametrize(
    ("written", "published"),
    [
        ("Two Packs: No. Two Packs: Yes", "Two Packs: No."),
        ("A cap. Two Packs: NoTwo Packs: YesHas a zip", "A cap. Two Packs: No. Has a zip."),
        ("Two Packs: No Two Packs: Yes Two Packs: 2", "Two Packs: No."),
        ("Pockets: 2Pockets: 3", "Pockets: 2."),
        ("Fit: slim, Lined: no, fit : loose. Is warm.", "Fit: slim, Lined: no. Is warm."),
        ("Two Packs: No. Two Packs: Yes. Two Packs - No. Is warm.", "Two Packs: No. Is warm."),
        ("很轻。版型：修身。版型：宽松。很暖。", "很轻。版型：修身。很暖。"),
    ],
)
def test_a_label_is_published_once_whatever_its_values(written, published):
    assert editor().finish(written, was_cut=False).text == published
    assert editor(tidies=False).finish(written, was_cut=False).text == written


@pytest.mark.parametrize(
    "text",
    [
        "Length: long. Sleeve Length: short. Strap Length: 30.",
        "Pockets: 2. Pockets are deep.",
        "Scale 1:2. Scale 1:4 is sold apart.",
        "See https://a.example, see https://b.example.",
    ],
)
def test_other_labels_and_other_colons_are_no_loop(text):
    assert gets_through(editor(), text, range(99))
    assert editor().finish(text, was_cut=False).text == text


def test_a_doubled_word_is_no_stutter_in_a_name_or_where_chinese_doubles():
    assert gets_through(editor("Bora Bora cap"), "Bora Bora 宝宝的包包", range(99))


@pytest.mark.parametrize(
    ("text", "limit", "was_cut", "expected"),
    [
        ("很轻。很软。又很", None, True, "很轻。很软。"),
        ("很轻。很软。", 5, False, "很轻。"),
        ("很轻，很软，很暖。", 7, False, "很轻，很软。"),
        ("很轻，", None, False, "很轻。"),
        ("It is 2.5 m long. It is warm.", 20, False, "It is 2.5 m long."),
        ("A long warm scarf", 12, False, "A long warm."),
        ("A long scarf", None, False, "A long scarf"),
        ("It is long. Has a zip", None, False, "It is long. Has a zip."),
    ],
)
def test_a_text_ends_on_a_whole_sentence(text, limit, was_cut, expected):
    assert prose.trim_to_sentences(text, limit, was_cut) == expected


@given(st.text("ab 很。，.!", max_size=30), st.integers(1, 30), st.booleans())
def test_a_text_is_never_longer_than_asked(text, limit, was_cut):
    assert len(prose.trim_to_sentences(text, limit, was_cut)) <= limit


def test_glued_sentences_come_apart_but_names_do_not():
    assert (
        prose.split_joined_sentences("For PlayStation, has a zipOne pocket", "PlayStation bag")
        == "For PlayStation, has a zip. One pocket"
    )


@pytest.mark.parametrize(
    ("written", "published"),
    [
        ("Grey jacket, has a zip, and polyester lining", "Grey jacket, has a zip"),
        ("Grey flatsSynthetic upper, very softCushioned footbed", "Grey flats. Cushioned footbed."),
        ("Grey bag, 30 cm wide, has 2 pockets", "Grey bag, has 2 pockets"),
        (
            "Grey bag with closure1 deep pocket. Lined: NoTwo handles",
            "Grey bag with closure. 1 deep pocket. Lined: No. Two handles.",
        ),
        ("Grey mat. Shape: Round. Is flat. Shape: round", "Grey mat. Shape: Round. Is flat."),
        ("很轻，牛皮柔软，很暖。", "很轻，很暖。"),
    ],
)
def test_a_later_clause_is_struck_out_and_not_rewritten(written, published):
    striking = editor("Grey", strikes=True)
    assert gets_through(striking, written, range(99))
    assert striking.finish(written, was_cut=False) == (published, [])


@pytest.mark.parametrize("text", ["Grey silk cap, has a zip", "Grey cap, has a red zip"])
def test_striking_still_blocks_the_opening_and_colours(text):
    assert not gets_through(editor("Grey", strikes=True), text, range(99))


def test_an_english_claim_cannot_be_dodged_by_misspelling_its_end():
    learnt = LearntTerms.from_data([ProductText("cap")] * 3, ["Synthetic upper, a symbol of sympathy"] * 3, "")
    guard = Guard(learnt)
    assert [editor(title, guard).accepts(b"A", b" Syn") for title in ("cap", "nylon cap")] == [False, True]
    assert editor("cap", guard).accepts(b"A", b" sy")


def test_a_users_list_adds_terms_and_can_clear_shipped_ones():
    guard = Guard(LearntTerms(), "[materials]\nramie > linen\n[harmless]\ncream, miracle\n[banned]\ncheap")
    assert [claim.text for claim in editor("cap", guard).finish("ramie cream", False).unsupported] == ["ramie"]
    assert [gets_through(editor("ramie", guard), text) for text in ("linen miracle", "cheap")] == [True, False]


@pytest.mark.parametrize(
    ("content", "said"), [(b"silk", "mine, line 1"), (b"[units]\n> m", "line 2"), (b"\xff", "UTF-8")]
)
def test_a_bad_word_list_names_its_line(content, said):
    with pytest.raises(WordListError, match=said):
        read_word_list(content, "mine")


def test_brands_and_stems_are_learnt_but_not_brands_that_are_ordinary_words():
    products = [ProductText("cap", {"Brand": brand}) for brand in ("Only", "Zorb", "Zorb", "Zorb", "Zorb")]
    learnt = LearntTerms.from_data(products, ["Only 牛皮", *["Zorb is the only 牛皮，真的真好，真皮"] * 4], "")
    assert (learnt.brands, learnt.stems) == (["zorb"], ["牛"])
    guard = Guard(learnt)
    assert [gets_through(editor(title, guard), "用牛") for title in ("包", "牛皮包", "牛奶杯")] == [False, True, True]
    assert "zorb" in guard.lexicon and "zorb" not in Lexicon()


def test_the_screen_passes_only_what_a_whole_reading_accepts():
    guard = Guard(LearntTerms(brands=["金利来"], stems=["牛", "真丝"]))
    reader = editor("金利来真皮包 蓝牙", guard, {"容量": "5升"}, banned=["好看", "贵"])
    parts = [*"的了好看贵金色利来牛皮真丝蓝牙升包5，。、：", "头层牛皮", "最好", "设计", "简约大方", "十分", "百搭"]
    chance = random.Random(0)
    screened = refused = 0
    for _ in range(300):
        written = b""
        for character in "".join(chance.choices(parts, k=60)):
            piece = character.encode()
            reads_well = reader.reads_well(written, piece)
            assert reader.accepts(written, piece) == reads_well, (written.decode(), character)
            screened += reader._screen.passes(written, piece)
            refused += not reads_well
            written += piece if reads_well else b""
    assert min(screened, refused) > 1000
