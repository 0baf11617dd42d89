"""Detects another package that has taken one of copydesk's generic import names. It imports nothing of copydesk's."""

from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).parent.parent
PACKAGES = ("workflows", "serve", "modeling", "knowledge")
REMEDY = "Rename it, or install copydesk in a virtual environment of its own."


def shadowed() -> list[str]:
    """Returns a message for each of copydesk's packages that Python would import from somewhere else."""
    origins = {package: getattr(find_spec(package), "origin", None) for package in PACKAGES}
    return [
        f"`import {package}` finds {origin or 'nothing'}, which is not copydesk's. {REMEDY}"
        for package, origin in origins.items()
        if origin is None or Path(origin).resolve() != (ROOT / package / "__init__.py").resolve()
    ]
