from collections import Counter

import numpy as np

from modeling.nrms.batches import draw_negatives
from modeling.nrms.catalogue import UNKNOWN, usable_history
from modeling.nrms.tokenizer import WordTokenizer
from modeling.rows import Ragged, Rows
from tests.modeling.toys import nrms_toy


def clicks_with(*pools):
    numbers = {"row": np.arange(len(pools)), "clicked": np.zeros(len(pools), int)}
    return Rows(numbers, {"unclicked": Ragged.of(pools)})


def test_negatives_are_distinct_and_from_their_own_impression():
    first, second = draw_negatives(clicks_with(range(10, 20), range(20, 24)), 4, seed=0, epoch=0).tolist()
    assert len(set(first)) == 4
    assert set(first) < set(range(10, 20))
    assert sorted(second) == [20, 21, 22, 23]


def test_too_few_negatives_repeat_and_are_never_an_empty_article():
    one, two = draw_negatives(clicks_with([7], [8, 9]), 4, seed=0, epoch=0).tolist()
    assert (one, sorted(two)) == ([7, 7, 7, 7], [8, 8, 9, 9])


def test_negatives_are_drawn_evenly_and_afresh_each_epoch():
    clicks = clicks_with(range(10))
    drawn = Counter(int(article) for epoch in range(1000) for article in draw_negatives(clicks, 4, 0, epoch)[0])
    assert all(350 < drawn[article] < 450 for article in range(10))


def test_negatives_do_not_depend_on_batch_companions():
    clicks = clicks_with(range(10), range(30), range(20))
    assert (
        draw_negatives(clicks, 4, 0, 0)[2].tolist() == draw_negatives(clicks.take(np.array([2])), 4, 0, 0)[0].tolist()
    )


def test_a_batch_holds_each_title_and_reader_once_and_no_padding():
    task, rows = nrms_toy()
    twice = rows.take(np.tile(np.arange(len(rows)), 2))
    titles = task.encoder.tokens(task.snapshot.catalogue.titles)
    batch = task.batch(twice, 0)
    assert len(batch.titles.lists.places_T) == len(titles.values)
    assert (len(batch.histories.mask_GL), len(batch.candidates)) == (len(rows), len(twice))


def test_the_newest_known_clicks_are_kept():
    assert usable_history(Ragged.of([[1, 2, 3, UNKNOWN, 4], [UNKNOWN]]), clicks=3).tolist() == [[2, 3, 4], []]


def test_english_is_split_into_words_and_chinese_into_characters():
    tokenizer = WordTokenizer.train(["Apple's iPhone15 发布会", "ＡＰＰＬＥ café"], 100)
    words = {token: word for word, token in tokenizer.vocabulary.items()}
    encoded = tokenizer.encode(["APPLE发布iPhone15!", "Café", ""], limit=30).tolist()
    assert [[words[token] for token in title] for title in encoded] == [
        ["apple", "发", "布", "iphone15", "<unk>"],
        ["café"],
        ["<unk>"],
    ]
