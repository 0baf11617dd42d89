"""Compares the fast model with a loop-by-loop transcription of the paper's equations."""

import math

import pytest
import torch

from modeling.kobe.backbones.copying import CopyMechanism, with_copies
from modeling.kobe.batches import Sequences, Source, teacher_forcing
from modeling.rows import Ragged
from tests.modeling.toys import CPU, kobe_toy

MODES = ["baseline", "attributes", "knowledge", "full"]


def softmax(values):
    powers = [torch.exp(value) for value in values]
    return [power / sum(powers) for power in powers]


def mix(weights, vectors):
    return sum(weight * vector for weight, vector in zip(weights, vectors, strict=True))


def norm(layer, x):
    return (x - x.mean()) / torch.sqrt(x.var(unbiased=False) + 1e-5) * layer.weight + layer.bias


def linear(layer, x):
    return layer.weight @ x + layer.bias


def attend(attention, x, others):
    queries = linear(attention.query, x).chunk(attention.heads)
    projected = [linear(attention.key_value, other).chunk(2 * attention.heads) for other in others]
    heads = []
    for head, query in enumerate(queries):
        weights = softmax([query @ parts[head] / math.sqrt(len(query)) for parts in projected])
        heads.append(mix(weights, [parts[attention.heads + head] for parts in projected]))
    return linear(attention.output, torch.cat(heads))


def feed_forward(block, x):
    return x + linear(block[3], linear(block[1], norm(block[0], x)).clamp(min=0))


def embed(model, tokens, attributes=0):
    width = model.config.width
    states = []
    for position, token in enumerate(tokens):
        angles = [position / 10_000 ** (2 * i / width) for i in range(width // 2)]
        place = torch.tensor([*map(math.sin, angles), *map(math.cos, angles)])
        states.append((model.embedding.weight[token] + attributes) * math.sqrt(width) + place)
    return states


def encode(encoder, states):
    for layer in encoder.layers:
        normed = [norm(layer.norm, x) for x in states]
        states = [x + attend(layer.attention, normed[i], normed) for i, x in enumerate(states)]
        states = [feed_forward(layer.feed_forward, x) for x in states]
    return [norm(encoder.norm, x) for x in states]


def bidaf(layer, h, u):
    w_s = layer.similarity.flatten()
    s = [[w_s @ torch.cat([h_i, u_j, h_i * u_j]) for u_j in u] for h_i in h]
    u_tilde = [mix(softmax(s_i), u) for s_i in s]
    h_tilde = mix(softmax([max(s_i) for s_i in s]), h)
    return [
        linear(layer.output, torch.cat([h_i, u_i, h_i * u_i, h_i * h_tilde]))
        for h_i, u_i in zip(h, u_tilde, strict=True)
    ]


def literal_loss(model, mode, rows, at):
    attributes = 0
    if mode in ("attributes", "full"):
        aspect, category = rows.numbers["aspect"][at], rows.numbers["user_category"][at]
        attributes = (model.aspects.weight[aspect] + model.user_categories.weight[category]) / 2
    memory = encode(model.title_encoder, embed(model, rows.lists["title"][at], attributes))
    if mode in ("knowledge", "full"):
        memory = bidaf(model.bidaf, memory, encode(model.knowledge_encoder, embed(model, rows.lists["knowledge"][at])))
    target = rows.lists["target"][at]
    states = embed(model, target[:-1])
    for layer in model.decoder_layers:
        normed = [norm(layer.self_norm, y) for y in states]
        states = [y + attend(layer.self_attention, normed[t], normed[: t + 1]) for t, y in enumerate(states)]
        states = [y + attend(layer.cross_attention, norm(layer.cross_norm, y), memory) for y in states]
        states = [feed_forward(layer.feed_forward, y) for y in states]
    loss = 0
    for y, token in zip(states, target[1:], strict=True):
        logits = model.embedding.weight @ norm(model.decoder_norm, y)
        log_p = logits - logits.exp().sum().log()
        loss -= 0.9 * log_p[token] + 0.1 * log_p.mean()
    return loss


@pytest.mark.parametrize("mode", MODES)
def test_loss_and_gradients_match_the_equations(mode):
    task, rows = kobe_toy(rows=4, mode=mode)
    expected = sum(literal_loss(task.model, mode, rows, at) for at in range(len(rows)))
    loss, weights = task.loss(task.model, task.batch(rows, 0)), list(task.model.parameters())
    torch.testing.assert_close(loss, expected)
    # `grad` refuses weights that play no part, which would also hang DDP.
    gradients = torch.autograd.grad(loss, weights)
    torch.testing.assert_close(gradients, torch.autograd.grad(expected, weights), atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("mode", MODES)
def test_logits_do_not_depend_on_padding_or_batch_companions(mode):
    task, rows = kobe_toy(mode=mode)

    def logits(part):
        return task.model(Source.of(part, CPU), teacher_forcing(part.lists["target"], CPU)[0])

    torch.testing.assert_close(logits(rows), torch.cat([logits(row) for row in rows.split(len(rows))]))


def test_copying_adds_the_chance_of_each_place_to_that_of_its_token():
    torch.manual_seed(0)
    sources, copier = Ragged.of([[5, 6, 5, 7], [8]]), CopyMechanism(4)
    layout, memory, y, last = (
        Sequences.of(sources, CPU),
        torch.randn(5, 4),
        torch.randn(2, 1, 4),
        torch.tensor([[6], [9]]),
    )
    offered, logits = copier.offer(memory, layout), torch.randn(2, 10)
    expected = logits.exp()
    for place, (owner, token) in enumerate(zip(sources.owners, sources.values, strict=True)):
        at_all, going_on = copier.eagerness(y[owner, 0])
        pointer = copier.query(y[owner, 0]) @ copier.key(memory[place]) / 2 + at_all + going_on * (place == 2)
        expected[owner, token] += pointer.exp()
    found = with_copies(logits, copier.scores(y, last, offered)[:, 0], offered.tokens_BN)
    torch.testing.assert_close(found, expected.log())
