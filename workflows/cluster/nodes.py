"""Lists a cluster's nodes and runs small tasks on them, without ever waiting for long."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
import yaml
from ray.exceptions import RayError

_PATIENCE_S = 90
_NODE_ID = "ray.io/node-id"


@dataclass(frozen=True)
class Node:
    id: str
    name: str
    cpus: float
    gpus: float
    is_head: bool


def live_nodes() -> list[Node]:
    return [
        Node(
            id=node["NodeID"],
            name=f"{node['NodeManagerAddress']} ({node['NodeID'][:6]})",
            cpus=node["Resources"].get("CPU", 0),
            gpus=node["Resources"].get("GPU", 0),
            is_head="node:__internal_head__" in node["Resources"],
        )
        for node in ray.nodes()
        if node["Alive"]
    ]


def on_this_node() -> dict[str, Any]:
    """Returns the options that keep an actor with the driver, so that losing another node does not take it."""
    return {"num_cpus": 0, "label_selector": {_NODE_ID: ray.get_runtime_context().get_node_id()}}


def ask_nodes(question: Callable[[], Any], nodes: list[Node]) -> dict[Node, Any]:
    """Runs `question` on each node, and returns its answer or its exception. Nodes that turn out dead are left out."""
    task = ray.remote(lambda: question())
    waiting = {task.options(num_cpus=0, label_selector={_NODE_ID: node.id}).remote(): node for node in nodes}
    answers: dict[Node, Any] = {}
    deadline = time.monotonic() + _PATIENCE_S

    while waiting and time.monotonic() < deadline:
        ready, _ = ray.wait(list(waiting), num_returns=len(waiting), timeout=0.5)
        for reply in ready:
            node = waiting.pop(reply)
            try:
                answers[node] = ray.get(reply)
            except RayError as error:
                answers[node] = error
        alive = live_nodes()
        for reply in [reply for reply, node in waiting.items() if node not in alive]:
            ray.cancel(reply)
            del waiting[reply]

    answers |= dict.fromkeys(waiting.values(), TimeoutError(f"no answer in {_PATIENCE_S} s"))
    return {node: answers[node] for node in live_nodes() if node in answers}


def responsive_nodes() -> list[Node]:
    """Lists the nodes that answer. Ray lists a lost node as alive for some seconds more, so this waits that out."""
    return [node for node, answer in ask_nodes(lambda: True, live_nodes()).items() if answer is True]


def autoscaler_gpus() -> int | None:
    """Returns the most GPUs that the cluster can grow to, or None if it has no autoscaler."""
    answers = ask_nodes(_autoscaler_gpus_here, [node for node in live_nodes() if node.is_head])
    return next((answer for answer in answers.values() if isinstance(answer, int)), None)


def _autoscaler_gpus_here() -> int | None:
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
