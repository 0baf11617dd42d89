"""`copydesk tune`: searches settings, and registers the best trial."""

from dataclasses import replace
from functools import partial
from typing import Any

from serve.registry.runs import Run
from workflows.commands.register import Trained, register
from workflows.commands.request import TrainRequest
from workflows.commands.setup import Setup, set_up
from workflows.errors import RunError
from workflows.stages.config import SEARCH
from workflows.terminal import note
from workflows.training.search_space import search_space
from workflows.training.tuner import Trial, TrialJobs, describe_values, run_trials


def tune(request: TrainRequest, count: int) -> tuple[Trained, list[Trial]]:
    """Runs `count` trials, and returns the registered best one with a record of them all."""
    ranges = [each for each in request.overrides if each.key.startswith(SEARCH)]
    request = replace(
        request,
        overrides=[each for each in request.overrides if each not in ranges],
        searched=[each.key.removeprefix(SEARCH) for each in ranges],
    )
    # A typo is found before Ray starts.
    search_space(request.spec, ranges, partial(request.draft, request.preset, None))

    with set_up(request) as setup:
        draft = partial(request.draft, setup.preset, setup.inputs.parent)
        space = search_space(request.spec, ranges, draft)
        params = {key: value for key, value in setup.params.items() if key not in space}
        params |= {each.key: str(each.value) for each in ranges}

        with setup.registry.runs.start(request.name, params, resumable=False) as run:
            jobs = TrialJobs(setup.job(run.id), draft)
            try:
                trials = run_trials(jobs, space, count, setup.hardware, partial(_start_child_run, setup, run))
                name, best = _best(trials)
                note(f"The best trial has {describe_values(best.settings)}.")
                run.log_params({key: str(value) for key, value in best.settings.items()})
                return register(setup, jobs.job(name, best.settings), run), list(trials.values())
            finally:
                jobs.base.run_folder.remove()


def _start_child_run(setup: Setup, parent: Run, number: int, settings: dict[str, Any]) -> Run:
    params = setup.params | {key: str(value) for key, value in settings.items()}
    return setup.registry.runs.start(f"{setup.request.name}-trial-{number}", params, resumable=False, parent=parent)


def _best(trials: dict[str, Trial]) -> tuple[str, Trial]:
    merits = {name: trial.merit for name, trial in trials.items() if trial.merit is not None}
    if not merits:
        raise RunError(f"Every trial failed. One said: {next(iter(trials.values())).error}")
    name = max(merits, key=merits.__getitem__)
    return name, trials[name]
