import pytest

from knowledge.entries import MAX_TEXT, clean_abstract, mention_of


@pytest.mark.parametrize(
    ("name", "mention"),
    [
        ("苹果（蔷薇科果实）", "苹果"),
        ("Apple (company)", "apple"),
        ("苹果[水果]", "苹果"),
        ("（无题）", "(无题)"),
        ("ＬＥＤ 灯", "led 灯"),
    ],
)
def test_a_mention_is_the_folded_name_without_its_sense(name, mention):
    assert mention_of(name) == mention


def test_markup_goes_and_text_stays():
    assert clean_abstract('<a>棉</a>的|||"纤维" 1<2 &amp; 3>2') == '棉的 "纤维" 1<2 & 3>2'


def test_a_long_abstract_is_cut_after_a_sentence_where_it_has_one():
    assert clean_abstract(("字" * 99 + "。") * 5) == ("字" * 99 + "。") * 2
    assert clean_abstract("字" * 500) == "字" * MAX_TEXT
