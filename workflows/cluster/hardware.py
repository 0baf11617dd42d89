"""Decides how many workers to train with, and checks that the cluster can hold them."""

from dataclasses import dataclass, replace

import ray

from serve.cluster.cores import cores
from serve.cluster.gpus import GpuSupply
from serve.cluster.nodes import Node, live_nodes
from workflows import environment
from workflows.errors import InputError
from workflows.stages.config import ClusterConfig
from workflows.terminal import note, warn

_FEWEST_ROWS_PER_WORKER = 32  # With fewer in a step, exchanging the gradients is likely to cost more than it gains.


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


def gpu_supply() -> GpuSupply:
    """Counts the GPUs of the Ray cluster that this process has started or joined."""
    return GpuSupply.of_cluster(may_autoscale=environment.ray_address() is not None)


def hardware_without_ray(config: ClusterConfig) -> Hardware | None:
    """Returns this machine's cores as one worker, or None if there is a cluster, a GPU or a number of workers."""
    import torch  # Commands that train nothing import this module too.

    if environment.ray_address() or ray.is_initialized() or config.workers:
        return None
    if torch.cuda.is_available() if config.gpus is None else config.gpus:
        return None
    return Hardware(workers=1, gpus=False, cpus_per_worker=config.cpus_per_worker or cores(), autoscales=False)


def choose_hardware(config: ClusterConfig) -> Hardware:
    """Fits the config to the Ray cluster that this process has started or joined."""
    return fit_hardware(config, live_nodes(), gpu_supply(), cpus_to_share=1 if environment.ray_address() else cores())


def fit_hardware(config: ClusterConfig, nodes: list[Node], supply: GpuSupply, cpus_to_share: int) -> Hardware:
    """Fills in what the config leaves open, and refuses workers that the cluster could never hold."""
    cpus = int(sum(node.cpus for node in nodes))
    gpus, most_gpus = int(supply.up), supply.most
    use_gpus = bool(gpus or most_gpus) if config.gpus is None else config.gpus
    if use_gpus and supply.usable < 1 and config.gpus is None and config.workers is None:
        warn(f"This runs on CPUs, since {supply}. To wait for a GPU instead, set cluster.gpus=true.")
        use_gpus = False
    workers = config.workers or (max(int(supply.usable), 1) if use_gpus else 1)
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


def fit_to_batch(hardware: Hardware, config: ClusterConfig, batch_size: int) -> tuple[Hardware, int]:
    """Returns the workers and their batch: a larger batch if the config says so, or else fewer default workers."""
    if config.scale_batch:
        return hardware, batch_size * hardware.workers
    most = max(batch_size // _FEWEST_ROWS_PER_WORKER, 1)
    if config.workers or hardware.workers <= most:
        return hardware, batch_size
    note(
        f"Using {most} of {hardware.workers} GPUs, since a batch has only {batch_size} rows. "
        "To use them all, set cluster.scale_batch=true, or give --workers."
    )
    return replace(hardware, workers=most), batch_size
