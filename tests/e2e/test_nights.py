"""Two nights of the real `retrain`, from a model of articles alone."""

import pytest

from benchmarks.nights import nights
from tests.encoders import small_pretrained
from tests.support import ROOT

pytestmark = pytest.mark.slow


def test_each_night_trains_a_candidate_loses_no_article_and_stores_no_second_encoder(
    home, encoder, empty_registry, monkeypatch
):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    flags = [word for key, value in small_pretrained(encoder).items() for word in ("--set", f"{key}={value}")]
    assert [(night["candidate"], night["missing"]) for night in nights(2, flags)] == [(2, []), (3, [])]
    for folder, count in (("artifacts", 3), ("prepared", 2)):
        weights = list((home / folder).rglob("encoder/*.safetensors"))
        assert (len(weights), len({file.stat().st_ino for file in weights})) == (count, 1)
