"""Finds the rows that are variants of one product, so that a split never parts them."""

import numpy as np
import polars as pl
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from workflows.products.readers.rows import split_keys
from workflows.products.titles import title_hashes
from workflows.stages.profile import DataProfile, hashes_of

_SIZE = r"[2-6x]*[sl]|m|small|medium|large|one size|(?:size |eu |uk |us )?\d{1,3}(?:[.,]5)?|均码"
_COLOUR = (
    "(?:(?:light|dark) )?(?:black|white|gr[ae]y|red|blue|navy|green|yellow|orange|purple|pink|brown|beige|gold|silver)"
    "|.{1,2}色"
)
_OPTIONS = rf"(?i)(?:\s*[-–/,|(（]\s*(?:{_SIZE}|{_COLOUR})[)）]?)+$"
_FIRST_WORD = rf"(?i)^(?:(?:{_SIZE}|{_COLOUR})[\s,-]+|.{{1,2}}色)*(\p{{Han}}{{1,2}}|[^\s\p{{Han}},/(-]*)"
# A key that a tenth of all titles share says nothing of which product it is. That count is kept within these bounds.
_MOST_VARIANTS = (20, 200)


def keys_of(products: pl.DataFrame) -> dict[str, np.ndarray]:
    """Hashes each product's title, its description, and the two keys that its variants share.

    `stem` is the title without sizes and colours at the end. `family` is the description with the title's first word,
    since different brands may share a text that was written from a template.
    """
    titles = split_keys(products)
    return {
        "title": title_hashes(titles),
        "stem": hashes_of(titles.str.replace(_OPTIONS, "").to_frame()),
        "description": hashes_of(products.select("description")),
        "family": hashes_of(products.select("description", word=titles.str.extract(_FIRST_WORD).str.to_lowercase())),
    }


def groups_of(profile: DataProfile, links: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Returns the distinct titles' hashes, and for each the lowest hash among the titles that are tied to it."""
    titles, title_of_row = np.unique(profile.in_order("title"), return_inverse=True)
    sources, targets = [np.arange(len(titles))], [np.arange(len(titles))]
    most = int(np.clip(len(titles) // 10, *_MOST_VARIANTS))
    for link in links:
        pairs = pl.DataFrame({"title": title_of_row, "key": profile.in_order(link)}).unique()
        pairs = pairs.filter(pl.len().over("key").is_between(2, most))
        sources.append(pairs["title"].to_numpy())
        targets.append(pairs.select(pl.col("title").min().over("key"))["title"].to_numpy())

    ends = (np.concatenate(sources), np.concatenate(targets))
    _, groups = connected_components(coo_matrix((np.ones(len(ends[0]), bool), ends)), directed=False)
    _, firsts = np.unique(groups, return_index=True)
    return titles, titles[firsts][groups]


def held_out_titles(profile: DataProfile, share: float) -> np.ndarray:
    """Picks the hashes of the titles to validate on, each with all its variants. Neither side is left empty.

    If nearly all the products are tied together, as by a text that they all have, fewer ties count.
    """
    for links in (("stem", "family"), ("stem",), ()):
        titles, groups = groups_of(profile, links)
        distinct, sizes = np.unique(groups, return_counts=True)
        if len(distinct) > 1 and (sizes.max() <= len(titles) * 0.8 or not links):
            room = np.clip(round(len(titles) * share), sizes.min(), len(titles) - 1)
            return titles[np.isin(groups, distinct[_first_that_fit(sizes, room)])]
    return titles[:0]


def _first_that_fit(sizes: np.ndarray, room: int) -> list[int]:
    """Picks groups in order until the room is full, and passes over any that are too large for what is left."""
    picked = []
    for at, size in enumerate(sizes):
        if size <= room:
            picked.append(at)
            room -= size
        if not room:
            break
    return picked
