import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from modeling.rows import Ragged

LISTS = st.lists(st.lists(st.integers(0, 9), max_size=6), min_size=1, max_size=6)


@given(LISTS, st.data())
def test_take_is_list_indexing(lists, data):
    rows = data.draw(st.lists(st.integers(0, len(lists) - 1)))
    assert Ragged.of(lists).take(np.array(rows, int)).tolist() == [lists[row] for row in rows]


@given(LISTS)
def test_keep_filters_each_list(lists):
    ragged = Ragged.of(lists)
    assert ragged.keep(ragged.values % 2 == 0).tolist() == [[n for n in each if n % 2 == 0] for each in lists]


@given(LISTS, st.integers(0, 7))
def test_last_keeps_the_end_of_each_list(lists, count):
    assert Ragged.of(lists).last(count).tolist() == [each[max(len(each) - count, 0) :] for each in lists]
