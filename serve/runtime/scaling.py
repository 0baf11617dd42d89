"""Decides how many replicas each model gets, and their share of a GPU.

Ray's controller gets a copy of this module, so it imports little.
"""

import math
from dataclasses import dataclass
from typing import Any

LOAD = "queue_load"
CLUSTER_MAX_REPLICAS = 4

_TARGET_LOAD = 0.1


@dataclass(frozen=True)
class Scaling:
    """The bounds on each model's replicas, and whether they may use GPUs."""

    min_replicas: int = 1
    max_replicas: int = 1
    use_gpus: bool = True

    @classmethod
    def of(cls, fewest: int, most: int | None, on_cluster: bool, use_gpus: bool = True) -> "Scaling":
        """Checks the bounds, and fills in a missing upper one.

        One machine has no more cores for a second replica, so it does not scale unless it is told to.
        """
        if most is None:
            most = max(fewest, CLUSTER_MAX_REPLICAS if on_cluster else 1)
        if not 1 <= fewest <= most:
            raise ValueError(f"The fewest replicas ({fewest}) must be at least 1, and not above the most ({most}).")
        return cls(fewest, most, use_gpus)

    def gpu_share(self, models: int, gpus: float) -> float:
        """Returns the fraction of a GPU that a replica gets, such that the fewest replicas always fit on `gpus`."""
        if not (self.use_gpus and gpus):
            return 0
        replicas_per_gpu = max(2, math.ceil(models * self.min_replicas / gpus))
        return math.floor(1000 / replicas_per_gpu) / 1000

    def options(self) -> dict[str, Any]:
        """Returns the options that give a Ray Serve deployment these bounds."""
        if self.min_replicas == self.max_replicas:
            return {"num_replicas": self.min_replicas}
        bounds = {"min_replicas": self.min_replicas, "max_replicas": self.max_replicas}
        pace = {"look_back_period_s": 15, "upscale_delay_s": 5, "downscale_delay_s": 300}
        return {"autoscaling_config": {**bounds, **pace, "policy": {"policy_function": by_queue}}}


def by_queue(context: Any) -> tuple[int, dict[str, Any]]:
    """Returns the number of replicas that the queues' load calls for, as a Ray Serve autoscaling policy.

    Ray's own policy counts a replica's requests, and a gateway's include those that only wait for a describer.
    """
    loads = (context.aggregated_metrics or {}).get(LOAD)
    if not loads:
        return context.target_num_replicas, {}
    return math.ceil(sum(loads.values()) / _TARGET_LOAD), {}
