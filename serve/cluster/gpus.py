"""Counts the GPUs that new work can get: those that are free, and those that an autoscaler can add."""

import os
from dataclasses import dataclass
from pathlib import Path

import ray
import yaml

from serve.cluster.nodes import ask_nodes, live_nodes


@dataclass(frozen=True)
class GpuSupply:
    """A cluster's GPUs."""

    up: float = 0
    free: float = 0
    most: int | None = None  # The autoscaler can reach this many. It is None where there is no autoscaler.

    @classmethod
    def of_cluster(cls, may_autoscale: bool = True) -> "GpuSupply":
        most = _autoscaler_gpus() if may_autoscale else None
        return cls(ray.cluster_resources().get("GPU", 0), ray.available_resources().get("GPU", 0), most)

    @property
    def usable(self) -> float:
        """Counts the GPUs that work can have without waiting for other work to end."""
        return self.free + max((self.most or 0) - self.up, 0)

    def __str__(self) -> str:
        growth = "no autoscaler" if self.most is None else f"it can grow to {self.most}"
        return f"{self.free:g} of the cluster's {self.up:g} GPU(s) are free, and {growth}"


def _autoscaler_gpus() -> int | None:
    answers = ask_nodes(autoscaler_gpus_here, [node for node in live_nodes() if node.is_head])
    return next((answer for answer in answers.values() if isinstance(answer, int)), None)


def autoscaler_gpus_here() -> int | None:
    """Returns, on the head, the most GPUs that the cluster can grow to, or None if it has no autoscaler."""
    # Ray has no call for this. `ray up` leaves its config on the head; KubeRay leaves nothing, hence the variable.
    if declared := os.environ.get("COPYDESK_AUTOSCALER_GPUS"):
        return int(declared)

    file = Path("~/ray_bootstrap_config.yaml").expanduser()
    config = (yaml.safe_load(file.read_text()) if file.exists() else None) or {}
    types = config.get("available_node_types", {})
    if not any(each.get("max_workers", 0) for each in types.values()):
        return None

    gpus = 0
    for name, node_type in types.items():
        most_nodes = node_type.get("max_workers", 0)
        if name == config["head_node_type"]:
            most_nodes += 1
        gpus += node_type.get("resources", {}).get("GPU", 0) * most_nodes
    return int(gpus)
