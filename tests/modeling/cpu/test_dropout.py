import pytest
import torch

from modeling.cpu.dropout import Dropout


@pytest.mark.parametrize("rate", [0.1, 0.2, 0.9])
@pytest.mark.parametrize("rows", [100_001, 200_001], ids=["plain", "compiled"])
def test_each_lane_drops_its_share_and_the_mean_is_kept(rows, rate):
    torch.manual_seed(0)
    out = Dropout(rate)(torch.ones(rows, 4))
    assert (out == 0).float().mean(0).tolist() == pytest.approx([rate] * 4, abs=0.005)
    assert out.mean().item() == pytest.approx(1, abs=0.02)


def test_a_compiled_mask_follows_the_seed_and_is_the_same_backward():
    x, dropout = torch.ones(2**20, requires_grad=True), Dropout(0.5)
    torch.manual_seed(0)
    first, second = dropout(x), dropout(x)
    torch.manual_seed(0)
    assert torch.equal(dropout(x), first)
    assert torch.equal(torch.autograd.grad(first.sum(), x)[0], first)
    for other in (second, first.roll(1), first.roll(256)):
        assert (first == other).float().mean().item() == pytest.approx(0.5, abs=0.003)


def test_evaluation_drops_nothing():
    assert Dropout(0.5).eval()(torch.ones(7)).tolist() == [1] * 7
