"""Hashes of titles, by which products are held out and a bundle remembers what it was trained on."""

import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
from safetensors.numpy import load_file, save_file

from modeling import bundle as files
from modeling.bundle import Bundle


def title_hashes(titles: pl.Series) -> np.ndarray:
    return np.fromiter(map(zlib.crc32, titles.cast(pl.Binary).to_list()), np.int64, len(titles))


def save_titles(folder: Path, hashes: Sequence[np.ndarray]) -> None:
    save_file({"hashes": np.unique(np.concatenate(hashes)).astype(np.uint32)}, folder / files.TITLES)


def trained_titles(bundle: Bundle) -> np.ndarray:
    """Returns the hashes of a bundle's training titles. One from before format 3 knows only those of its examples."""
    if bundle.has(files.TITLES):
        return load_file(bundle.folder / files.TITLES)["hashes"].astype(np.int64)
    sources = bundle.training_sources()
    return title_hashes(pl.Series(sources, dtype=pl.String))
