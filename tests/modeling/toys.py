"""Builds small random tasks that need no files."""

import numpy as np
import torch

from modeling.kobe.backbones.transformer import Kobe
from modeling.kobe.config import DecodeConfig, KobeConfig
from modeling.kobe.inputs import InputEncoder, Labels
from modeling.kobe.task import KobeTask
from modeling.kobe.tokenizer import TextTokenizer
from modeling.nrms.activity import Activity
from modeling.nrms.candidates import Candidates
from modeling.nrms.catalogue import Article, Catalogue
from modeling.nrms.config import NrmsConfig
from modeling.nrms.model import Nrms
from modeling.nrms.ranker import CatalogueSnapshot
from modeling.nrms.task import NrmsTask
from modeling.nrms.texts import WordEncoder
from modeling.nrms.tokenizer import WordTokenizer
from modeling.rows import Ragged, Rows
from modeling.training.sampler import MemoryBlocks

CPU = torch.device("cpu")
CHARACTERS = "红蓝大小衣裤鞋帽棉麻"


def nrms_toy(rows=33, dropout=0.0, **signals):
    """Returns a small NRMS task and its training rows."""
    chance = np.random.default_rng(0)
    titles = [" ".join(chance.choice(list("abcdefghijkl"), chance.integers(1, 7))) for _ in range(20)]
    catalogue = Catalogue.of(Article(f"N{at}", title, "xyz"[at % 3], "", 999.0 * at) for at, title in enumerate(titles))
    tokenizer = WordTokenizer.train(titles, 100)

    def articles(fewest, most):
        return Ragged.of(chance.choice(20, chance.integers(fewest, most + 1), replace=False) for _ in range(rows))

    numbers = {"row": np.arange(rows), "clicked": chance.integers(20, size=rows), "time": 900 * np.arange(rows)}
    train = Rows(numbers, {"history": articles(0, 6), "unclicked": articles(1, 7)})
    shown = articles(2, 6)
    labels = shown.with_values((shown.positions == 0).astype(int))
    valid = Rows(numbers, {"history": articles(0, 6), "candidates": shown, "labels": labels})
    torch.manual_seed(0)
    config = NrmsConfig(embedding_size=6, heads=2, head_size=4, query_size=5, dropout=dropout, **signals)
    model = Nrms.from_scratch(config, len(tokenizer))
    # These weights are large enough for attention to be far from uniform.
    torch.nn.init.normal_(model.news.embedding.weight)
    snapshot = CatalogueSnapshot(catalogue, Activity.of_impressions(shown, numbers["time"], labels.values))
    return NrmsTask(model, WordEncoder(model, tokenizer), snapshot, MemoryBlocks(valid, 8), snapshot, seed=0), train


def kobe_toy(rows=33, dropout=0.0, mode="full", copy=False):
    chance = np.random.default_rng(0)

    def texts(count, longest):
        return ["".join(chance.choice(list(CHARACTERS), chance.integers(1, longest))) for _ in range(count)]

    config = KobeConfig(mode, 16, 2, 24, 2, 2, 2, dropout, copy=copy)
    tokenizer, labels = TextTokenizer.train([CHARACTERS], 400), Labels(["a", "b", "c"], ["0", "1"])
    encoder = InputEncoder(config, tokenizer, labels)
    facts = [texts(chance.integers(4), 6) for _ in range(rows)]
    inputs = encoder.encode(
        texts(rows, 8), chance.choice(["a", "b", "c"], rows), chance.choice(["0", "1"], rows), facts
    )
    train = Rows(inputs.numbers, {**inputs.lists, "target": encoder.targets(texts(rows, 10))})
    torch.manual_seed(0)
    model = Kobe(config, len(tokenizer), labels)
    return KobeTask(model, tokenizer, MemoryBlocks(train, 8), DecodeConfig(max_tokens=8)), train


TOYS = {"nrms": nrms_toy, "kobe": kobe_toy}


def scores_of(ranker, histories, shown, times):
    scored = ranker.score(ranker.embed_users(histories), Candidates(ranker.articles, times, shown))
    return shown.with_values(np.concatenate([each.scores for each in scored]))
