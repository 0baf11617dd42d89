"""`train` and `index`."""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

from modeling.bundle import Kind
from workflows.cli.options import AsJson, DataPath, Knowledge
from workflows.cli.output import print_json, print_scores, stdout_reserved


def train(
    kind: Annotated[Kind, Argument(help="nrms ranks news; kobe writes product descriptions.")],
    data: DataPath,
    valid: Annotated[str | None, Option(metavar="PATH", help="Default: split off from --data.")] = None,
    test: Annotated[str | None, Option(metavar="PATH", help="Scored once, at the end. Chooses nothing.")] = None,
    knowledge: Knowledge = None,
    preset: Annotated[str | None, Option(help="paper, small (KOBE) or tiny. Default: what suits the data.")] = None,
    name: Annotated[str | None, Option(help="The name to register under. Default: nrms or kobe.")] = None,
    config: Annotated[str | None, Option(metavar="FILE", help="Settings in YAML, on top of the preset.")] = None,
    assignments: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="One setting.")] = None,
    epochs: Annotated[int | None, Option(min=1, help="At most this many.")] = None,
    seed: Annotated[int | None, Option(min=0)] = None,
    workers: Annotated[int | None, Option(min=1, help="Default: one for each GPU, or one.")] = None,
    as_json: AsJson = False,
) -> None:
    """Prepare data, train, evaluate and register a model."""
    from workflows.config import read_overrides, resolve

    flags = {
        "--epochs": ("train.epochs", epochs),
        "--seed": ("train.seed", seed),
        "--workers": ("cluster.workers", workers),
    }
    overrides = read_overrides(config, assignments or [], flags)
    resolve(kind, preset or "tiny", overrides)  # a mistyped key is refused before the slow imports

    from workflows.training.inputs import TrainRequest
    from workflows.training.train import train

    with stdout_reserved():
        trained = train(TrainRequest(kind, name or kind, data, valid, test, knowledge, preset, overrides))
    if as_json:
        return print_json(asdict(trained))
    print_scores(trained.metrics, trained.baselines)
    if trained.test_metrics:
        print("On the test data:")
        print_scores(trained.test_metrics, {})
    role = "the champion" if trained.aliases else "not the champion"
    return print(
        f"Registered {trained.name}/{trained.version} (epoch {trained.best_epoch} of {trained.epochs}), {role}."
    )


def index(
    dump: Annotated[str, Argument(metavar="DUMP", help="Triples, OwnThink's CSV or a table; plain, gzip or zip.")],
    url: Annotated[str, Option("--url", metavar="URL", help="http://HOST:9200, or that and /NAME.")],
    m2e: Annotated[str | None, Option("--m2e", metavar="FILE", help="Aliases. Default: m2e.txt beside DUMP.")] = None,
    as_json: AsJson = False,
) -> None:
    """Load a knowledge dump into Elasticsearch or OpenSearch. The old index answers until the new one is whole."""
    from workflows.stores import index_dump

    store = index_dump(dump, m2e, url)
    if as_json:
        print_json({"url": str(store.address), "index": store.index, **asdict(store.info)})
    else:
        print(f"Indexed {store.info.entities:,} entities. Use them with --knowledge {store.address}")
