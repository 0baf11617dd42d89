"""The `index` command."""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

from workflows.cli.options import AsJson, reads_files
from workflows.cli.output import print_json
from workflows.files.options import ReadOptions


@reads_files
def index(
    dump: Annotated[str, Argument(metavar="DUMP", help="Triples, OwnThink's CSV or a table; plain, gzip or zip.")],
    url: Annotated[str, Option("--url", metavar="URL", help="http://HOST:9200, or that and /NAME.")],
    m2e: Annotated[str | None, Option("--m2e", metavar="FILE", help="Aliases. Default: m2e.txt beside DUMP.")] = None,
    as_json: AsJson = False,
    *,
    read: ReadOptions,
) -> None:
    """Load a knowledge dump into Elasticsearch or OpenSearch. The old index answers until the new one is whole."""
    from workflows.files.context import ReadContext
    from workflows.products.knowledge import index_dump

    store = index_dump(dump, m2e, url, ReadContext(read))
    if as_json:
        print_json({"url": str(store.address), "index": store.index, **asdict(store.info)})
    else:
        print(f"Indexed {store.info.entities:,} entities. Use them with --knowledge {store.address}")
