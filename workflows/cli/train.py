"""The `train` and `tune` commands."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Option

from workflows.cli.options import (
    AsJson,
    Assignments,
    ConfigFile,
    Knowledge,
    Preset,
    Valid,
    Which,
    Workers,
    reads_files,
)
from workflows.cli.output import print_feed, print_json, print_scores, stdout_reserved
from workflows.errors import InputError
from workflows.files.options import ReadOptions

if TYPE_CHECKING:
    from workflows.commands.register import Trained
    from workflows.stages.config import Override

_DATA = Option("--data", metavar="PATH", help="A file, a folder, a glob or a stem. NRMS takes several, and `served`.")
Test = Annotated[
    str | None, Option(metavar="PATH", help="Test data. It is scored once, at the end, and chooses nothing.")
]
Name = Annotated[str | None, Option(help="The name to register under. Default: nrms or kobe.")]
Epochs = Annotated[int | None, Option(min=1, help="Train for at most this many epochs.")]
Seed = Annotated[int | None, Option(min=0, help="The seed of all that is random in training.")]
Init = Annotated[str | None, Option(metavar="MODEL", help="Fine-tune this model instead of starting afresh.")]


@reads_files
def train(
    kind: Which,
    data: Annotated[list[str] | None, _DATA] = None,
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
    """Prepare data, train, evaluate and register a model. NRMS can start from --articles alone."""
    from workflows.commands.specs import SPECS
    from workflows.stages.config import take_outer_settings

    overrides, preset, read = take_outer_settings(_overrides(config, assignments, epochs, seed, workers), preset, read)
    if not init:
        SPECS[kind].resolve(preset or "tiny", overrides)  # A mistyped key is refused before the slow imports.

    if not data:
        if kind != "nrms" or not read.articles:
            raise InputError("Give --data PATH. A site that has no clicks yet can give `train nrms --articles PATH`.")
        needs_clicks = {"--valid": valid, "--test": test, "--knowledge": knowledge, "--init": init, "--resume": resume}
        if given := [flag for flag, value in needs_clicks.items() if value]:
            raise InputError(f"{given[0]} needs --data. To give a model more articles, run `copydesk import articles`.")

        from workflows.commands.day_zero import start_from_articles

        with stdout_reserved():
            trained = start_from_articles(name or kind, preset, overrides, read)
        _print_trained(trained, as_json)
        return

    from workflows.commands.request import TrainRequest
    from workflows.commands.train import train

    request = TrainRequest(
        kind=kind,
        name=name or kind,
        data=data[0],
        more_data=data[1:],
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
    _print_trained(trained, as_json)


@reads_files
def tune(
    kind: Which,
    data: Annotated[list[str], _DATA],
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
        data=data[0],
        more_data=data[1:],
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
    _print_trained(trained, as_json, trials=[asdict(trial) for trial in tried])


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


def _print_trained(trained: "Trained", as_json: bool, **more: object) -> None:
    if as_json:
        print_json(asdict(trained) | more)
        return

    print_feed(trained.feed)
    if trained.metrics:
        print_scores(trained.metrics, trained.baselines)
    if trained.test_metrics:
        print("On the test data:")
        print_scores(trained.test_metrics, {})
    model = f"{trained.name}/{trained.version}"
    role = "It is the champion." if trained.aliases else f"Release it with `copydesk models promote {model}`."
    untrained = "with no training" if trained.metrics else "from articles alone"
    kept = f"epoch {trained.best_epoch} of {trained.epochs}" if trained.epochs else untrained
    print(f"Registered {model} ({kept}). {role}")
    print(f"Its report is {trained.report}")
