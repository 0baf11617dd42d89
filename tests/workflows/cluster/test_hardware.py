"""Tests how work is given GPUs: by the decisions alone, and on Ray's logical GPUs and fake autoscaler."""

import json
import sys
from contextlib import contextmanager

import pytest
import torch
import yaml

from modeling.devices import best_device
from serve.cluster.gpus import GpuSupply, autoscaler_gpus_here
from serve.cluster.nodes import Node
from tests.processes import BIN, Command
from tests.support import ROOT, write
from workflows.cluster.hardware import Hardware, fit_hardware, fit_to_batch
from workflows.cluster.ports import free_port
from workflows.errors import InputError
from workflows.stages.config import ClusterConfig

HEAD, GPU_NODE = Node("h", "head", 4, 0, True), Node("g", "gpus", 8, 2, False)


@pytest.mark.parametrize(
    ("config", "supply", "expected"),
    [
        (ClusterConfig(), GpuSupply(), (1, False)),
        (ClusterConfig(), GpuSupply(up=2, free=2), (2, True)),
        (ClusterConfig(), GpuSupply(up=2, free=1.5), (1, True)),
        (ClusterConfig(), GpuSupply(up=2, free=0.5), (1, False)),
        (ClusterConfig(), GpuSupply(up=2, free=0, most=5), (3, True)),
        (ClusterConfig(), GpuSupply(most=8), (8, True)),
        (ClusterConfig(gpus=False), GpuSupply(up=2, free=2), (1, False)),
        (ClusterConfig(gpus=True), GpuSupply(up=2, free=0), (1, True)),
        (ClusterConfig(workers=2), GpuSupply(up=2, free=0), (2, True)),
        (ClusterConfig(workers=8), GpuSupply(most=8), (8, True)),
    ],
)
def test_hardware_suits_the_cluster(config, supply, expected):
    hardware = fit_hardware(config, [HEAD, GPU_NODE] if supply.up else [HEAD], supply, cpus_to_share=1)
    assert (hardware.workers, hardware.gpus) == expected


@pytest.mark.parametrize(
    ("config", "most_gpus", "message"),
    [
        (ClusterConfig(workers=3), None, "has 2 GPU.*no autoscaler"),
        (ClusterConfig(workers=9), 8, "can grow to 8 GPU"),
        (ClusterConfig(gpus=False, cpus_per_worker=10), None, "10 CPU"),
    ],
)
def test_what_could_never_be_scheduled_is_refused(config, most_gpus, message):
    with pytest.raises(InputError, match=message):
        fit_hardware(config, [HEAD, GPU_NODE], GpuSupply(2, 2, most_gpus), cpus_to_share=1)


@pytest.mark.parametrize(
    ("config", "expected"),
    [(ClusterConfig(), (2, 64)), (ClusterConfig(workers=8), (8, 64)), (ClusterConfig(scale_batch=True), (8, 512))],
)
def test_default_workers_each_get_enough_rows(config, expected):
    hardware, batch_size = fit_to_batch(Hardware(8, True, 1, False), config, 64)
    assert (hardware.workers, batch_size) == expected


def test_lost_nodes_are_waited_for_only_with_an_autoscaler():
    assert [Hardware(4, True, 1, autoscales).shrunk_to([HEAD, GPU_NODE]).workers for autoscales in (False, True)] == [
        2,
        4,
    ]


