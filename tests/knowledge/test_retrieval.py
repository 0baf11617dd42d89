import random

import numpy as np
import pytest

from knowledge.embedded import EmbeddedStore
from knowledge.entries import Alias, Entry
from knowledge.fits import Clues, best_fits
from knowledge.retrieval import Retriever
from knowledge.senses import Senses
from knowledge.words import WordCounts

PHONE, FRUIT = "苹果（科技公司）", "苹果（蔷薇科果实）"
GOODS = [
    "真皮",
    "沙发",
    "真皮沙发",
    "羊毛",
    "围巾",
    "手套",
    "帽子",
    "袜子",
    "外套",
    "衬衫",
    "和服",
    "Air Max",
    "Air",
    "Tea",
    "T恤",
]
ENTRIES = [
    *(Entry(name, "一种产品。") for name in GOODS),
    Entry(PHONE, "美国的科技公司，产品有iPhone手机和电脑。"),
    Entry(FRUIT, "一种水果，新鲜的果实味甜。"),
    Entry("苹果（2007年电影）", "《苹果》是一部剧情片。"),
    Entry("男孩", "《男孩》是某人演唱的歌曲。"),
    Entry("宽松", "宽松，汉语词汇，指不拥挤。"),
    Entry("2018", "一种产品。"),
    Entry("包邮", "商品不收邮费。"),
    Entry("聚酯纤维", "一种合成纤维。"),
]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return EmbeddedStore.build(tmp_path_factory.mktemp("store") / "store", ENTRIES, [Alias("涤纶", "聚酯纤维")])


def entities(store, title, **options):
    return [entry.entity for entry in Retriever(store, **options).retrieve([title])[0]]


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        pytest.param("客厅真皮沙发", ["真皮沙发"], id="the longer mention wins"),
        pytest.param("产品和服务", [], id="Chinese word boundaries"),
        pytest.param("steam chair", [], id="English word boundaries"),
        pytest.param("NIKE air  max runner", ["Air Max"], id="several English words"),
        pytest.param("ＡＩＲ　ＭＡＸ", ["Air Max"], id="case and width"),
        pytest.param("纯色t恤", ["T恤"], id="mixed scripts"),
        pytest.param("涤纶窗帘", ["聚酯纤维"], id="an alias"),
        pytest.param("涤纶聚酯纤维窗帘涤纶", ["聚酯纤维"], id="an entity comes once"),
        pytest.param("苹果手机壳硅胶防摔", [PHONE], id="the company"),
        pytest.param("苹果iPhone15保护套", [PHONE], id="the company, by a model name"),
        pytest.param("烟台苹果新鲜水果礼盒", [FRUIT], id="the fruit"),
        pytest.param("男孩宽松外套2018包邮", ["外套"], id="no song, gloss, number or sales talk"),
        pytest.param("", [], id="nothing"),
    ],
)
def test_matching(store, title, expected):
    assert entities(store, title) == expected


def test_at_most_five_and_the_rarest_first(store):
    title = "外套 衬衫 羊毛 围巾 手套 帽子 袜子"
    assert entities(store, title) == ["外套", "衬衫", "羊毛", "围巾", "手套"]
    counts = WordCounts.of(["外套 衬衫 甲", "外套 衬衫 乙", "外套 羊毛", "羊毛 外套", "衬衫"])
    assert entities(store, title, word_counts=counts) == ["围巾", "手套", "帽子", "袜子", "羊毛"]


def test_facts_do_not_depend_on_batch_companions_or_the_cache(store):
    titles = ["苹果手机壳", "新鲜苹果水果", "真皮沙发", "苹果手机壳", "真皮手套"]
    retriever = Retriever(store)
    alone = [Retriever(store).retrieve([title])[0] for title in titles]
    assert retriever.retrieve(titles) == alone
    assert retriever.retrieve(titles[::-1]) == alone[::-1]


def test_a_batch_is_one_look_up_and_hits_are_cached(store, monkeypatch):
    asked, lookup = [], store.lookup
    monkeypatch.setattr(store, "lookup", lambda mentions: asked.append(set(mentions)) or lookup(mentions))
    retriever = Retriever(store)
    retriever.retrieve(["羊毛", "围巾", "羊毛"])
    retriever.retrieve(["羊毛", "手套"])
    assert asked == [{"羊毛", "围巾"}, {"手套"}]


def plain_best_fit(senses, clues, rarity):
    mention, *texts = senses.texts
    fits = list(senses.head_starts)
    for clue in dict.fromkeys(clues):
        for at, text in enumerate(texts):
            fits[at] += rarity(clue) if clue in text and clue not in mention else 0
    return max(fits), fits.index(max(fits))


def test_arrays_find_the_senses_that_a_plain_search_does(monkeypatch):
    monkeypatch.setattr("knowledge.fits._MENTIONS_AT_ONCE", 7)
    chance = random.Random(0)

    def text(most):
        return "".join(chance.choices([*"手机水果歌曲产品𠀀，", " ", "tea", "m", "phone"], k=chance.randint(1, most)))

    def rarity(clue):
        return sum(map(ord, clue)) % 10 / 10

    senses = [Senses(text(3), [Entry(text(3), text(20)) for _ in range(chance.randint(1, 32))]) for _ in range(30)]
    choices = ["手机", "水果", "机水", "𠀀手", "品产", "tea", "team", "phone"]
    clues = [chance.choices(choices, k=chance.randint(0, 6)) for _ in range(40)]
    uses = [(chance.randrange(len(senses)), chance.randrange(len(clues))) for _ in range(500)]

    fits, chosen = best_fits(senses, *np.array(uses).T, Clues(clues, rarity))

    expected = [plain_best_fit(senses[mention], clues[title], rarity) for mention, title in uses]
    assert list(zip(fits, chosen, strict=True)) == expected
