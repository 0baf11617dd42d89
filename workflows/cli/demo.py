"""The `demo` command, and the text that tells its results."""

import os
import sys
from collections.abc import Iterable
from contextlib import redirect_stdout
from typing import Annotated, Any

from typer import Option

from workflows import environment
from workflows.cli.options import AsJson
from workflows.cli.output import print_json, stdout_reserved
from workflows.cli.serve import DEFAULT_PORT, serve_until_interrupted


def demo(
    keep_serving: Annotated[bool, Option("--serve", help="Leave both models and the console running.")] = False,
    port: Annotated[int, Option(min=1, max=65535, help="The port to listen on, with --serve.")] = DEFAULT_PORT,
    quick: Annotated[bool, Option("--quick", help="Leave out the experiment and the review queue.")] = False,
    as_json: AsJson = False,
) -> None:
    """Train and serve both models on made-up data, test the feed on readers, and write a catalogue for review."""
    environment.isolate_in(environment.home() / "demo")
    # Ray's workers would give way to the trainings beside them, until Serve took its proxy for dead.
    os.environ.setdefault("RAY_worker_niceness", "0")
    from workflows.commands.demo import running_demo

    stdout = sys.stdout
    with stdout_reserved(), running_demo(port if keep_serving else None, quick) as (tour, url):
        with redirect_stdout(stdout):
            if as_json:
                print_json(tour)
            else:
                _print_tour(tour)
            stdout.flush()
        if keep_serving:
            serve_until_interrupted("the demo's models", url)


def _print_tour(tour: dict[str, Any]) -> None:
    print("\nAll data here is made up, and easy. The scores say nothing about real data.")
    _print_feed(tour)
    _print_descriptions(tour)
    _print_list("\nEach training has a report:", (tour[kind]["report"] for kind in ("nrms", "kobe")))
    title = tour["described"][0]["request"]["title"]
    commands = [
        "copydesk models list",
        f"copydesk recommend demo-nrms --history {','.join(article['id'] for article in tour['read'])}",
        f"copydesk describe demo-kobe {title!r} --aspect appearance",
    ]
    _print_list("\nBoth models are registered. Try:", commands)


def _print_feed(tour: dict[str, Any]) -> None:
    print("\nFOR A PUBLISHER")
    _print_list("A reader clicked:", (article["title"] for article in tour["read"]))
    _print_list("Their feed is:", (item["title"] for item in tour["recommended"]["items"]))
    if experiment := tour.get("experiment"):
        arms = experiment["arms"]
        rates = (
            f"{label}: {arm['click_rate']:.2f} clicks a visit, from {arm['users']} readers"
            for label, arm in arms.items()
        )
        _print_list("In an experiment, half of the made-up readers got a most-read list instead:", rates)
        print(experiment["verdict"])


def _print_descriptions(tour: dict[str, Any]) -> None:
    print("\nFOR A SHOP")
    first = tour["described"][0]
    facts = (f"{fact['entity']}: {fact['text']}" for fact in first["response"]["facts"])
    _print_list(f"{first['request']['title']!r} is by a brand that training never saw. The encyclopedia says:", facts)
    texts = (
        "{aspect}, for {user_category}: {text} ({status})".format(
            **each["request"], **each["response"]["descriptions"][0]
        )
        for each in tour["described"]
    )
    _print_list("Its descriptions, with the verifier's status, are:", texts)
    if review := tour.get("review"):
        print("{written} new products were described, and {ok} of the texts passed the verifier.".format(**review))
        print(f"{review['waiting']} wait for an editor on the Review page of `copydesk demo --serve`.")


def _print_list(heading: str, lines: Iterable[str]) -> None:
    print(heading, *lines, sep="\n  ")
