"""Times the `recommenders` package's NRMS, at the paper's size, on MIND's `train` and `dev` splits in a folder."""

import pickle
import statistics
import sys
import tempfile
import time
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import tensorflow as tf
from recommenders.models.newsrec.io.mind_iterator import MINDIterator
from recommenders.models.newsrec.models.nrms import NRMSModel
from recommenders.models.newsrec.newsrec_utils import prepare_hparams, word_tokenize

from benchmarks.speed import timing

_WARM_UP_STEPS = 2
_TIMED_STEPS = 12  # Every batch is padded to one size, so every step costs the same.


def build(news: Path, scratch: Path) -> NRMSModel:
    """Builds the peer's model with random word vectors, and writes the files that it needs to `scratch`."""
    titles = (line.split("\t")[3] for line in news.read_text(encoding="utf-8").splitlines())
    vocabulary = sorted({word for title in titles for word in word_tokenize(title)})
    words = {word: number for number, word in enumerate(vocabulary, 1)}
    (scratch / "words").write_bytes(pickle.dumps(words))
    (scratch / "users").write_bytes(pickle.dumps({}))
    np.save(scratch / "vectors.npy", np.random.default_rng(0).normal(0, 0.1, (len(words) + 1, 300)).astype("float32"))
    settings = prepare_hparams(
        wordEmb_file=str(scratch / "vectors.npy"),
        wordDict_file=str(scratch / "words"),
        userDict_file=str(scratch / "users"),
        model_type="nrms",
        data_format="news",
        loss="cross_entropy_loss",
        metrics=["group_auc"],
        title_size=30,
        his_size=50,
        npratio=4,
        batch_size=64,
        dropout=0.2,
        learning_rate=1e-4,
        word_emb_dim=300,
        head_num=16,
        head_dim=16,
        attention_hidden_dim=200,
        support_quick_scoring=True,
    )
    return NRMSModel(settings, MINDIterator, seed=0)


def main(mind: Path) -> None:
    tf.config.threading.set_intra_op_parallelism_threads(timing.THREADS)
    train, dev = ([str(mind / split / name) for name in ("news.tsv", "behaviors.tsv")] for split in ("train", "dev"))
    with tempfile.TemporaryDirectory() as scratch:
        model = build(Path(train[0]), Path(scratch))
    ends = []
    for batch in islice(model.train_iterator.load_data_from_file(*train), _WARM_UP_STEPS + _TIMED_STEPS):
        model.train(batch)
        ends.append(time.perf_counter())
    step = statistics.median(end - start for start, end in pairwise(ends[_WARM_UP_STEPS - 1 :]))
    clicks = sum(map(sum, model.train_iterator.labels))
    evaluation = timing.median_seconds(lambda: model.run_eval(*dev), repeats=1)
    timing.report({"steps_s": step * clicks / 64, "evaluation_s": evaluation})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
