"""Fits the weights by which the verifier tells a claim from opinion, and writes them into the package."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from benchmarks.verifier.sentences import FOLDER, read_sentences
from modeling.kobe.guard.lexicon import Lexicon
from modeling.kobe.verifier import checkable
from modeling.kobe.verifier.matching import match_words
from modeling.kobe.verifier.reading import Reading
from modeling.kobe.verifier.sources import Sources

_FEWEST_USES = 2
_SMALLEST_WEIGHT = 0.03


def examples() -> Iterator[tuple[checkable.Features, bool]]:
    """Yields the features of each word that its row does not support, and whether it was marked as a claim."""
    lexicon = Lexicon()
    sources = None
    for sentence in (each for path in sorted(FOLDER.glob("*.txt")) for each in read_sentences(path)):
        if not sources or sources.product != sentence.product:
            sources = Sources(sentence.product, lexicon)
        reading = Reading(sentence.text, lexicon)
        for at, features in checkable.features_of(reading, match_words(reading, sources)):
            yield features, any(reading.words[at].start in span for span in sentence.marked)


def fit() -> dict[str, float]:
    features, is_claim = zip(*examples(), strict=True)
    uses = Counter(name for each in features for name in each)
    # A word that was seen once is still worth a weight, but the features of its context are not.
    kept = {name for name, count in uses.items() if count >= _FEWEST_USES or name.startswith(("word+0", "within"))}
    vectorizer = DictVectorizer()
    table = vectorizer.fit_transform({name: each[name] for name in each.keys() & kept} for each in features)
    model = LogisticRegression(fit_intercept=False, max_iter=1000).fit(table, is_claim)
    pairs = zip(vectorizer.get_feature_names_out(), model.coef_[0].tolist(), strict=True)
    return {name: round(weight, 2) for name, weight in pairs if abs(weight) >= _SMALLEST_WEIGHT}


if __name__ == "__main__":
    weights = fit()
    path = Path(checkable.__file__).with_name(checkable.WEIGHTS)
    path.write_text(json.dumps(weights, ensure_ascii=False, indent=0) + "\n", encoding="utf-8")
    print(f"Wrote {len(weights):,} weights to {path}.")
