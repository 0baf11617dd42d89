"""Times KOBE's training and decoding at the paper's size. It needs only `modeling/`, and uses a GPU if there is one.

python -m benchmarks.speed.kobe train|train-stock [ROWS.npz]
python -m benchmarks.speed.kobe float32|int8
"""

import statistics
import sys
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from benchmarks.speed import timing
from benchmarks.speed.stock import StockKobe
from modeling.config import TrainConfig
from modeling.cpu.inference import optimize_for_inference
from modeling.kobe.backbones.transformer import Kobe
from modeling.kobe.config import DecodeConfig, KobeConfig
from modeling.kobe.decoding.search import generate
from modeling.kobe.inputs import Labels
from modeling.kobe.task import KobeTask
from modeling.kobe.tokenizer import TextTokenizer
from modeling.rows import Ragged, Rows
from modeling.training.distributed import DistributedContext
from modeling.training.sampler import BatchSampler, MemoryBlocks
from modeling.training.trainer import Trainer

DEVICE = torch.device("cuda:0" if torch.cuda.is_available() else "cpu")
COLUMNS = ("title", "knowledge", "target")

_LABELS = Labels(list("abc"), list(map(str, range(24))))
_CONFIG = KobeConfig("full")
_TRAIN = TrainConfig()
_STEPS = 3 if DEVICE.type == "cpu" else 50


def random_products(lengths_file: Path | None) -> Rows:
    """Makes products of random tokens, with the lengths in the file or else lengths like TaoDescribe's."""
    chance = np.random.default_rng(0)
    count = 4096
    if lengths_file:
        lengths = dict(np.load(lengths_file))
    else:
        lengths = {
            "title": chance.integers(20, 36, count),
            "knowledge": np.maximum(chance.binomial(5, 0.45, count) * 51 - 1, 1),
            "target": chance.normal(90, 20, count).clip(20, 152).astype(int),
        }
    return _rows(
        {name: Ragged.from_lengths(chance.integers(4, timing.VOCABULARY, n.sum()), n) for name, n in lengths.items()}
    )


def _rows(lists: dict[str, Ragged]) -> Rows:
    numbers = np.arange(len(lists["title"]))
    return Rows({"row": numbers, "aspect": numbers % 3, "user_category": numbers % 24}, lists)


def training_rate(rows: Rows, stock: bool) -> float:
    """Returns the median number of real tokens trained on in a second. Both sides get the same shuffled batches."""
    sampler = BatchSampler(MemoryBlocks(rows), _TRAIN.batch_size, _TRAIN.seed)
    step = _stock_step() if stock else _our_step(sampler)
    rates = []
    for batch in islice(sampler.batches(0), _STEPS + 1):
        tokens = sum(len(batch.lists[name].values) for name in COLUMNS)
        rates.append(tokens / timing.seconds(partial(step, batch)))
    return statistics.median(rates[1:])


def _our_step(sampler: BatchSampler) -> Callable[[Rows], object]:
    model = Kobe(_CONFIG, timing.VOCABULARY, _LABELS)
    task = KobeTask(model, TextTokenizer.train(["unused"], 400), sampler.blocks, DecodeConfig())
    trainer = Trainer(task, sampler, _TRAIN, DistributedContext(DEVICE))
    micro_batches = trainer.micro_batches(0)
    return lambda _: trainer.step(model, next(micro_batches))


def _stock_step() -> Callable[[Rows], object]:
    model = StockKobe(_CONFIG, timing.VOCABULARY, _LABELS).to(DEVICE)
    optimizer = torch.optim.AdamW(model.parameters(), _TRAIN.learning_rate, fused=True)

    def step(rows: Rows) -> float:
        with torch.autocast(DEVICE.type, torch.bfloat16, enabled=DEVICE.type == "cuda"):
            loss = model(rows)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), _TRAIN.clip_norm)
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    return step


def decoding_rates(int8: bool) -> dict[str, float]:
    """Returns each search's tokens a second in baseline mode, which is the plain model that the peers run."""
    model = optimize_for_inference(Kobe(KobeConfig("baseline"), timing.VOCABULARY, _LABELS).to(DEVICE), int8)
    rows = _rows({"title": Ragged.of(timing.decoding_inputs()), "knowledge": Ragged.of([[0]] * timing.INPUTS)})

    def decode(beams: int) -> list[int]:
        search = "beam" if beams > 1 else "greedy"
        config = DecodeConfig(search, beams, min_tokens=timing.STEPS, max_tokens=timing.STEPS, no_repeat_ngram=0)
        return [len(output) for output in generate(model, rows, config)]

    return timing.decoding_rates(decode)


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_num_threads(timing.THREADS)
    side, *files = sys.argv[1:]
    if side.startswith("train"):
        products = random_products(Path(files[0]) if files else None)
        timing.report({"tokens_per_s": training_rate(products, stock=side == "train-stock")})
    else:
        timing.report(decoding_rates(int8=side == "int8"))
