"""Opens what `--knowledge` names, and loads dumps into a server."""

import hashlib
import tempfile
from functools import partial
from pathlib import Path

from knowledge.address import Address, is_server
from knowledge.connection import JOB_RETRIES, Connection
from knowledge.elastic import ElasticStore
from knowledge.embedded import EmbeddedStore
from knowledge.open import StoreLocation, open_store
from knowledge.publish import current_indexes, publish
from knowledge.store import FORMAT
from workflows import environment
from workflows.errors import InputError
from workflows.files.context import ReadContext
from workflows.products.readers.dumps import Dump
from workflows.terminal import note, progress_bar


def locate_knowledge(place: str, context: ReadContext | None = None) -> StoreLocation:
    """Returns a server's address, or the file of an embedded store, which is built when a dump is first seen."""
    if is_server(place):
        return Address.parse(place)

    dump = Dump.find(place, None, context or ReadContext())
    members = [stream.member for stream in dump.abstracts]
    inputs = [file.digest() for file in dump.files], members, dump.context.options.key
    digest = hashlib.sha256(repr(inputs).encode()).hexdigest()
    path = environment.home() / "knowledge" / f"{digest[:24]}-{FORMAT}.sqlite"

    if not path.exists() or dump.context.rejects.file:  # Skipped rows are written out every time.
        with _scratch() as scratch:
            _build_whole(dump, Path(scratch) / path.name).path.replace(path)
    return path


def open_knowledge(place: str, context: ReadContext | None = None) -> EmbeddedStore | ElasticStore:
    return open_store(locate_knowledge(place, context), JOB_RETRIES)


def index_dump(path: str, aliases: str | None, url: str, context: ReadContext) -> ElasticStore:
    """Loads a dump into a search server.

    A dump is in no order, so senses and aliases are first gathered under their mentions on local disk.
    """
    dump = Dump.find(path, aliases, context)
    connection = Connection(Address.parse(url), JOB_RETRIES)
    current_indexes(connection)  # This finds a wrong address or password before the long read.

    with _scratch() as scratch:
        staged = _build_whole(dump, Path(scratch) / "staged.sqlite")
        note(f"Loading {staged.info.entities:,} entities into {connection.address}.")
        with progress_bar() as bar:
            task = bar.add_task("Indexing", total=staged.count_mentions(), detail="")
            return publish(staged, connection, partial(bar.advance, task))


def _scratch() -> tempfile.TemporaryDirectory:
    folder = environment.home() / "knowledge"
    folder.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(dir=folder)


def _build_whole(dump: Dump, path: Path) -> EmbeddedStore:
    """Builds an embedded store, and then stops at the dump's bad rows or sets them aside."""
    store = build_store(dump, path)
    dump.context.rejects.settle()
    return store


def build_store(dump: Dump, path: Path) -> EmbeddedStore:
    """Builds an embedded store from a dump. Bad rows are left out, and the caller must deal with them."""
    note(f"Reading {dump}" + (f", with the aliases in {dump.mentions[0]}." if dump.mentions else "."))
    with progress_bar() as bar:
        task = bar.add_task("Reading", total=sum(file.size() for file in dump.files), detail="")
        advance = partial(bar.advance, task)
        store = EmbeddedStore.build(path, dump.entries(advance), dump.aliases(advance))

    if not store.info.entities:
        dump.context.rejects.settle()
        raise InputError(
            f"{dump} has no abstracts. Give triples with the predicate BaiduCARD, OwnThink's CSV, "
            "entity<TAB>text lines, or a table with the columns entity and text."
        )
    return store
