"""Finds what changes the meaning of a word: a negation before it, or styling advice around it."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence

from modeling.kobe.verifier.words import Word

# Each of these matches a negation, and then, as its group, what is negated. They read folded text.
_NEGATIONS = re.compile(
    r"\bnot (?:suitable |safe |recommended |intended |made )?(?:for|in)((?: (?!but\b)\w+){1,5})"
    r"|\b((?:\w+ ){1,2})(?:(?:is |are )?not included|sold separately)"
    r"|不(?:支持|可以?|适用于?|(?=[防透耐抗起褪掉]))((?:(?![的而却也让更就但])\w){1,4})"
    r"|\b(?:no(?! (?:matter|doubt|wonder|wardrobe|more|less|need)\b)|not(?! (?:only|just|to mention)\b)|never|without"
    r"|lacks?|lacking|nor|neither|\w+n't|free (?:of|from)|instead of|rather than|skips?|omits?|forgoes)"
    r"((?: (?!(?:and|but|with|so|yet|for|to|in|on|at|that|when|while|this|these|is|are|has)\b)\w+){1,4})"
    r"|\bnon (\w+)|\b(\w+) free\b(?! (?:of|from|to)\b)"
    r"|(?:没有|[不没未][带含设加做是用有]|并非|去掉|省去|摒弃|舍弃|取消|告别|无(?![论疑比限尽处形不]))"
    r"((?:(?![的而却也让更就但])\w){1,6})"
)
_COMBINES = "pair|team|wear|style|layer|match|combine|accessori[sz]e|coordinate|mix"
_ADVICE = re.compile(
    rf"(?:(?:^|[.!?,;:—–]|\b(?:and|or|then|just|simply|to|can|you|so)\b) *(?:{_COMBINES}|throw|slip|tuck|dress|try)"
    r"|\b(?:(?:pair|team|layer|work|look|sit)s? (?:\w+ly|well|great|good|best|sharp|right)|pairs|teams|layers|goes|go)"
    r"|\b(?:when|best|be|if|whether|\w+ly|looks? \w+) (?:paired|teamed|worn|styled|layered|matched|thrown|tucked)"
    r"|\b(?:pairing|teaming|wearing|styling|layering))"
    r"\b[^.!?;]{0,70}?\b(?:with|over|under|into|beneath|alongside)\b(?! (?:confidence|ease|pride)\b)"
    # The advice ends where the sentence comes back to the product.
    r"((?:(?!\b(?:it|its|this|these|they|their|the|thanks|which|that|included|own|we|our|because|since|knowing)\b"
    r"|, (?:as|all|made|\w+ed (?:by|from|in|with|to|for))\b)[^.!?;—–])*)"
)
# In Chinese the same verbs join a product's own parts, so the advice must end on something else to wear.
_CHINESE_ADVICE = re.compile(
    r"(?:[搭配套](?![有备以色]))((?:(?!设计|同款|[附赠]|自带|这)[^,;.!?。])*"
    r"(?:[裤裙鞋靴衫衣帽包恤t]|外套|西装|夹克|高跟|背心|吊带|打底|马甲|围巾|项链|耳环)(?![身摆脚腿型长领袖边臀腰]))"
)


def negated(folded: str, words: Sequence[Word]) -> set[int]:
    """Returns the places of the words that a negation applies to."""
    return set(_within(_NEGATIONS, folded, words))


def advised(folded: str, words: Sequence[Word]) -> set[int]:
    """Returns the places of the words that name what to wear with the product, and so say nothing about it."""
    return {*_within(_ADVICE, folded, words), *_within(_CHINESE_ADVICE, folded, words)}


def _within(pattern: re.Pattern, folded: str, words: Sequence[Word]) -> Iterator[int]:
    starts = [word.start for word in words]
    for found in pattern.finditer(folded):
        yield from range(*(bisect_left(starts, place) for place in found.span(found.lastindex or 0)))
