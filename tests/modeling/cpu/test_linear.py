"""Compares the fast linear layers with `torch.nn.functional.linear`."""

from copy import deepcopy

import pytest
import torch
import torch.nn.functional as F

from modeling.cpu.inference import (
    Int8Linear,
    PackedLinear,
    RotatedInt8Linear,
    optimize_for_inference,
)
from modeling.cpu.kernels.int8 import Avx2Int8
from modeling.cpu.linear import HAS_ONEDNN, OneDnnLinear
from tests.modeling.toys import kobe_toy

pytestmark = pytest.mark.skipif(not HAS_ONEDNN, reason="these paths are for x86 processors")


def operands(inputs, outputs):
    torch.manual_seed(0)
    return torch.randn(3, 5, inputs), torch.randn(outputs, inputs), torch.randn(outputs)


@pytest.mark.parametrize("with_bias", [True, False])
@pytest.mark.parametrize("sizes", [(7, 20), (20, 7)])
def test_values_and_gradients(sizes, with_bias):
    x, weight, bias = (each.requires_grad_() for each in operands(*sizes))
    given = [x, weight, bias][: 2 + with_bias]
    fast, plain = OneDnnLinear.apply(x, weight, bias if with_bias else None), F.linear(*given)
    torch.testing.assert_close(fast, plain)
    torch.testing.assert_close(
        *(torch.autograd.grad(y.sin().sum(), given) for y in (fast, plain)), atol=1e-4, rtol=1e-4
    )


@pytest.mark.parametrize("vnni", [True, False])
def test_int8_is_close_and_each_row_has_its_own_scale(vnni, monkeypatch):
    if vnni and not torch.cpu._is_vnni_supported():
        monkeypatch.setattr("modeling.cpu.inference._LEVELS", 63)
    monkeypatch.setattr(torch.cpu, "_is_vnni_supported", lambda: vnni)
    x, weight, bias = operands(64, 30)
    x[0] *= 1000
    x[1, 0] = 0
    layer = Int8Linear(weight, bias)
    errors = (layer(x) - F.linear(x, weight, bias)).norm(dim=-1) / F.linear(x, weight, bias).norm(dim=-1)
    assert 0 < errors.max() < 0.03
    torch.testing.assert_close(layer(x)[2], layer(x[2]), rtol=0, atol=0)


@pytest.mark.parametrize(("rows", "inputs", "outputs"), [(1, 3, 1), (7, 66, 30), (16, 512, 48), (0, 8, 16)])
def test_the_avx2_kernel_multiplies_as_plain_integers_do(rows, inputs, outputs):
    torch.manual_seed(0)
    weights = torch.randint(-127, 128, (outputs, inputs), dtype=torch.int8)
    weights[0] = 127  # With the first row of x, these are the largest sums that can arise.
    levels = torch.randint(-63, 64, (rows, inputs))
    levels[:, 0], levels[:1] = -63, 63
    row_scales, scales, bias = torch.rand(rows, 1) + 0.1, torch.rand(outputs), torch.randn(outputs)

    found = Avx2Int8(weights, scales, bias)(levels * row_scales)

    torch.testing.assert_close(found, (levels @ weights.long().T) * scales * row_scales + bias, rtol=1e-5, atol=1e-3)


@pytest.mark.parametrize("width", [256, 192])
def test_rotation_keeps_an_outlier_from_drowning_the_other_features(width):
    generator = torch.Generator().manual_seed(0)
    x, weight = torch.randn(8, width, generator=generator), torch.randn(32, width, generator=generator)
    x[:, 3], weight[:, 3] = 100, 0

    def error(kind):
        return (kind(weight, None)(x) - F.linear(x, weight)).norm()

    assert error(RotatedInt8Linear) < 0.8 * error(Int8Linear)


def test_a_frozen_model_gives_the_same_loss(monkeypatch):
    monkeypatch.setattr("modeling.cpu.inference._WORTH_PACKING", 0)
    task, rows = kobe_toy()
    frozen, batch = optimize_for_inference(deepcopy(task.model)), task.batch(rows, 0)
    assert isinstance(frozen.output, PackedLinear)
    with torch.inference_mode():
        torch.testing.assert_close(task.loss(frozen, batch), task.loss(task.model, batch))
