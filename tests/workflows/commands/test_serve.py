"""What `serve` does before it starts Ray."""

import weakref

from workflows.cluster.ports import free_port
from workflows.errors import RunError
from workflows.stages.handle import ModelHandle


def test_the_command_lets_go_of_the_model_that_it_tried(cli, kobe_bundle, monkeypatch):
    def load(handle, load=ModelHandle.load):
        predictor = load(handle)
        loaded.append(weakref.ref(predictor))
        return predictor

    def ray_session(**_):
        raise RunError(f"{sum(each() is not None for each in loaded)} of {len(loaded)} still in memory.")

    loaded = []
    monkeypatch.setattr(ModelHandle, "load", load)
    monkeypatch.setattr("workflows.commands.serve.ray_session", ray_session)
    assert "0 of 1 still in memory" in cli("serve", "--kobe", kobe_bundle, "--port", free_port()).err
