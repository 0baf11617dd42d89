"""A trainer's whole state as a folder. The schedule, dropout and data order all follow from the step."""

from dataclasses import asdict
from pathlib import Path

from safetensors.torch import load_file, save_file

from modeling.manifest import read_json, seal, verify, write_json
from modeling.training.trainer import Progress, Trainer

FORMAT = 1

PROGRESS = "progress.json"
BEST_WEIGHTS = "best.safetensors"
_WEIGHTS = "weights.safetensors"
_OPTIMIZER = "optimizer.safetensors"


def save_checkpoint(trainer: Trainer, folder: Path, progress: Progress | None = None) -> None:
    """Writes a trainer's state into a folder. If `progress` is given, it is stored in place of the trainer's own."""
    moments = {
        f"{parameter}.{name}": tensor
        for parameter, state in trainer.optimizer.state_dict()["state"].items()
        for name, tensor in state.items()
    }
    save_file(trainer.model.state_dict(), folder / _WEIGHTS)
    save_file(moments, folder / _OPTIMIZER)
    save_file(trainer.best_weights, folder / BEST_WEIGHTS)
    write_json(folder / PROGRESS, asdict(progress or trainer.progress))
    seal(folder, "checkpoint", FORMAT)


def read_progress(folder: Path) -> Progress:
    """Returns a checkpoint's progress, and raises DamagedError unless the checkpoint is whole."""
    verify(folder, "checkpoint", FORMAT)
    return Progress(**read_json(folder / PROGRESS))


def load_checkpoint(trainer: Trainer, folder: Path) -> None:
    """Restores a trainer's progress, weights, best weights and optimiser state from a folder."""
    trainer.progress = read_progress(folder)
    trainer.model.load_state_dict(load_file(folder / _WEIGHTS))
    trainer.best_weights = load_file(folder / BEST_WEIGHTS)

    optimizer = trainer.optimizer.state_dict()
    for key, tensor in load_file(folder / _OPTIMIZER).items():
        parameter, name = key.split(".")
        optimizer["state"].setdefault(int(parameter), {})[name] = tensor
    trainer.optimizer.load_state_dict(optimizer)
