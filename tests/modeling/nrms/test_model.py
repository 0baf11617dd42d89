"""Compares the fast model with a loop-by-loop transcription of the paper's equations."""

import math

import numpy as np
import pytest
import torch

from modeling.nrms.batches import draw_negatives, pack_lists, pack_titles
from modeling.nrms.candidates import Candidates
from modeling.nrms.catalogue import Article, Catalogue
from modeling.nrms.config import NrmsConfig
from modeling.nrms.model import Nrms, SelfAttention
from modeling.nrms.ranker import CatalogueSnapshot, Ranker
from modeling.nrms.texts import WordEncoder
from modeling.nrms.tokenizer import WordTokenizer
from modeling.rows import Ragged
from tests.modeling.toys import CPU, nrms_toy, scores_of


def softmax(values):
    powers = [torch.exp(value) for value in values]
    return [power / sum(powers) for power in powers]


def literal_encoder(encoder, inputs, config):
    size = config.head_size
    queries, keys, values = (weight.split(size) for weight in encoder.attention.project.weight.chunk(3))
    states = []
    for e_i in inputs:
        heads = []
        for k in range(config.heads):
            q_k = queries[k].T @ keys[k] / math.sqrt(size)
            alphas = softmax([e_i @ q_k @ e_j for e_j in inputs])
            heads.append(sum(alpha * (values[k] @ e_j) for alpha, e_j in zip(alphas, inputs, strict=True)))
        states.append(torch.cat(heads))
    pooling = encoder.pooling
    a = [pooling.query.weight[0] @ torch.tanh(pooling.project.weight @ h + pooling.project.bias) for h in states]
    return sum(alpha * h for alpha, h in zip(softmax(a), states, strict=True))


def literal_scores(task, history, candidates):
    model = task.model

    def news(row):
        words = task.encoder.tokens([task.snapshot.catalogue.titles[row]])[0]
        return literal_encoder(model.news, [model.news.embedding.weight[word] for word in words], model.config)

    if not len(history):
        return [torch.zeros(()) for _ in candidates]
    user = literal_encoder(model.user, [news(row) for row in history], model.config)
    return [user @ news(row) for row in candidates]


def test_loss_and_gradients_match_the_equations():
    task, rows = nrms_toy(rows=10)
    assert 0 in rows.lists["history"].lengths
    negatives = draw_negatives(rows, 4, seed=0, epoch=0)
    expected = sum(
        -softmax(literal_scores(task, rows.lists["history"][at], [rows.numbers["clicked"][at], *negatives[at]]))[
            0
        ].log()
        for at in range(len(rows))
    )
    loss, weights = task.loss(task.model, task.batch(rows, 0)), list(task.model.parameters())
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(torch.autograd.grad(loss, weights), torch.autograd.grad(expected, weights))


def test_the_ranker_matches_the_equations():
    task, rows = nrms_toy(rows=10)
    ranker = Ranker(task.model.eval(), task.encoder, task.snapshot)
    scores = ranker.content_score(ranker.embed_users(rows.lists["history"]), Candidates(ranker.articles, np.zeros(10)))
    for at in range(len(rows)):
        expected = torch.stack(literal_scores(task, rows.lists["history"][at], range(20)))
        assert scores[at] == pytest.approx(expected.tolist(), abs=1e-5)


def test_an_untrained_model_prefers_the_title_that_shares_words_with_the_history():
    titles = ["rain storm floods", "storm floods coast", *(f"a{n} b{n} c{n}" for n in range(50))]
    tokenizer = WordTokenizer.train(titles, 1000)
    torch.manual_seed(0)
    model = Nrms.from_scratch(NrmsConfig(), len(tokenizer)).eval()
    ranker = Ranker(model, WordEncoder(model, tokenizer), CatalogueSnapshot(Catalogue.of(map(Article, titles, titles))))
    first, *others = scores_of(ranker, Ragged.of([[0]]), Ragged.of([range(1, len(titles))]), np.zeros(1)).values
    assert first > max(others)


def test_scores_do_not_depend_on_padding_or_batch_companions():
    task, rows = nrms_toy()

    def scores(part):
        return task.model(task.batch(part, 0))

    torch.testing.assert_close(scores(rows), torch.cat([scores(row) for row in rows.split(len(rows))]))


def test_dropout_takes_the_same_path_as_evaluation():
    task, rows = nrms_toy(dropout=1e-9)
    torch.testing.assert_close(
        task.loss(task.model.train(), task.batch(rows, 0)), task.loss(task.model.eval(), task.batch(rows, 0))
    )


@pytest.mark.parametrize("shared", [False, True])
def test_a_words_places_share_a_dropout_mask_only_on_request(shared):
    task, _ = nrms_toy(dropout=0.5)
    task.model.news.shared_word_dropout = shared
    states = []
    task.model.news.attention.register_forward_hook(lambda _, __, output: states.extend(output.tolist()))
    task.model.train().news(pack_titles(Ragged.of([[1]] * 20), CPU))
    assert (states == [pytest.approx(states[0])] * 20) == shared


@pytest.mark.parametrize(("head_size", "spread"), [(16, 1), (3, 1), (16, 8)])
def test_compiled_attention_matches_the_plain_one(head_size, spread):
    torch.manual_seed(0)
    attention, table = SelfAttention(9, NrmsConfig(head_size=head_size)), (spread * torch.randn(30, 9)).requires_grad_()
    lists = pack_lists(Ragged.of(torch.randint(30, (length,)).tolist() for length in (1, 0, 7, 50, 2, 0)), CPU)
    outputs, inputs = (
        [way(table, lists) for way in (attention._compiled, attention._padded)],
        [table, attention.project.weight],
    )
    torch.testing.assert_close(*outputs, atol=1e-5 * spread, rtol=1e-4)
    gradients = [torch.autograd.grad(output.sin().sum(), inputs) for output in outputs]
    torch.testing.assert_close(*gradients, atol=1e-4 * spread**2, rtol=1e-3)


def test_readers_without_history_give_a_finite_loss_and_gradient():
    task, rows = nrms_toy()
    cold = rows.take(np.flatnonzero(rows.lists["history"].lengths == 0))
    loss = task.loss(task.model, task.batch(cold, 0))
    loss.backward()
    assert loss.item() == pytest.approx(len(cold) * math.log(5))
    assert all(weight.grad.isfinite().all() for weight in task.model.parameters())


def test_evaluation_encodes_each_article_once():
    task, rows = nrms_toy()
    encoded = []
    task.model.news.register_forward_hook(lambda _, __, vectors: encoded.append(len(vectors)))
    ranker = Ranker(task.model.eval(), task.encoder, task.snapshot)
    for _ in range(2):
        scores_of(ranker, rows.lists["history"], Ragged.of([range(20)] * len(rows)), rows.numbers["time"])
    assert sum(encoded) == len(set(task.snapshot.catalogue.titles))
