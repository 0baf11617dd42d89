"""The `copydesk` command. Each command imports its libraries itself, so that `--help` answers at once."""

import sys

import typer

from workflows import environment
from workflows.cli import (
    answer,
    check,
    demo,
    doctor,
    experiment,
    imports,
    index,
    label,
    models,
    predict,
    review,
    serve,
    submit,
    train,
    upkeep,
    verify,
)
from workflows.errors import BAD_INPUT, FAILED_RUN
from workflows.terminal import console

app = typer.Typer(
    help="From raw files to a served news recommender (NRMS) and product copywriter (KOBE).",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    demo.demo,
    check.check,
    check.init,
    label.label,
    train.train,
    train.tune,
    index.index,
    predict.evaluate,
    predict.predict,
    answer.recommend,
    answer.describe,
    verify.verify,
    serve.serve,
    upkeep.retrain,
    upkeep.prune,
    upkeep.backup,
    upkeep.restore,
    submit.submit,
    doctor.doctor,
):
    app.command()(command)
app.add_typer(imports.app, name="import")
app.add_typer(experiment.app, name="experiment")
app.add_typer(review.app, name="review")
app.add_typer(models.app, name="models")


def main(arguments: list[str] | None = None) -> None:
    """Runs a command, and turns an expected failure into one message and an exit code."""
    environment.set_library_defaults()
    try:
        app(arguments, prog_name="copydesk")
    except (*BAD_INPUT, *FAILED_RUN) as error:
        console.print(f"Error: {error}", style="red")
        sys.exit(2 if isinstance(error, BAD_INPUT) else 1)
    except OSError as error:
        console.print(f"Error: {error}. Check the path, its permissions and the free space.", style="red")
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
