"""Signals are what is known of a candidate beside its text. Training, evaluation and serving all compute them here.

Every signal is 0 where nothing is known, and has a weight that starts at 0.
"""

from collections.abc import Iterable, Mapping

import numpy as np
import torch
from torch import Tensor, nn

from modeling.nrms.activity import ATTENTION, CLICKS, JUDGED, PERIOD_S, SHOWN, Activity, period_of
from modeling.nrms.config import NrmsConfig
from modeling.rows import Ragged

NO_CATEGORY = 0

_HOUR = 3600 // PERIOD_S
_WINDOWS = (2 * _HOUR, 48 * _HOUR)
_CLICK_DELAY = 1  # This counts periods. A log dates a click by its impression, but a server hears of it a little later.
PERIODS_NEEDED = max(_WINDOWS) + _CLICK_DELAY

_WIDTHS = {"category": 1, "age": 2, "exposure": 2 * len(_WINDOWS), "click_rate": len(_WINDOWS)}
# Counts start from this much imagined, average evidence, so that a few lucky ones mean little.
_PRIOR_READS = 2
_PRIOR_IMPRESSIONS = 10
_PRIOR_SHOWINGS = 16
_PRIOR_CLICKS = 2


class SignalWeights(nn.ParameterDict):
    """The learnt weights of each signal that the config turns on."""

    def __init__(self, config: NrmsConfig) -> None:
        super().__init__({name: torch.zeros(width) for name, width in _WIDTHS.items() if getattr(config, name)})

    def weigh(self, signals: Mapping[str, Tensor]) -> Tensor | int:
        return sum((values * self[name]).sum(-1) for name, values in signals.items())


def category_codes(categories: Iterable[str], codes: dict[str, int]) -> np.ndarray:
    """Returns each category's code, and adds new categories to `codes`.

    No weight belongs to any one category, so a new one works at once.
    """
    codes.setdefault("", NO_CATEGORY)
    return np.array([codes.setdefault(category, len(codes)) for category in categories], np.int64)


def category_share(read: Ragged, readers: np.ndarray, categories: np.ndarray) -> np.ndarray:
    """Measures how much of its reader's history is in each candidate's category."""
    keys = np.sort(read.owners << 32 | read.values)
    wanted = readers << 32 | categories
    reads = (keys.searchsorted(wanted, "right") - keys.searchsorted(wanted)) * (categories != NO_CATEGORY)
    return (4 * reads / (read.lengths[readers] + _PRIOR_READS))[..., None].astype(np.float32)


def timed_signals(
    config: NrmsConfig, activity: Activity, rows: np.ndarray, published: np.ndarray, times: np.ndarray
) -> dict[str, np.ndarray]:
    """Computes the age, exposure and click rate of articles at given times, from the periods that have ended."""
    now = period_of(times)
    signals = {}
    if config.age:
        days = np.maximum(now * PERIOD_S - published, 0) / 86_400
        signals["age"] = [np.nan_to_num(np.exp2(-days / half_life)) for half_life in (0.25, 3)]
    if config.exposure:
        signals["exposure"] = [each for span in _WINDOWS for each in _exposure(activity, rows, now - span, now)]
    if config.click_rate:
        end = now - _CLICK_DELAY
        signals["click_rate"] = [_click_rate(activity, rows, end - span, end) for span in _WINDOWS]
    return {name: np.stack(columns, -1).astype(np.float32) for name, columns in signals.items()}


def _exposure(activity: Activity, rows: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> list[np.ndarray]:
    """Measures the fraction of impressions that showed each article, and whether those were short or long lists."""
    own, everything = activity.between(rows, starts, ends), activity.overall(starts, ends)
    impressions = everything[..., ATTENTION]
    reach = np.log1p(100 * own[..., SHOWN] / (impressions + _PRIOR_IMPRESSIONS))
    usual_showings = own[..., ATTENTION] * _ratio(everything[..., SHOWN], impressions)
    return [reach / 2, 2 * np.log((usual_showings + _PRIOR_SHOWINGS) / (own[..., SHOWN] + _PRIOR_SHOWINGS))]


def _click_rate(activity: Activity, rows: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Compares each article's clicks with those that an average article would have had in its places."""
    own, everything = activity.between(rows, starts, ends), activity.overall(starts, ends)
    expected = own[..., JUDGED] * _ratio(everything[..., CLICKS], everything[..., JUDGED])
    return np.log((own[..., CLICKS] + _PRIOR_CLICKS) / (expected + _PRIOR_CLICKS))


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.zeros_like(above), where=below > 0)
