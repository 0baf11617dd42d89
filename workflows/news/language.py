"""Chooses a pretrained encoder by the language of the titles."""

from collections.abc import Sequence
from functools import cache
from typing import Any

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_TITLES_READ = 500
_ENGLISH_CODES = ("en", "pcm")  # Short English headlines are often taken for Nigerian Pidgin.
_LIKELY = 0.3  # Among 139 languages, a few English words seldom give any other this chance.
_FOREIGN_SHARE = 0.15


def encoder_for(titles: Sequence[str]) -> str:
    """Names the English encoder, unless the titles as a whole, or a good share of them, are in another language."""
    sample = list(filter(None, titles[:: 1 + len(titles) // _TITLES_READ]))
    is_foreign = _is_foreign(". ".join(sample)) or sum(map(_is_foreign, sample)) > _FOREIGN_SHARE * len(sample)
    return MULTILINGUAL if is_foreign else ENGLISH


def encoder_choice(name: str) -> str:
    """Returns the sentences that tell the user of the choice."""
    reason = "The titles are in English" if name == ENGLISH else "The titles are in other or several languages"
    return f"{reason}, so the encoder is {name}. Choose another with --set model.encoder=NAME."


def _is_foreign(text: str) -> bool:
    language, chance = _identifier().classify(text)
    return language not in _ENGLISH_CODES and chance > _LIKELY


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
