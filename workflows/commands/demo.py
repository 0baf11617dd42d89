"""`copydesk demo`: trains, registers, serves and queries both models on made-up data."""

import json
import os
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from modeling.bundle import Kind
from serve.http.key import VARIABLE
from workflows import environment
from workflows.cluster.ports import free_port, require_free
from workflows.commands.background import in_background
from workflows.news.demo_data import headlines, write_click_log
from workflows.products.demo_data import unseen_brands, write_shop
from workflows.terminal import note

_HOST = "127.0.0.1"
_TINY_TRAINING = ("--preset", "tiny", "--epochs", 4, "--set", "cluster.cpus_per_worker=1")  # More threads gain nothing.


@contextmanager
def running_demo(port: int | None, quick: bool = False) -> Iterator[tuple[dict[str, Any], str]]:
    """Runs the demo, and yields its results and the URL of the server, which runs until the block ends."""
    if port:
        require_free(_HOST, port)

    folder = environment.home() / "demo"
    note(f"Writing made-up news, clicks and products to {folder}.")
    news = folder / "news"
    shop = folder / "shop"
    write_click_log(news)
    write_shop(shop)

    read = [article for article in headlines() if article.topic == "space"][:3]
    title = f"{next(iter(unseen_brands()))} navy jacket"
    asked = [
        {"title": title, "aspect": "texture", "user_category": "commuters"},
        {"title": title, "aspect": "function", "user_category": "travellers"},
    ]
    with _trained_and_served(news, shop, port) as (trained, url):
        call = partial(_call, url)
        tour = trained | {
            "read": list(map(asdict, read)),
            "recommended": call("recommend", {"history": [article.id for article in read], "n": 5}),
            "described": [{"request": body, "response": call("describe", body)} for body in asked],
        }
        if not quick:
            from workflows.commands.demo_uses import fill_queue, run_experiment

            note("Comparing the feed with most read, on made-up readers.")
            tour["experiment"] = run_experiment(call, "{name}/{version}".format(**trained["nrms"]))
            note("Writing the shop's new products for review.")
            tour["review"] = fill_queue("{name}/{version}".format(**trained["kobe"]))
        yield tour, url


@contextmanager
def _trained_and_served(news: Path, shop: Path, port: int | None) -> Iterator[tuple[dict[str, Any], str]]:
    """Trains both models at once while Ray starts, serves them, and yields what `train` printed and the URL."""
    clicks = ["--data", news, "--set", "feed.examples=400"]
    products = ["--data", shop / "products", "--knowledge", shop / "encyclopedia.txt"]
    with (
        in_background("train", "kobe", "--name", "demo-kobe", *products, *_TINY_TRAINING) as kobe,
        # NRMS is the quicker to train, so it gets the lower priority.
        in_background("train", "nrms", "--name", "demo-nrms", *clicks, *_TINY_TRAINING, niceness=10) as nrms,
    ):
        from serve.deployment import Settings, application  # These take seconds, which the trainings can use.
        from serve.products.facts import KnowledgeUse
        from workflows.cluster.ray_serve import deployed, serve_session
        from workflows.cluster.session import ray_session

        with ray_session(), serve_session(_HOST, port or free_port()) as ingress:
            models = environment.models()
            trained: dict[str, Any] = {}
            served: dict[Kind, str] = {}
            for wait in (nrms, kobe):
                result = wait()
                found = models.locate(f"{result['name']}/{result['version']}")
                trained[found.kind], served[found.kind] = result, found.reference
            note("Serving both models.")
            app = application(models, served, KnowledgeUse(), Settings(may_share_serve=False), ingress.variables)
            with deployed(app, drains=bool(port)):  # Nobody else calls a server on a port of our own choice.
                yield trained, ingress.url


def _call(server: str, route: str, body: dict[str, Any] | None = None) -> Any:
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {os.environ.get(VARIABLE, '').strip()}"}
    request = urllib.request.Request(f"{server}/v1/{route}", json.dumps(body).encode() if body else None, headers)
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with without_proxy.open(request, timeout=60) as response:
        return json.load(response)
