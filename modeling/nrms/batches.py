"""Turns rows of article numbers into the tensors that NRMS takes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from modeling.devices import on_device
from modeling.nrms.model import Batch, Lists, Titles
from modeling.rows import Ragged, Rows
from modeling.seeded import seeded_hash


def pack_lists(lists: Ragged, device: torch.device) -> Lists:
    real_GL = np.arange(lists.lengths.max(initial=1)) < lists.lengths[:, None]
    slots_T = np.flatnonzero(real_GL)
    real_GL[:, 0] = True
    return Lists(
        places_T=on_device(lists.values, device),
        offsets=on_device(lists.offsets, device),
        slots_T=on_device(slots_T, device),
        mask_GL=on_device(real_GL, device),
    )


def pack_titles(titles: Ragged, device: torch.device) -> Titles:
    words, places = np.unique(titles.values, return_inverse=True)
    return Titles(on_device(words, device), pack_lists(titles.with_values(places), device))


def draw_negatives(clicks: Rows, count: int, seed: int, epoch: int) -> np.ndarray:
    """Draws, for each click, `count` unclicked articles of its own impression, afresh in each epoch.

    None comes twice unless the impression has too few, and then they repeat evenly.
    """
    pool = clicks.lists["unclicked"]
    owners = pool.owners
    keys = seeded_hash(seed, epoch, clicks.numbers["row"][owners], clicks.numbers["clicked"][owners], pool.positions)
    shuffled = pool.values[np.lexsort((keys, owners))]
    return shuffled[pool.offsets[:-1, None] + np.arange(count) % pool.lengths[:, None]]


def training_batch(
    clicks: Rows, candidates: np.ndarray, texts: Callable[[np.ndarray], Any], device: torch.device
) -> Batch:
    """Builds the batch for some clicks. The function `texts` gives the news encoder's input for some articles."""
    _, readers, reader_of_click = np.unique(clicks.numbers["row"], return_index=True, return_inverse=True)
    histories = clicks.lists["history"].take(readers)
    articles, places = np.unique(np.concatenate([candidates.ravel(), histories.values]), return_inverse=True)
    return Batch(
        texts(articles),
        pack_lists(histories.with_values(places[candidates.size :]), device),
        reader_of_click=on_device(reader_of_click, device),
        candidates=on_device(places[: candidates.size].reshape(candidates.shape), device),
    )