def test_the_autoscalers_reach_is_read_from_the_heads_config(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert autoscaler_gpus_here() is None
    write(tmp_path / "ray_bootstrap_config.yaml", "{}")
    assert autoscaler_gpus_here() is None
    write(tmp_path / "ray_bootstrap_config.yaml", (ROOT / "ray_cluster.yaml").read_text())
    assert autoscaler_gpus_here() == yaml.safe_load((ROOT / "ray_cluster.yaml").read_text())["max_workers"]


def test_a_gpu_is_used_only_where_allowed_and_without_cudnns_attention(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    torch.backends.cuda.enable_cudnn_sdp(True)
    assert (best_device(use_gpu=False).type, torch.backends.cuda.cudnn_sdp_enabled()) == ("cpu", True)
    assert (best_device().type, torch.backends.cuda.cudnn_sdp_enabled()) == ("cuda", False)


ON_A_FAKE_AUTOSCALER = """
import json, ray
from serve.deployment import Settings, replica_gpus
from serve.runtime.scaling import Scaling
from workflows.cluster import hardware, preflight, ray_data, waiting
from workflows.errors import RunError

ray.init()
seen = {"shares": [replica_gpus(Settings(scaling=Scaling(use_gpus=each)), 2) for each in (True, False)]}
seen["mapped"] = list(ray_data.map_in_ray(lambda _: len(ray.get_gpu_ids()), [0], "", stateful=True, use_gpus=True))
seen["doctor"] = [each.status for each in preflight.check_gpus()]

holder = ray.remote(num_gpus=1)(type("Holder", (), {"ready": lambda _: True})).remote()
ray.get(holder.ready.remote())
try:
    waiting.wait_for_room(cpus=1, gpus=1, minutes=0.05)
except RunError as error:
    seen["refusal"] = str(error)
seen["shares"].append(replica_gpus(Settings(), 2))
print(json.dumps(seen))
"""


@contextmanager
def fake_autoscaler(folder, scratch):
    """Gives the variables of a head that can add one node with a logical GPU.

    Ray's own `AutoscalingCluster` begins with `ray stop`, which would end every Ray on the machine.
    """
    port = free_port()
    address = f"127.0.0.1:{port}"
    config = {
        "cluster_name": "fake",
        "max_workers": 1,
        "idle_timeout_minutes": 5,
        **{key: {} for key in ("auth", "file_mounts")},
        **{key: [] for key in ("cluster_synced_files", "worker_setup_commands", "worker_start_ray_commands")},
        "provider": {
            "type": "fake_multinode",
            "gcs_address": address,
            "use_node_id_as_ip": True,
            "disable_node_updaters": True,
            "disable_launch_config_check": True,
        },
        "head_node_type": "ray.head.default",
        "available_node_types": {
            "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
            "gpu": {"resources": {"CPU": 2, "GPU": 1}, "node_config": {}, "min_workers": 0, "max_workers": 1},
        },
    }
    file = write(folder / "ray_bootstrap_config.yaml", yaml.safe_dump(config))
    variables = {"HOME": folder, "RAY_TMPDIR": scratch, "RAY_AUTH_MODE": "disabled"}
    flags = ["--head", "--block", "--num-cpus=0", f"--port={port}", f"--autoscaling-config={file}"]
    fake = {"RAY_FAKE_CLUSTER": 1, "RAY_enable_autoscaler_v2": 0, "AUTOSCALER_UPDATE_INTERVAL_S": 1}
    with Command(
        folder, *flags, program=["sh", "-c", f'exec {BIN}/ray start "$@" >&2', "--"], **variables, **fake
    ) as head:
        head.wait_for("Ray runtime started")
        yield variables | {"RAY_ADDRESS": address}


@pytest.mark.slow
@pytest.mark.skipif(torch.cuda.is_available(), reason="the GPUs of this test must be merely logical")
def test_an_autoscalers_gpu_is_asked_for_and_a_busy_one_is_not_waited_for_in_silence(tmp_path, short_folder):
    with (
        fake_autoscaler(tmp_path, short_folder) as variables,
        Command(tmp_path, ON_A_FAKE_AUTOSCALER, program=[sys.executable, "-c"], **variables) as command,
    ):
        outcome = command.outcome()
    assert outcome.code == 0, outcome.err
    seen = json.loads(outcome.out.splitlines()[-1])
    assert "0 of the cluster's 1 GPU(s) are free" in seen.pop("refusal")
    assert seen == {"shares": [0.5, 0, 0], "mapped": [1], "doctor": ["fail"]}
