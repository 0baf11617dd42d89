"""The code that `mlflow.pyfunc.load_model` runs: a table of requests in, a table of answers out."""

from pathlib import Path
from typing import Any

import mlflow
import numpy as np
import pandas as pd

_SERVER_FIELDS = {"model", "impression_id", "experiment", "arm"}


class CopydeskModel(mlflow.pyfunc.PythonModel):  # type: ignore[name-defined]
    """An MLflow model that answers each row of a table with the bundle's predictor."""

    def load_context(self, context: Any) -> None:
        # MLflow also runs this file as it saves a model, when the carried code is not on the path.
        from serve.predictors import load_predictor
        from serve.schemas import ModelId

        self._predictor = load_predictor(Path(context.artifacts["bundle"]), ModelId(name="pyfunc", version=None))

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        requests = [
            self._predictor.request_type(**{name: _plain(cell) for name, cell in row.items() if not _empty(cell)})
            for row in model_input.to_dict("records")
        ]
        for request in requests:
            self._predictor.check(request)
        answers = self._predictor.answer(requests) if requests else []
        return pd.DataFrame(
            [answer.model_dump(mode="json", exclude=_SERVER_FIELDS) for answer in answers],
            index=model_input.index,
        )


def _empty(cell: Any) -> bool:
    return pd.api.types.is_scalar(cell) and pd.isna(cell)


def _plain(cell: Any) -> Any:
    """Undoes what a table does to values: lists become arrays, and integers beside gaps become floats."""
    if isinstance(cell, np.ndarray | np.generic):
        cell = cell.tolist()
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


mlflow.models.set_model(CopydeskModel())
