"""Recognises the characters that are written without spaces, and so are tokenised one by one."""

import re
from collections.abc import Iterable

# These ranges cover Kana and the Han blocks, written as the body of a character class.
UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
HAN = re.compile(f"[{UNSPACED}]")
# This matches a word, or one Chinese character.
WORD = re.compile(rf"[^\W{UNSPACED}]+|[{UNSPACED}]")


def is_chinese(texts: Iterable[str]) -> bool:
    """Tells whether the texts have more Chinese characters than words in other scripts."""
    text = " ".join(texts)
    return len(HAN.findall(text)) > len(re.findall(rf"[^\W\d{UNSPACED}]+", text))
