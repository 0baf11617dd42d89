"""How many replicas each model gets, and on what. Ray's controller gets a copy of this module, so it imports little."""

import math
from dataclasses import dataclass
from typing import Any

LOAD = "queue_load"
CLUSTER_MAX_REPLICAS = 4

_TARGET_LOAD = 0.1


@dataclass(frozen=True)
class Scaling:
    min_replicas: int = 1
    max_replicas: int = 1
    use_gpus: bool = True

    @classmethod
    def of(cls, fewest: int, most: int | None, on_cluster: bool, use_gpus: bool = True) -> "Scaling":
        """One machine has no more cores for a second replica, so it does not scale unless it is told to."""
        most = max(fewest, CLUSTER_MAX_REPLICAS if on_cluster else 1) if most is None else most
        if not 1 <= fewest <= most:
            raise ValueError(f"The fewest replicas ({fewest}) must be at least 1, and not above the most ({most}).")
        return cls(fewest, most, use_gpus)

    def gpu_share(self, models: int, gpus: float) -> float:
        """Replicas share GPUs, and the fewest always fit on those that there are."""
        if not (self.use_gpus and gpus):
            return 0
        return math.floor(1000 / max(2, math.ceil(models * self.min_replicas / gpus))) / 1000

    def options(self) -> dict[str, Any]:
        """For a Ray Serve deployment."""
        if self.min_replicas == self.max_replicas:
            return {"num_replicas": self.min_replicas}
        bounds = {"min_replicas": self.min_replicas, "max_replicas": self.max_replicas}
        pace = {"look_back_period_s": 15, "upscale_delay_s": 5, "downscale_delay_s": 300}
        return {"autoscaling_config": {**bounds, **pace, "policy": {"policy_function": by_queue}}}


def by_queue(context: Any) -> tuple[int, dict[str, Any]]:
    """Ray's own policy counts a replica's requests, and a gateway's include those that only wait for a describer."""
    loads = (context.aggregated_metrics or {}).get(LOAD)
    return math.ceil(sum(loads.values()) / _TARGET_LOAD) if loads else context.target_num_replicas, {}
