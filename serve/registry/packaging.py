"""Packages a bundle as an MLflow model that carries the code to load it.

Python imports a package once, so two models that both carried `serve` would share whichever was loaded first.
The code is therefore copied into a package that is named after its content, and its imports are rewritten to match.
"""

import hashlib
import re
import tempfile
from importlib import metadata
from pathlib import Path

import mlflow
import pandas as pd
from mlflow.models import ModelSignature
from mlflow.types.schema import AnyType, ColSpec, Schema
from pydantic import BaseModel

from modeling.bundle import Bundle, Kind
from serve.schemas import DescribeRequest, DescribeResponse, RecommendRequest, RecommendResponse

CARRIED_PACKAGES = ("serve", "modeling", "knowledge")
_SOURCE_ROOT = Path(__file__).parents[2]
_OWN_IMPORT = re.compile(rf"^( *from )(?=(?:{'|'.join(CARRIED_PACKAGES)})[. ])".encode(), re.MULTILINE)
# Each kind has its request, its answer and an example of a request.
_NOT_RETURNED = ("model", "impression_id", "experiment", "arm", "was_guarded")
_INTERFACES: dict[Kind, tuple[type[BaseModel], type[BaseModel], dict]] = {
    "nrms": (RecommendRequest, RecommendResponse, {"history": ["N1", "N2"], "n": 3}),
    "kobe": (DescribeRequest, DescribeResponse, {"title": "Navy linen shirt", "attributes": {"Fit": "slim"}}),
}
_REQUIREMENTS = (
    "joblib",
    "mlflow",
    "numba",
    "numpy",
    "openai",
    "pandas",
    "py3langid",
    "pydantic",
    "rjieba",
    "safetensors",
    "snowballstemmer",
    "tokenizers",
    "torch",
    "transformers",
    "elasticsearch",
    "opensearch-py",
)


def save_pyfunc(bundle: Bundle, folder: Path) -> None:
    """Writes a model folder that `mlflow.pyfunc.load_model` opens without copydesk being installed."""
    request, response, example = _INTERFACES[bundle.kind]
    with tempfile.TemporaryDirectory() as scratch:
        package = copy_code(Path(scratch))
        mlflow.pyfunc.save_model(
            str(folder),
            python_model=str(package / "serve" / "pyfunc.py"),
            artifacts={"bundle": str(bundle.folder)},
            code_paths=[str(package)],
            signature=ModelSignature(_columns(request), _columns(response, *_NOT_RETURNED)),
            input_example=pd.DataFrame([example]),
            # A local build tag, as in 2.13.0+cpu, names nothing that pip can fetch.
            pip_requirements=[f"{name}=={metadata.version(name).partition('+')[0]}" for name in _REQUIREMENTS],
        )


def _columns(body: type[BaseModel], *left_out: str) -> Schema:
    """Lists a body's fields as optional columns of any type.

    The predictor checks the types itself. MLflow's check would refuse a column of numbers or truth values with gaps.
    """
    return Schema([ColSpec(AnyType(), name, required=False) for name in body.model_fields if name not in left_out])


def copy_code(folder: Path) -> Path:
    """Copies the carried packages into a new package in this folder, and returns that package's path."""
    files = {
        path.relative_to(_SOURCE_ROOT).as_posix(): path.read_bytes()
        for name in CARRIED_PACKAGES
        for path in sorted((_SOURCE_ROOT / name).rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }
    package = folder / f"copydesk_{hashlib.sha256(repr(files).encode()).hexdigest()[:16]}"

    for name, content in {"__init__.py": b"", **files}.items():
        if name.endswith(".py"):
            content = _OWN_IMPORT.sub(rf"\g<1>{package.name}.".encode(), content)
        (package / name).parent.mkdir(parents=True, exist_ok=True)
        (package / name).write_bytes(content)
    return package
