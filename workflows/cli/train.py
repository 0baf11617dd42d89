"""The `train` and `tune` commands."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Option

from workflows.cli.options import (
    AsJson,
    Assignments,
    ConfigFile,
    DataPath,
    Knowledge,
    Preset,
    Valid,
    Which,
    Workers,
    reads_files,
)
from workflows.cli.output import print_json, print_scores, stdout_reserved
from workflows.files.options import ReadOptions

if TYPE_CHECKING:
    from workflows.commands.register import Trained
    from workflows.stages.config import Override

Test = Annotated[str | None, Option(metavar="PATH", help="Scored once, at the end. Chooses nothing.")]
Name = Annotated[str | None, Option(help="The name to register under. Default: nrms or kobe.")]
Epochs = Annotated[int | None, Option(min=1, help="At most this many.")]
Seed = Annotated[int | None, Option(min=0)]
Init = Annotated[str | None, Option(metavar="MODEL", help="Fine-tune this model instead of starting afresh.")]


@reads_files
def train(
    kind: Which,
    data: DataPath,
    valid: Valid = None,
    test: Test = None,
    knowledge: Knowledge = None,
    preset: Preset = None,
    name: Name = None,
    config: ConfigFile = None,
    assignments: Assignments = None,
    epochs: Epochs = None,
    seed: Seed = None,
    workers: Workers = None,
    init: Init = None,
    resume: Annotated[bool, Option("--resume", help="Carry on with this name's unfinished run.")] = False,
    as_json: AsJson = False,
    *,
    read: ReadOptions,
) -> None:
    """Prepare data, train, evaluate and register a model."""
    from workflows.commands.specs import SPECS
    from workflows.stages.config import take_outer_settings

    overrides, preset, read = take_outer_settings(_overrides(config, assignments, epochs, seed, workers), preset, read)
    if not init:
        SPECS[kind].resolve(preset or "tiny", overrides)  # A mistyped key is refused before the slow imports.

    from workflows.commands.request import TrainRequest
    from workflows.commands.train import train

    request = TrainRequest(
        kind=kind,
        name=name or kind,
        data=data,
        valid=valid,
        test=test,
        knowledge=knowledge,
        preset=preset,
        init=init,
        overrides=overrides,
        read=read,
    )
    with stdout_reserved():
        trained = train(request, resume)
    if as_json:
        print_json(asdict(trained))
    else:
        _print_trained(trained)


@reads_files
def tune(
    kind: Which,
    data: DataPath,
    config: ConfigFile = None,
    trials: Annotated[int, Option(min=1, help="How many settings to try.")] = 10,
    valid: Valid = None,
    test: Test = None,
    knowledge: Knowledge = None,
    preset: Preset = None,
    name: Name = None,
    assignments: Assignments = None,
    epochs: Epochs = None,
    seed: Seed = None,
    workers: Workers = None,
    init: Init = None,
    as_json: AsJson = False,
    *,
    read: ReadOptions,
) -> None:
    """Search the ranges in a config file's `search` section, one trial for each worker, and register the best."""
    from workflows.commands.request import TrainRequest
    from workflows.commands.tune import tune
    from workflows.stages.config import take_outer_settings

    overrides, preset, read = take_outer_settings(_overrides(config, assignments, epochs, seed, workers), preset, read)
    request = TrainRequest(
        kind=kind,
        name=name or kind,
        data=data,
        valid=valid,
        test=test,
        knowledge=knowledge,
        preset=preset,
        init=init,
        overrides=overrides,
        read=read,
    )
    with stdout_reserved():
        trained, tried = tune(request, trials)
    if as_json:
        print_json({**asdict(trained), "trials": [asdict(trial) for trial in tried]})
    else:
        _print_trained(trained)


def _overrides(
    config: str | None, assignments: Sequence[str] | None, epochs: int | None, seed: int | None, workers: int | None
) -> list["Override"]:
    from workflows.stages.config import read_overrides

    flags = {
        "--epochs": ("train.epochs", epochs),
        "--seed": ("train.seed", seed),
        "--workers": ("cluster.workers", workers),
    }
    return read_overrides(config, assignments or [], flags)


def _print_trained(trained: "Trained") -> None:
    print_scores(trained.metrics, trained.baselines)
    if trained.test_metrics:
        print("On the test data:")
        print_scores(trained.test_metrics, {})
    model = f"{trained.name}/{trained.version}"
    role = "It is the champion." if trained.aliases else f"Release it with `copydesk models promote {model}`."
    print(f"Registered {model} (epoch {trained.best_epoch} of {trained.epochs}). {role}")
    print(f"Its report is {trained.report}")
