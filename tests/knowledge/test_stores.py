"""Tests the contract that every knowledge store keeps."""

import pickle
import random

from knowledge.embedded import MAX_SENSES
from knowledge.entries import Alias, Entry
from knowledge.retrieval import Retriever
from tests.knowledge.test_retrieval import ENTRIES


def test_senses_stay_apart_and_come_plainest_first(build):
    entries = [
        Entry("苹果（公司）", "b"),
        Entry("Apple Inc.", "c"),
        Entry("苹果", "<a>a</a>"),
        Entry("苹果（公司）", "b"),
    ]
    aliases = [
        Alias("苹果", "Apple Inc."),
        Alias("苹果", "苹果（公司）"),
        Alias("ＡＡＰＬ", "Apple Inc."),
        Alias("梨", "absent"),
    ]
    assert build(entries, aliases).lookup(["苹果", "aapl", "梨", "苹"]) == {
        "苹果": [Entry("苹果", "a"), Entry("苹果（公司）", "b"), Entry("Apple Inc.", "c")],
        "aapl": [Entry("Apple Inc.", "c")],
    }


def test_names_are_text_and_never_syntax(build):
    names = ['"1+8"广场', "a/b?c#d", "*", "_all", "x' or '1'='1", "back\\slash", "100%", "👟", "filter-0", "长" * 400]
    store = build([Entry(name, f"about {name[:9]}") for name in names])
    assert store.lookup([*names, "a*", "%"]) == {name: [Entry(name, f"about {name[:9]}")] for name in names}
    assert store.lookup([]) == {}


def test_more_mentions_than_one_request_may_hold(build):
    store = build(Entry(f"n{number}", "text") for number in range(0, 36_000, 3))
    assert set(store.lookup([f"n{number}" for number in range(36_000)])) == {f"n{n}" for n in range(0, 36_000, 3)}


def test_a_name_with_very_many_senses_is_capped(build):
    assert (
        len(build([Entry(f"张伟（{number}）", "text") for number in range(99)]).lookup(["张伟"])["张伟"]) == MAX_SENSES
    )


def test_the_same_dump_in_any_order_gives_the_same_facts_and_fingerprint(build, embed):
    titles = ["苹果手机壳", "新鲜苹果水果礼盒", "真皮沙发羊毛围巾", "nike air max", "苹果", ""]
    store, reference = build(random.Random(0).sample(ENTRIES, len(ENTRIES))), embed(ENTRIES)
    assert Retriever(store).retrieve(titles) == Retriever(reference).retrieve(titles)
    assert store.info == reference.info != embed(ENTRIES[1:]).info
    assert store.info.entities == len(ENTRIES)


def test_a_store_can_travel_to_a_worker(build):
    assert pickle.loads(pickle.dumps(build([Entry("a", "b")]))).lookup(["a"]) == {"a": [Entry("a", "b")]}
