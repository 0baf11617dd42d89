"""The baseline that writes nothing: it takes the description of the most similar training product."""

from collections.abc import Sequence

from modeling.scripts import is_chinese

_AT_ONCE = 500


def nearest_descriptions(wanted: Sequence[str], sources: Sequence[str], descriptions: Sequence[str]) -> list[str]:
    """By the TF-IDF of words and their pairs, or of characters and theirs for Chinese."""
    from sklearn.feature_extraction.text import TfidfVectorizer  # it takes seconds to import

    units = {"analyzer": "char"} if is_chinese(sources[:1000]) else {"token_pattern": r"\w+|[^\w\s]"}
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), **units)
    known, asked = vectorizer.fit_transform(sources).T.tocsr(), vectorizer.transform(wanted)
    parts = ((asked[start : start + _AT_ONCE] @ known).toarray().argmax(1) for start in range(0, len(wanted), _AT_ONCE))
    return [descriptions[at] for part in parts for at in part]
