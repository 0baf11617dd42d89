"""Waits for a cluster to make room, says why, and gives up in the end. Ray alone would wait for ever."""

import time

import ray
from ray.util import placement_group, remove_placement_group

from workflows.cluster.hardware import gpu_supply
from workflows.errors import RunError
from workflows.stages.config import ClusterConfig
from workflows.terminal import note

_NOTE_EVERY_S = 60


class Wait:
    """A wait for some resources, from now on."""

    def __init__(self, wanted: str, minutes: float) -> None:
        self._wanted = wanted
        self._minutes = minutes
        self._deadline = time.monotonic() + 60 * minutes

    def go_on(self) -> None:
        """Says why the wait goes on, or raises RunError with that cause once the time is up."""
        supply = gpu_supply()
        cause = f"{supply}. {ray.available_resources().get('CPU', 0):g} CPU(s) are free"
        if time.monotonic() < self._deadline:
            note(f"Still waiting for {self._wanted}: {cause}.")
            return
        remedy = "End the work that holds them" if supply.most is None else "`ray status` shows why no node has come"
        raise RunError(f"Gave up waiting for {self._wanted} after {self._minutes:g} minutes: {cause}. {remedy}.")


def wait_for_room(cpus: float, gpus: float, minutes: float = ClusterConfig.wait_minutes) -> None:
    """Returns once one node has these resources free. Asking for them makes an autoscaler add that node."""
    wait = Wait(f"a node with {gpus:g} GPU(s) and {cpus:g} CPU(s) free", minutes)
    probe = placement_group([{name: float(amount) for name, amount in (("CPU", cpus), ("GPU", gpus)) if amount}])
    try:
        while not probe.wait(min(_NOTE_EVERY_S, 60 * minutes)):
            wait.go_on()
    finally:
        remove_placement_group(probe)
