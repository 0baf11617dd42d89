"""The models that the commands know."""

from modeling.bundle import Kind
from workflows.news.spec import NRMS
from workflows.products.spec import KOBE
from workflows.stages.spec import ModelSpec

SPECS: dict[Kind, ModelSpec] = {"nrms": NRMS, "kobe": KOBE}
