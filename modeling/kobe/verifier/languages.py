"""Tells a text's language, and whether a product is like those that a model was trained on."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any

from modeling.kobe.verifier.vocabulary import vocabulary
from modeling.kobe.verifier.words import words_of
from modeling.scripts import WORD, is_chinese

CHECKED = {"en": "English", "zh": "Chinese"}  # The verifier has word lists for these.

_OTHER_NAMES = {"英文": "en", "英语": "en", "中文": "zh", "汉语": "zh", "mandarin": "zh"}
_KANA = re.compile("[\u3040-\u30ff]")
_KANA_SHARE = 0.1
_SURE = 0.6
_SAMPLED = 200
_LEARNT_SHARE = 0.03
_NOVEL_SHARE = 0.005


def scripts_of(text: str) -> Counter[str]:
    """Counts a text's letters by script, such as LATIN or CJK."""
    letters = Counter(filter(str.isalpha, unicodedata.normalize("NFKC", text)))
    scripts: Counter[str] = Counter()
    for letter, count in letters.items():
        scripts[unicodedata.name(letter, "").partition(" ")[0]] += count
    return scripts


def language_of(text: str) -> str:
    """Returns an ISO 639-1 code. Names say nothing of a language, so Latin letters are English when in doubt."""
    if is_chinese([text]):
        return "ja" if len(_KANA.findall(text)) > _KANA_SHARE * len(text) else "zh"
    scripts = scripts_of(text)
    if scripts["LATIN"] < scripts.total() / 2:
        return _identifier().classify(text)[0]

    plain = [word for word in words_of(text) if text[word.start].islower()]
    unknown = sum(not vocabulary().knows(word) for word in plain)
    if unknown < max(3, len(plain) * 2 / 3):
        return "en"
    language, probability = _identifier().classify(text)
    return language if probability >= _SURE else "en"


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier  # It takes most of a second to load.

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def code_of(name: str) -> str | None:
    """Returns the code of a language that the verifier checks, given a name such as "British English" or "zh-CN"."""
    names = _OTHER_NAMES | {each.casefold(): code for code, english in CHECKED.items() for each in (code, english)}
    words = re.findall(r"[a-z]+|[^\Wa-z]{2}", name.casefold())
    return next((names[word] for word in words if word in names), None)


class TrainingInputs:
    """A sample of the titles and attributes that a model was trained on."""

    def __init__(self, sources: Sequence[str], is_from_scratch: bool) -> None:
        self._sources = sources
        self._is_from_scratch = is_from_scratch

    @cached_property
    def _languages(self) -> set[str]:
        counts = Counter(map(language_of, self._sources[:: 1 + len(self._sources) // _SAMPLED]))
        return {language for language, count in counts.items() if count >= _LEARNT_SHARE * counts.total()}

    @cached_property
    def _words(self) -> Counter[str]:
        return Counter(_plain_words(" ".join(self._sources)))

    @cached_property
    def _has_met_new_words(self) -> bool:
        """Tells whether rows had words of their own. Without any, a model has not learnt to copy a word that is new."""
        novel = sum(any(self._words[word] == 1 for word in _plain_words(source)) for source in self._sources)
        return novel >= _NOVEL_SHARE * len(self._sources)

    def doubts_about(self, subject: str, entities: Sequence[str] = ()) -> list[str]:
        """Gives any reason why a product is beyond the model. `entities` are the names that its knowledge explains."""
        if not self._sources:
            return []
        if (language := language_of(subject)) not in self._languages:
            return [f"The product is in a language ({CHECKED.get(language, language)}) that the model never learnt."]
        if not self._is_from_scratch:
            return []
        words = _plain_words(subject)
        unknown = [word for word in words if word not in self._words]
        if len(unknown) > len(words) / 2:
            return ["The model never learnt most of this product's words."]
        explained = _plain_words(" ".join(entities))
        if (strange := [word for word in unknown if word not in explained]) and not self._has_met_new_words:
            return [f"The model never learnt the word {strange[0]!r}, and cannot write about words that are new to it."]
        return []


def _plain_words(text: str) -> list[str]:
    return [word for word in WORD.findall(text.casefold()) if word.isalpha()]
