import pytest
import torch

from modeling.dropout import Dropout


@pytest.mark.parametrize("rate", [0.1, 0.2, 0.9])
def test_each_lane_drops_its_share_and_the_mean_is_kept(rate):
    torch.manual_seed(0)
    out = Dropout(rate)(torch.ones(100_001, 4))
    assert (out == 0).float().mean(0).tolist() == pytest.approx([rate] * 4, abs=0.005)
    assert out.mean().item() == pytest.approx(1, abs=0.02)


def test_evaluation_drops_nothing():
    assert Dropout(0.5).eval()(torch.ones(7)).tolist() == [1] * 7
