import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from modeling.rows import Rows
from modeling.training.sampler import BatchSampler, MemoryBlocks


def sampler_of(rows, block_size=2, batch_size=7, seed=0):
    return BatchSampler(MemoryBlocks(Rows({"row": np.arange(rows)}), block_size), batch_size, seed)


def order(sampler, epoch=0, skip=0):
    return [batch.numbers["row"].tolist() for batch in sampler.batches(epoch, skip)]


@given(st.integers(1, 400), st.integers(1, 5), st.integers(1, 20))
def test_an_epoch_has_every_row_once_in_the_promised_steps(rows, block_size, batch_size):
    sampler = sampler_of(rows, block_size, batch_size)
    batches = order(sampler)
    assert sorted(row for batch in batches for row in batch) == list(range(rows))
    assert len(batches) == sampler.steps(0)


def test_an_epoch_can_start_at_any_step():
    sampler = sampler_of(300)
    whole = order(sampler, epoch=2)
    for skip in range(len(whole) + 1):
        assert order(sampler, epoch=2, skip=skip) == whole[skip:]


def test_the_order_follows_seed_and_epoch():
    assert order(sampler_of(50)) == order(sampler_of(50))
    assert order(sampler_of(50)) != order(sampler_of(50), epoch=1)
    assert order(sampler_of(50)) != order(sampler_of(50, seed=1))
