"""Which characters are written without spaces, and so are tokenised one by one."""

import re
from collections.abc import Iterable

# Kana and the Han blocks, as the body of a character class.
UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
HAN = re.compile(f"[{UNSPACED}]")
# A word, or one Chinese character.
WORD = re.compile(rf"[^\W{UNSPACED}]+|[{UNSPACED}]")


def is_chinese(texts: Iterable[str]) -> bool:
    """Whether Chinese characters outnumber words in other scripts."""
    text = " ".join(texts)
    return len(HAN.findall(text)) > len(re.findall(rf"[^\W\d{UNSPACED}]+", text))
