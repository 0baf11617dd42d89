"""`copydesk evaluate`: scores a model on labelled data, beside baselines."""

from workflows.commands.specs import SPECS
from workflows.files.context import ReadContext
from workflows.stages.handle import ModelHandle
from workflows.stages.scores import Evaluation


def evaluate(
    model: ModelHandle, path: str, context: ReadContext, bertscore: str | None = None, judge: str | None = None
) -> Evaluation:
    spec = SPECS[model.kind]
    predictor = model.load()
    return spec.evaluate(predictor, spec.open_screened(path, context, spec.needs_answers(predictor)), bertscore, judge)
