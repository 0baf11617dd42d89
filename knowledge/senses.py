"""Tells a mention's senses apart. An entry's opening words tell what kind of thing it is about.

An encyclopedia has a song, a novel and a dictionary gloss under nearly every word of a product title.
"""

import re
from collections.abc import Sequence
from enum import Enum

from knowledge.entries import Entry, fold

_OPENING = 70


class Kind(Enum):
    """The kind of thing that an entry is about."""

    GOODS = "a product, a material or a style"
    OTHER = "anything else"
    UNRELATED = "a work, a person, a village or a dictionary gloss"


_UNRELATED = re.compile(
    r"汉语词|词语|词汇|成语|多义词|拼音|读音|读作|注音|释义|自然数"
    r"|^《|歌曲|专辑|单曲|演唱|执导|主演|电视剧|一部|连载|小说|出版社|的图书|本书|网站"
    r"|漫画|游戏《|中的?(?:角色|人物|道具)|登场"
    r"|出生|生于|演员|歌手|运动员|自然村|行政村|隶属于"
    r"|\b(?:song|album|film|novel|tv series|television series|actor|actress|singer|village)\b|\(born\b"
)
_GOODS = re.compile(
    r"服装|服饰|衣|裤|裙|鞋|袜|帽|穿|戴|面料|织物|织品|布料|材料|材质|原料|木材|皮革|纤维|金属"
    r"|家具|家居|用品|用具|器具|工具|器皿|容器|电器|设备|装置|乐器|玩具|饰品|首饰|装饰|食品|食物|饮料|饮品|水果"
    r"|护肤|化妆品|产品|商品|制品|制成|制作|做成|加工|工艺|款式|风格|用来|用于"
    r"|\b(?:made|used|worn|material|fabric|textile|garment|fibre|fiber|wood|metal|alloy|product|device|tool"
    r"|furniture|food|style|leather)\b"
)


# A sense must earn a positive fit: its kind's head start, plus the rarity of each other word of the
# title that its text also uses.
_HEAD_START = {Kind.GOODS: 0.5, Kind.OTHER: -0.3, Kind.UNRELATED: -2.0}


class Senses:
    """All the entries that one mention may mean."""

    __slots__ = ("entries", "head_starts", "texts")

    def __init__(self, mention: str, entries: Sequence[Entry]) -> None:
        folded = [(fold(entry.entity), fold(entry.text)) for entry in entries]
        self.entries = tuple(entries)
        self.head_starts = tuple(_HEAD_START[_kind(name, text)] for name, text in folded)
        # The mention comes before its senses, since a clue that is part of it says nothing.
        self.texts = (f"{mention} ", *(f"{name} {text} " for name, text in folded))


def _kind(name: str, text: str) -> Kind:
    if _UNRELATED.search(name.partition("(")[2]) or _UNRELATED.search(text, 0, _OPENING):
        return Kind.UNRELATED
    return Kind.GOODS if _GOODS.search(f"{name} {text[:_OPENING]}") else Kind.OTHER
