from dataclasses import replace
from itertools import combinations, product

import pytest

from modeling.kobe.decoding.variants import NEAR_COPY, overlap
from serve.errors import RequestError
from serve.schemas import DescribeRequest
from tests.support import ask, evaluate, load, train_without_ray, write
from tests.workflows.saving import opened
from workflows.products.demo_data import ASPECTS, AUDIENCES, CRAFTS, unseen_brands


def text(answer):
    return answer.descriptions[0].text


def share_with_the_right_craft(describer):
    brands = unseen_brands()
    answers = describer.answer([DescribeRequest(title=f"{brand} red cap") for brand in brands])
    return sum(craft in text(answer) for craft, answer in zip(brands.values(), answers, strict=True)) / len(brands)


def test_each_attribute_changes_the_text_as_planted(describer):
    brand, craft = next(iter(unseen_brands().items()))
    for aspect, audience in product(ASPECTS, AUDIENCES):
        opening = ASPECTS[aspect].format(colour="grey", item="cap", craft=craft, feel=CRAFTS[craft])
        answer = ask(describer, title=f"{brand} grey cap", aspect=aspect, user_category=audience)
        assert text(answer) == f"{opening} {AUDIENCES[audience]}"


def test_variants_are_wordings_that_the_model_learnt_and_never_noise(describer, made_up):
    known = set((made_up / "shop/products.desc").read_text().split())
    for brand in list(unseen_brands())[:5]:
        answer = ask(describer, title=f"{brand} navy jacket", n=10)
        assert 3 <= len(answer.descriptions) < 10
        assert "really differ" in answer.warnings[0]
        assert {word for each in answer.descriptions for word in each.text.split()} <= known
        assert all(overlap(one.text, other.text) <= NEAR_COPY for one, other in combinations(answer.descriptions, 2))


@pytest.mark.slow
def test_only_knowledge_tells_an_unseen_brands_craft(describer, made_up, tmp_path):
    shop = made_up / "shop"
    settings = {"train.epochs": 4, "model.mode": "baseline"}
    baseline = load(train_without_ray(tmp_path, "kobe", shop / "products", settings, shop / "encyclopedia.txt"))
    assert share_with_the_right_craft(describer) >= 0.95
    assert share_with_the_right_craft(baseline) <= 0.4  # Chance alone gets one in five right.
    answer = ask(baseline, title="red cap", aspect="texture")
    assert (answer.facts, answer.aspect) == ([], None)
    assert "ignored" in answer.warnings[0]


def test_each_product_of_a_batch_keeps_its_own_facts_and_text(describer):
    brands = list(unseen_brands())[:6]
    requests = [DescribeRequest(title=brand + " red" * at + " cap", n=1 + at % 2) for at, brand in enumerate(brands)]
    together = describer.answer(requests)
    assert [answer.facts[0].entity for answer in together] == brands
    assert together == [describer.answer([request])[0] for request in requests]


@pytest.mark.parametrize("title", ["cap", "囍", "👟", "NIKE Air Max 跑鞋 XL", "x" * 2000])
def test_an_odd_title_gets_a_text_that_ends_by_itself(describer, monkeypatch, title):
    monkeypatch.setattr(describer, "decode", replace(describer.decode, fallback=False))
    answer = ask(describer, title=title)
    assert answer.facts == []
    assert text(answer).endswith(tuple(AUDIENCES.values()))
    assert len(text(answer)) < 200


def test_missing_attributes_are_picked_and_named(describer):
    answer = ask(describer, title="red cap")
    assert answer.guessed == ["aspect", "user_category"]
    assert text(answer) == text(
        ask(describer, title="red cap", aspect=answer.aspect, user_category=answer.user_category)
    )


def test_an_unknown_label_is_refused_with_the_choices(describer):
    with pytest.raises(RequestError, match=r"aspect 'smell' is not.*Use one of: .*texture"):
        describer.check(DescribeRequest(title="cap", aspect="smell"))


@pytest.mark.slow
def test_a_data_sets_own_facts_serve_a_model_without_a_store(tmp_path):
    crafts = list(CRAFTS) * 120
    write(tmp_path / "shop.title", *(f"cap {number}" for number in range(len(crafts))))
    write(tmp_path / "shop.desc", *(f"This cap is {craft} ." for craft in crafts))
    write(tmp_path / "shop.fact", *(f"a hat <sep> made of {craft}" for craft in crafts))
    describer = load(train_without_ray(tmp_path / "out", "kobe", tmp_path / "shop", {"train.epochs": 8}))
    assert evaluate(describer, opened("kobe", tmp_path / "shop")).metrics["bleu"] > 99
    assert "without knowledge" in ask(describer, title="cap").warnings[0]
