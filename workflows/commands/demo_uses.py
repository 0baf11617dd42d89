"""What the demo does with its served models: an experiment on the feed, and a catalogue for an editor to review."""

import time
from collections.abc import Callable
from typing import Any

from modeling.nrms.catalogue import Article
from serve.db.descriptions import DescriptionStore
from serve.experiments.results import results_of
from serve.products.describer import Describer
from serve.review.drafting import Drafter
from workflows import environment
from workflows.commands.experiment import design, experiment_store
from workflows.commands.find import find_model
from workflows.errors import RunError
from workflows.news.demo_readers import visit
from workflows.products.demo_data import new_titles

_PRODUCTS = 20
_JOINS_WITHIN_S = 60


def run_experiment(call: Callable[..., Any], model: str) -> dict[str, Any]:
    """Splits made-up readers between most read and the model, and returns the results."""
    name = model.replace("/", "-")
    with experiment_store() as store:
        if interrupted := store.running():
            store.stop(interrupted.name)
        store.start(design(name, ["most-read=most-read", f"feed={model}"], []))
        deadline = time.monotonic() + _JOINS_WITHIN_S
        while all(card.get("experiment") != name for card in call("models")["models"]):
            if time.monotonic() > deadline:
                raise RunError("The server did not join the demo's experiment. Run the demo again.")
            time.sleep(0.1)
        visit(call, name)
        return results_of(store.stop(name), store.database).model_dump(mode="json")


def fill_queue(model: str) -> dict[str, int]:
    """Writes and verifies a text for each of the shop's new products, and counts the texts in the review queue."""
    describer = find_model(model, "kobe", batch=True).load()
    assert isinstance(describer, Describer)
    with environment.database() as database:
        store = DescriptionStore(database)
        # They are kept out of the server's catalogue, which is the newspaper's.
        prefix = model.replace("/", "-")
        products = [Article(f"{prefix}-{number}", title) for number, title in enumerate(new_titles(_PRODUCTS), 1)]
        Drafter(store, describer).update(products)
        verdicts = [text.verdict for text in store.of_items([product.id for product in products])]
        passed = sum(bool(verdict and verdict.status == "ok") for verdict in verdicts)
        return {"written": len(verdicts), "ok": passed, "waiting": store.totals()["pending"]}
