"""Makes CPU workers talk over the network interface that Ray uses.

Gloo would take the one that the host's name resolves to, which on Debian and Ubuntu is loopback.
"""

import os
from dataclasses import dataclass
from typing import Any

import psutil
import ray
from ray.train.torch import TorchConfig


def _use_rays_interface() -> None:
    own = ray.util.get_node_ip_address()
    for interface, addresses in psutil.net_if_addrs().items():
        if any(each.address == own for each in addresses):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)


class _Backend(TorchConfig().backend_cls):  # type: ignore[misc]
    def on_start(self, worker_group: Any, backend_config: TorchConfig) -> None:
        worker_group.execute(_use_rays_interface)
        super().on_start(worker_group, backend_config)


@dataclass
class OnRaysInterface(TorchConfig):
    """Ray Train's settings for torch, with a backend that chooses the interface before the workers meet."""

    @property
    def backend_cls(self) -> type:
        return _Backend
