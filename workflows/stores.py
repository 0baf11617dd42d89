"""Opens what `--knowledge` names."""

import tempfile
from pathlib import Path

from knowledge.embedded import EmbeddedStore
from knowledge.store import FORMAT
from workflows import environment
from workflows.console import note
from workflows.errors import InputError
from workflows.readers.dumps import read_entries
from workflows.storage import Location


def open_knowledge(place: str) -> EmbeddedStore:
    """A dump becomes an embedded store the first time it is seen."""
    dump = Location.parse(place)
    path = environment.home() / "knowledge" / f"{dump.digest()[:24]}-{FORMAT}.sqlite"
    if not path.exists():
        note(f"Building a knowledge store from {dump}.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            built = EmbeddedStore.build(Path(scratch) / path.name, read_entries(dump))
            if not built.info.entities:
                raise InputError(f"{dump} has no abstracts. Give CN-DBpedia triples with the predicate BaiduCARD.")
            built.path.replace(path)
    return EmbeddedStore(path)
