"""Fits a text classifier with scikit-learn."""

import warnings
from collections import Counter
from collections.abc import Sequence

import numpy as np

from modeling.kobe.classifier import Classifier, features_of

_MOST_TEXTS = 20_000
_MOST_FEATURES = 30_000
_MOST_LABELS = 100
_MOST_STEPS = 1000


def fit_classifier(texts: Sequence[str], labels: Sequence[str | None]) -> Classifier | None:
    """Fits a classifier to the texts that have a label. Returns None if they leave nothing to tell apart."""
    from sklearn.exceptions import ConvergenceWarning  # It takes seconds to import.
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import normalize

    common = dict(Counter(filter(None, labels)).most_common(_MOST_LABELS))
    pairs = [(features_of(text), label) for text, label in zip(texts, labels, strict=True) if label in common]
    pairs = pairs[:: 1 + len(pairs) // (_MOST_TEXTS + 1)]
    uses = Counter(feature for features, _ in pairs for feature in features)
    features = [feature for feature, count in uses.most_common(_MOST_FEATURES) if count > 1]
    if len({label for _, label in pairs}) < 2 or not features:
        return None

    table = normalize(CountVectorizer(analyzer=list, vocabulary=features).transform(each for each, _ in pairs))
    with warnings.catch_warnings():  # These advise on settings that users cannot reach, and the fit is still of use.
        warnings.filterwarnings("ignore", "The number of unique classes", UserWarning)
        warnings.simplefilter("ignore", ConvergenceWarning)
        fitted = LogisticRegression(C=10, max_iter=_MOST_STEPS, tol=1e-3).fit(table, [label for _, label in pairs])
    weights = np.vstack([fitted.coef_.T, fitted.intercept_])
    if len(fitted.classes_) == 2:  # With two classes, scikit-learn keeps only the second one's lead.
        weights = np.hstack([-weights, weights])
    return Classifier(fitted.classes_.tolist(), features, weights.astype(np.float16))
