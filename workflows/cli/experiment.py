"""The `experiment` commands, which compare rankers on a running server's readers."""

from typing import TYPE_CHECKING, Annotated

import typer

from serve.schemas import moment_of
from workflows.cli.options import AsJson
from workflows.cli.output import print_json, print_table, stdout_reserved
from workflows.terminal import note

if TYPE_CHECKING:
    from serve.experiments.design import Experiment
    from serve.experiments.results import ArmResult

app = typer.Typer(help="Split the server's readers among models and baselines, and see who wins.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The experiment's name.")]
_ARM_HELP = "A model, most-read or newest. Give two or more; the first is the control."
_SHARE_HELP = "An arm's share of the readers. The others split the rest equally."


@app.command()
def start(
    name: Name,
    arms: Annotated[list[str], typer.Option("--arm", metavar="LABEL=MODEL", help=_ARM_HELP)],
    shares: Annotated[list[str] | None, typer.Option("--share", metavar="LABEL=PERCENT", help=_SHARE_HELP)] = None,
    as_json: AsJson = False,
) -> None:
    """Start an experiment. A running server follows once it has loaded the arms."""
    from workflows.commands.experiment import design, experiment_store

    with stdout_reserved(), experiment_store() as store:
        store.start(experiment := design(name, arms, shares or []))
    if as_json:
        print_json(_facts(experiment))
    else:
        print(f"{name} has started: {_arms(experiment)}.")


@app.command()
def show(name: Name, as_json: AsJson = False) -> None:
    """Show each arm's click rate and lift, and the winner if there is one. It is safe to look at any time."""
    from serve.experiments.results import results_of
    from workflows.commands.experiment import experiment_store

    with experiment_store() as store:
        results = results_of(store.find(name), store.database)
    if as_json:
        print_json(results.model_dump(mode="json"))
    else:
        columns = ["arm", "model", "users", "impressions", "clicks", "click rate", "lift", "95% interval"]
        print_table(columns, ([label, *_cells(arm)] for label, arm in results.arms.items()))
        print(f"\n{results.verdict}")


@app.command()
def stop(name: Name, as_json: AsJson = False) -> None:
    """Stop an experiment. Every reader gets the served model again, and the results stay."""
    from workflows.commands.experiment import experiment_store

    with experiment_store() as store:
        experiment = store.stop(name)
    if as_json:
        print_json(_facts(experiment))
    else:
        print(f"{name} has stopped. `copydesk experiment show {name}` gives its results.")


@app.command("list")
def list_experiments(as_json: AsJson = False) -> None:
    """List every experiment, oldest first."""
    from workflows.commands.experiment import experiment_store

    with experiment_store() as store:
        every = store.every()
    if as_json:
        print_json({"experiments": list(map(_facts, every))})
    elif every:
        rows = ((each.name, _time(each.started), _time(each.stopped) or "running", _arms(each)) for each in every)
        print_table(["experiment", "started", "stopped", "arms"], rows)
    else:
        note("There has been no experiment yet. See `copydesk experiment start --help`.")


def _facts(experiment: "Experiment") -> dict[str, object]:
    return {
        "name": experiment.name,
        "started_at": _time(experiment.started),
        "stopped_at": _time(experiment.stopped),
        "arms": {arm.label: {"model": arm.model, "share": arm.share} for arm in experiment.arms},
    }


def _time(seconds: float | None) -> str | None:
    return f"{moment_of(seconds):%Y-%m-%dT%H:%M:%SZ}" if seconds else None


def _arms(experiment: "Experiment") -> str:
    return ", ".join(f"{arm.label} is {arm.model} for {arm.share:.0%}" for arm in experiment.arms)


def _cells(arm: "ArmResult") -> list[object]:
    return [
        arm.model,
        *(f"{count:,}" for count in (arm.users, arm.impressions, arm.clicks)),
        "-" if arm.click_rate is None else arm.click_rate,
        "-" if arm.lift is None else f"{arm.lift:+.1%}",
        "{:+.1%} to {:+.1%}".format(*arm.lift_interval) if arm.lift_interval else "-",
    ]
