"""Lists a cluster's nodes and runs small tasks on them, without ever waiting for long."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import RayError

_TIMEOUT_S = 90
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


def ask_nodes(question: Callable[[], Any], nodes: list[Node], own_process: bool = False) -> dict[Node, Any]:
    """Runs `question` on each node, and returns its answer or its exception. Nodes that turn out dead are left out.

    With `own_process`, the process ends afterwards, and so frees what it took of a GPU.
    """
    task = ray.remote(max_calls=int(own_process))(lambda: question())
    waiting = {task.options(num_cpus=0, label_selector={_NODE_ID: node.id}).remote(): node for node in nodes}
    answers: dict[Node, Any] = {}
    deadline = time.monotonic() + _TIMEOUT_S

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

    answers |= dict.fromkeys(waiting.values(), TimeoutError(f"no answer in {_TIMEOUT_S} s"))
    return {node: answers[node] for node in live_nodes() if node in answers}


def responsive_nodes() -> list[Node]:
    """Lists the nodes that answer. Ray lists a lost node as alive for some seconds more, so this waits that out."""
    return [node for node, answer in ask_nodes(lambda: True, live_nodes()).items() if answer is True]
