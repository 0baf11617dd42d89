"""Decides how many workers to train with, and checks that the cluster can hold them."""

from dataclasses import dataclass, replace

from workflows import environment
from workflows.cluster.nodes import Node, autoscaler_gpus, live_nodes
from workflows.cluster.session import cores
from workflows.errors import InputError
from workflows.stages.config import ClusterConfig


@dataclass(frozen=True)
class Hardware:
    """The number of training workers, and what each of them gets."""

    workers: int
    gpus: bool
    cpus_per_worker: int
    autoscales: bool

    def __str__(self) -> str:
        return f"{self.workers} worker(s), each with {'a GPU and ' if self.gpus else ''}{self.cpus_per_worker} CPU(s)"

    @property
    def resources(self) -> dict[str, float]:
        return {"CPU": self.cpus_per_worker, "GPU": int(self.gpus)}

    def room_on(self, nodes: list[Node]) -> int:
        """Returns how many such workers these nodes hold. A worker cannot span two nodes."""
        if self.gpus:
            return int(sum(min(node.cpus // self.cpus_per_worker, node.gpus) for node in nodes))
        return int(sum(node.cpus // self.cpus_per_worker for node in nodes))

    def shrunk_to(self, nodes: list[Node]) -> "Hardware":
        """Returns the workers that fit on the remaining nodes, or all of them if an autoscaler replaces lost nodes."""
        return self if self.autoscales else replace(self, workers=min(self.workers, self.room_on(nodes)))


def choose_hardware(config: ClusterConfig) -> Hardware:
    """Fits the config to the Ray cluster that this process has started or joined."""
    if environment.ray_address() is None:
        return fit_hardware(config, live_nodes(), most_gpus=None, cpus_to_share=cores())
    return fit_hardware(config, live_nodes(), most_gpus=autoscaler_gpus(), cpus_to_share=1)


def fit_hardware(config: ClusterConfig, nodes: list[Node], most_gpus: int | None, cpus_to_share: int) -> Hardware:
    """Fills in what the config leaves open, and refuses workers that the cluster could never hold.

    `most_gpus` is the number of GPUs that an autoscaler can reach, or None where there is no autoscaler.
    """
    cpus = int(sum(node.cpus for node in nodes))
    gpus = int(sum(node.gpus for node in nodes))
    use_gpus = bool(gpus or most_gpus) if config.gpus is None else config.gpus
    workers = config.workers or (max(gpus, 1) if use_gpus else 1)
    hardware = Hardware(
        workers=workers,
        gpus=use_gpus,
        cpus_per_worker=config.cpus_per_worker or max(cpus_to_share // workers, 1),
        autoscales=most_gpus is not None,
    )

    can_grow = most_gpus is not None and (not use_gpus or workers <= most_gpus)
    if hardware.room_on(nodes) < workers and not can_grow:
        growth = "no autoscaler" if most_gpus is None else f"can grow to {most_gpus} GPU(s)"
        raise InputError(
            f"Training needs {hardware}, but the cluster has {gpus} GPU(s) and {cpus} CPU(s), and {growth}. "
            "Add nodes, lower --workers or cluster.cpus_per_worker, or set cluster.gpus=false."
        )
    return hardware
