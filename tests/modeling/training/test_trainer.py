from dataclasses import replace

import pytest
import torch
import torch.distributed as dist
from safetensors.torch import load_file

from modeling.config import TrainConfig
from modeling.errors import TrainingError
from modeling.training.checkpoint import load_checkpoint, read_progress, save_checkpoint
from modeling.training.distributed import DistributedContext
from modeling.training.sampler import BatchSampler, MemoryBlocks
from modeling.training.trainer import StepDone, Trainer, learning_rate_factor
from tests.modeling.toys import CPU, TOYS

# 33 rows in batches of 8 end each epoch on one row, which leaves a second worker with nothing.
CONFIG = TrainConfig(epochs=2, batch_size=8, learning_rate=1e-2, warmup_steps=3, schedule="linear", patience=0)

both_models = pytest.mark.parametrize("kind", TOYS)


def trainer_of(kind, config=CONFIG, dropout=0.0):
    task, rows = TOYS[kind](dropout=dropout)
    return Trainer(
        task,
        BatchSampler(MemoryBlocks(rows, 4), config.batch_size, config.seed),
        config,
        DistributedContext.current(CPU),
    )


def finish(trainer):
    trainer.run(lambda _: None, lambda: None)
    return trainer


def assert_same_run(progress, weights, expected):
    for epoch, expected_epoch in zip(progress.curve, expected.progress.curve, strict=True):
        assert epoch == pytest.approx(expected_epoch, rel=1e-4)
    # Adam turns rounding noise into whole steps where the true gradient is zero, so compare behaviour.
    task, rows = TOYS["nrms" if "auc" in progress.curve[0] else "kobe"]()
    task.model.load_state_dict(weights)
    assert task.loss(task.model, task.batch(rows, 0)).item() == pytest.approx(
        task.loss(expected.model, task.batch(rows, 0)).item(), rel=1e-5
    )


def one_of_two_workers(rank, folder):
    torch.set_num_threads(1)
    dist.init_process_group("gloo", init_method=f"file://{folder}/meeting", rank=rank, world_size=2)
    for kind in TOYS:
        (folder / f"{kind}{rank}").mkdir()
        save_checkpoint(finish(trainer_of(kind, replace(CONFIG, accumulate=2))), folder / f"{kind}{rank}")
    compressing = trainer_of("nrms")
    compressing.distributed = replace(compressing.distributed, compress_gradients=True)
    (folder / f"compressed{rank}").mkdir()
    save_checkpoint(finish(compressing), folder / f"compressed{rank}")
    dist.destroy_process_group()


@pytest.mark.slow
def test_two_workers_match_one(tmp_path):
    torch.multiprocessing.spawn(one_of_two_workers, (tmp_path,), nprocs=2)
    for kind in TOYS:
        alone = finish(trainer_of(kind))
        for rank in (0, 1):
            folder = tmp_path / f"{kind}{rank}"
            assert_same_run(read_progress(folder), load_file(folder / "weights.safetensors"), alone)
    exact, compressed = (read_progress(tmp_path / name).last_loss for name in ("nrms0", "compressed0"))
    assert exact != compressed == pytest.approx(exact, rel=0.01)


@both_models
def test_accumulation_changes_nothing(kind):
    pieces = finish(trainer_of(kind, replace(CONFIG, accumulate=3)))
    assert_same_run(pieces.progress, pieces.model.state_dict(), finish(trainer_of(kind)))


@both_models
def test_a_run_resumed_from_any_checkpoint_ends_where_an_unbroken_one_does(kind, tmp_path):
    config = replace(CONFIG, checkpoint_steps=1)
    unbroken, saved = trainer_of(kind, config, dropout=0.2), []

    def checkpoint():
        saved.append(tmp_path / str(len(saved)))
        saved[-1].mkdir()
        save_checkpoint(unbroken, saved[-1])

    unbroken.run(lambda _: None, checkpoint)
    assert len(saved) == 11
    for folder in saved:
        resumed = trainer_of(kind, config, dropout=0.2)
        load_checkpoint(resumed, folder)
        finish(resumed)
        assert resumed.progress == unbroken.progress
        torch.testing.assert_close(resumed.model.state_dict(), unbroken.model.state_dict(), rtol=0, atol=0)
        torch.testing.assert_close(resumed.best_weights, unbroken.best_weights, rtol=0, atol=0)


def test_the_best_epoch_is_kept_and_patience_ends_the_run():
    trainer = trainer_of("nrms", replace(CONFIG, epochs=9, patience=2))
    scores, weights = iter([0.6, 0.8, 0.7, 0.8, 0.9]), []

    def validate(_):
        weights.append(trainer.model.news.embedding.weight.clone())
        return {"auc": next(scores)}

    trainer.task.validate = validate
    finish(trainer)
    assert (trainer.progress.best_epoch, trainer.progress.epochs) == (2, 4)
    assert torch.equal(trainer.best_weights["news.embedding.weight"], weights[1])
    assert not torch.equal(weights[1], weights[3])


@pytest.mark.parametrize(("scores", "kept"), [([0.7, 0.6, 0.7], 0), ([0.7, 0.6, 0.8], 2)])
def test_the_starting_weights_stay_unless_an_epoch_beats_them(scores, kept):
    trainer, scores = trainer_of("nrms", replace(CONFIG, epochs=2, keep_start=True)), iter(scores)
    start = trainer.model.news.embedding.weight.clone()
    trainer.task.validate = lambda _: {"auc": next(scores)}
    assert finish(trainer).progress.best_epoch == kept
    assert torch.equal(trainer.best_weights["news.embedding.weight"], start) == (kept == 0)


@pytest.mark.parametrize("limit", [1e-3, 1e3])
def test_only_a_gradient_past_the_limit_is_clipped(limit):
    trainer, norms = trainer_of("nrms", replace(CONFIG, clip_norm=limit, max_steps=1)), []
    gradients = (weight.grad for weight in trainer.model.parameters())
    trainer.optimizer.register_step_pre_hook(lambda *_: norms.append(torch.nn.utils.get_total_norm(list(gradients))))
    share = next(trainer.micro_batches(0))
    plain = torch.autograd.grad(trainer.task.loss(trainer.model, *share.batches) / 8, list(trainer.model.parameters()))
    finish(trainer)
    assert norms == [pytest.approx(min(limit, torch.nn.utils.get_total_norm(plain).item()), rel=1e-4)]


def test_max_steps_ends_the_run_with_a_validation():
    trainer, events = trainer_of("nrms", replace(CONFIG, max_steps=3)), []
    trainer.run(events.append, lambda: None)
    assert [event.step for event in events if isinstance(event, StepDone)] == [1, 2, 3]
    assert trainer.progress.best_epoch == 1


@both_models
def test_a_loss_that_is_not_finite_stops_the_run(kind):
    with pytest.raises(TrainingError, match=r"stopped being finite at step \d.*lower train.learning_rate"):
        finish(trainer_of(kind, replace(CONFIG, learning_rate=1e30)))


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [("constant", [0.5, 1, 1, 1]), ("linear", [0.5, 1, 1, 1 / 6]), ("inverse_sqrt", [0.5, 1, (2 / 3) ** 0.5, 0.5])],
)
def test_schedules(schedule, expected):
    config = TrainConfig(warmup_steps=2, schedule=schedule)
    assert [learning_rate_factor(config, step, total_steps=8) for step in (0, 1, 2, 7)] == pytest.approx(expected)
