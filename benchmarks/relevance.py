"""Prints what retrieval and plain substring matching find for 100 titles, for someone to read and judge.

python -m benchmarks.relevance TRAIN.title VALID.title DUMP
"""

import random
from pathlib import Path

import typer

from knowledge.embedded import EmbeddedStore
from knowledge.entries import Entry, fold
from knowledge.retrieval import MAX_FACTS, Retriever
from knowledge.words import WordCounts
from workflows.products.knowledge import open_knowledge


def substring_matches(title: str, mentions: dict[str, list[Entry]]) -> list[Entry]:
    """Returns the first sense of each of the five longest names that occur anywhere in the title."""
    folded = fold(title)
    found = sorted(
        (name for name in mentions if len(name) > 1 and name in folded),
        key=lambda name: (-len(name), folded.find(name)),
    )
    return [mentions[name][0] for name in found[:MAX_FACTS]]


def main(train: Path, valid: Path, dump: str) -> None:
    store = open_knowledge(dump)
    assert isinstance(store, EmbeddedStore)
    titles = random.Random(0).sample(sorted(set(valid.read_text(encoding="utf-8").splitlines())), 100)
    retriever = Retriever(store, WordCounts.of(train.read_text(encoding="utf-8").splitlines()))
    mentions = dict(store)
    ours = retriever.retrieve(titles)
    plain = [substring_matches(title, mentions) for title in titles]

    for number, (title, our_entries, plain_entries) in enumerate(zip(titles, ours, plain, strict=True), 1):
        retrieved = " ".join(entry.entity for entry in our_entries)
        matched = " ".join(entry.entity for entry in plain_entries)
        print(f"{number}. {title}\n   retrieval: {retrieved}\n   substring: {matched}")
    for entry in sorted({entry for entries in ours + plain for entry in entries}):
        print(f"{entry.entity}: {entry.text[:50]}")
    for name, found in (("retrieval", ours), ("substring", plain)):
        print(f"{name}: {sum(map(len, found))} entries for {sum(map(bool, found))} titles")


if __name__ == "__main__":
    typer.run(main)
