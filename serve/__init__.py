"""Turns a trained model into answers: predictors, the MLflow registry, HTTP and Ray Serve."""

# An older registered model puts its own `modeling` and `knowledge` first on the path, and then uses whichever `serve`
# is already imported. Importing both now keeps this `serve` with the ones that it was written for.
from knowledge import errors as _knowledge_errors  # noqa: F401
from modeling import errors as _modeling_errors  # noqa: F401
