"""Counts the cores that this process may keep busy."""

from functools import cache

import joblib


@cache
def cores() -> int:
    """Returns the number of cores, within the process's affinity and its container's CPU quota."""
    return joblib.cpu_count()
