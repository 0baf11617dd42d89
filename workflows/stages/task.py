"""Builds what the training loop needs from prepared data."""

import torch
from safetensors.torch import load_file

from modeling import bundle as files
from modeling.training.trainer import Task
from workflows.stages.config import RunConfig
from workflows.stages.prepared import Prepared, local_copy
from workflows.stages.spec import ModelSpec


def build_task(spec: ModelSpec, config: RunConfig, prepared: Prepared) -> Task:
    """Builds a seeded model's task. It starts from a parent's or a backbone's weights, where those were prepared."""
    torch.manual_seed(config.train.seed)
    with (
        local_copy(prepared.folder.model_files) as model_files,
        local_copy(prepared.folder.training_files) as training_files,
    ):
        task = spec.new_task(config, prepared, model_files, training_files)

        if (training_files / files.WEIGHTS).exists():
            weights = task.model.state_dict()
            for name, inherited in load_file(training_files / files.WEIGHTS).items():
                if name in weights:  # A signal may have been switched off.
                    weights[name][: len(inherited)] = inherited  # New words and labels are rows at the end.
        return task
