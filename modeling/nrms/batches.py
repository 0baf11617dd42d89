"""From rows of article numbers to the tensors that NRMS takes."""

import numpy as np
import torch
from torch import Tensor

from modeling.nrms.model import Batch, Titles
from modeling.rows import Ragged, Rows
from modeling.seeded import seeded_hash
from modeling.transfer import on_device


def pack_titles(titles: Ragged, device: torch.device) -> Titles:
    order = np.argsort(titles.lengths, kind="stable")
    lengths, counts = np.unique(titles.lengths, return_counts=True)
    words, places = np.unique(titles.take(order).values, return_inverse=True)
    return Titles(
        words_W=on_device(words.astype(np.int64), device),
        places_T=on_device(places, device),
        groups=list(zip(counts.tolist(), lengths.tolist(), strict=True)),
        order_N=on_device(np.argsort(order), device),
    )


def pad_histories(histories: Ragged, device: torch.device) -> tuple[Tensor, Tensor]:
    mask_BH = np.arange(histories.lengths.max(initial=1)) < histories.lengths[:, None]
    history_BH = np.zeros(mask_BH.shape, np.int64)
    history_BH[mask_BH] = histories.values
    return on_device(history_BH, device), on_device(mask_BH, device)


def draw_negatives(clicks: Rows, count: int, seed: int, epoch: int) -> np.ndarray:
    """For each click, `count` unclicked articles of its own impression, drawn afresh each epoch.

    None comes twice unless the impression has too few, and then they repeat evenly.
    """
    pool = clicks.lists["unclicked"]
    owners = pool.owners
    keys = seeded_hash(seed, epoch, clicks.numbers["row"][owners], clicks.numbers["clicked"][owners], pool.positions)
    shuffled = pool.values[np.lexsort((keys, owners))]
    return shuffled[pool.offsets[:-1, None] + np.arange(count) % pool.lengths[:, None]]


def training_batch(clicks: Rows, negatives: np.ndarray, titles: Ragged, device: torch.device) -> Batch:
    """The clicked article comes first. The paper shuffles it in, which a softmax cannot tell from this."""
    _, readers, reader_of_click = np.unique(clicks.numbers["row"], return_index=True, return_inverse=True)
    histories = clicks.lists["history"].take(readers)
    candidates = np.column_stack([clicks.numbers["clicked"], negatives])
    articles, places = np.unique(np.concatenate([candidates.ravel(), histories.values]), return_inverse=True)
    return Batch(
        pack_titles(titles.take(articles), device),
        *pad_histories(histories.with_values(places[candidates.size :]), device),
        reader_of_click=on_device(reader_of_click, device),
        candidates=on_device(places[: candidates.size].reshape(candidates.shape), device),
    )
