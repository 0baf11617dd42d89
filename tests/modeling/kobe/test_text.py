"""Tests the tokenizer, the inputs that it makes, and the metrics."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from modeling.kobe.config import KobeConfig
from modeling.kobe.inputs import InputEncoder, Labels
from modeling.kobe.metrics import Scorer, distinct_ngrams
from modeling.kobe.tokenizer import BOS, EOS, FIRST_BYTE, NOTHING, SEPARATOR, TextTokenizer

CORPUS = ["轻便跑鞋 running shoes <eos> <0x41> 2018"] * 9
TOKENIZER = TextTokenizer.train(CORPUS, 500)


@given(st.text())
@example("NIKE Air Max 跑鞋 XL")
@example("囍 👟")
@example("iPhone 15 Pro")
@example("  two  spaces\tand\r\nbreaks ")
@example("<eos><sep><0x41>")
def test_any_text_round_trips_and_none_is_a_special_token(text):
    (tokens,) = TOKENIZER.encode([text])
    assert TOKENIZER.decode(tokens) == text
    assert all(token >= FIRST_BYTE for token in tokens)


def test_chinese_goes_by_character_and_english_by_word():
    (tokens,) = TOKENIZER.encode(["轻便跑鞋 running shoes"])
    assert [TOKENIZER.decode([token]) for token in tokens] == ["轻", "便", "跑", "鞋", " running", " shoes"]


def test_training_is_repeatable_and_survives_saving(tmp_path):
    TextTokenizer.train(CORPUS, 500).save(tmp_path / "tokenizer.json")
    assert TextTokenizer.load(tmp_path / "tokenizer.json").encode([*CORPUS, "囍"]) == TOKENIZER.encode([*CORPUS, "囍"])


def test_a_large_alphabet_stays_within_the_vocabulary():
    text = "".join(map(chr, range(0x4E00, 0x5000)))
    tokenizer = TextTokenizer.train([text], 400)
    assert len(tokenizer) == 400
    assert tokenizer.decode(tokenizer.encode([text])[0]) == text


def test_half_a_character_is_left_out():
    assert TOKENIZER.decode(TOKENIZER.encode(["跑囍"])[0][:-1]) == "跑"


def test_facts_are_cut_and_joined_and_their_absence_is_explicit():
    encoder = InputEncoder(KobeConfig(facts=2, fact_tokens=2), TOKENIZER, Labels(["b", "a"], []))
    rows = encoder.encode(["跑", "鞋"], ["a", None], [None, None], [["轻便跑", "鞋", "跑"], []])
    light, handy, shoe = TOKENIZER.encode(["轻便鞋"])[0]
    assert rows.lists["knowledge"].tolist() == [[light, handy, SEPARATOR, shoe], [NOTHING]]
    assert rows.numbers["aspect"].tolist() == [1, 0]


def test_a_description_that_is_cut_does_not_end():
    encoder = InputEncoder(KobeConfig(description_tokens=2), TOKENIZER, Labels([], []))
    whole, cut = encoder.targets(["跑鞋", "轻便跑鞋"]).tolist()
    assert (whole[0], whole[-1], len(whole)) == (BOS, EOS, 4)
    assert EOS not in cut


def test_chinese_is_scored_by_character():
    scorer = Scorer(["这款跑鞋轻便透气"])
    assert "tok:zh" in scorer.signature
    assert scorer.bleu(["这款跑鞋轻便透风"]) == pytest.approx(100 * (7 / 8 * 6 / 7 * 5 / 6 * 4 / 5) ** 0.25)


def test_english_is_scored_by_word():
    scorer = Scorer(["A light shoe by 李宁 for running."])
    assert "tok:13a" in scorer.signature
    scores = scorer.all(["A light shoe by 李宁 for running."])
    assert scores == pytest.approx({"bleu": 100, "chrf": 100, "distinct_3": 1, "distinct_4": 1, "distinct_5": 1})


def test_distinct_ngrams_are_counted_over_the_corpus():
    assert distinct_ngrams(["abcabc", "abc", "a"], 3) == 3 / 5


@given(st.text("好鞋囍 ab1，", max_size=12), st.integers(1, 5))
def test_reading_only_the_start_of_a_text_gives_its_first_tokens(text, limit):
    tokenizer = TextTokenizer.train(["好鞋 ab ab1"] * 9, 400)
    assert tokenizer.encode_starts([text], limit).tolist() == [tokenizer.encode([text])[0][:limit]]


MIXED = TextTokenizer.train(["红色帽子 cap 11，红色 cap。"] * 9, 400)


@given(st.lists(st.text("红色帽子，。 cap1é\u0301の𠀀龘\n", max_size=20), max_size=5))
def test_splitting_at_chinese_characters_gives_the_librarys_own_tokens(texts):
    assert MIXED.encode(texts) == [MIXED._tokenizer.encode(text).ids for text in texts]


@given(st.lists(st.text("纯棉䷿一鿿ꀀ，a b1é😀", max_size=8), max_size=5))
def test_a_batch_gets_the_tokens_that_the_library_gives(texts):
    tokenizer = TextTokenizer.train(["纯棉 a ab ab1，"] * 9, 400)
    assert tokenizer.encode_many(texts).tolist() == tokenizer.encode(texts)
    framed = tokenizer.encode_many(texts).between(BOS, EOS).first(6)
    assert framed.tolist() == [[BOS, *tokens, EOS][:6] for tokens in tokenizer.encode(texts)]
