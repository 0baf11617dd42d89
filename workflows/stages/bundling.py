"""Makes a bundle from a checkpoint and its prepared data."""

import shutil
from dataclasses import asdict
from pathlib import Path

from modeling import bundle as files
from modeling.bundle import Bundle
from modeling.manifest import write_json
from modeling.training.checkpoint import BEST_WEIGHTS
from workflows.stages.config import BUNDLED_SECTIONS, RunConfig
from workflows.stages.inputs import Inputs, Resources
from workflows.stages.prepared import Prepared
from workflows.stages.spec import ModelSpec


def make_bundle(
    spec: ModelSpec,
    folder: Path,
    checkpoint: Path | None,
    preset: str,
    config: RunConfig,
    prepared: Prepared,
    inputs: Inputs,
    resources: Resources,
) -> Bundle:
    """Writes the prepared model files, any best weights and the config to `folder`, and seals it as a bundle."""
    prepared.folder.model_files.download(folder)
    if checkpoint:
        shutil.copyfile(checkpoint / BEST_WEIGHTS, folder / files.WEIGHTS)
    write_config(folder, preset, config)
    spec.finish_bundle(folder, config, prepared, inputs, resources)
    return Bundle.seal(folder, spec.kind)


def write_config(folder: Path, preset: str, config: RunConfig) -> None:
    sections = {name: values for name, values in asdict(config).items() if name in BUNDLED_SECTIONS}
    write_json(folder / files.CONFIG, {"preset": preset, **sections})
