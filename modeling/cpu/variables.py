"""Environment variables for a process that computes on the CPU. Its libraries read them as it starts."""

import ctypes
import os
import platform

KEEP_FREED_MEMORY = {
    # By default glibc returns each large tensor to the kernel, and the next step faults its pages back in.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**32),
    "MALLOC_ARENA_MAX": "1",
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}
# Packed batches never repeat a shape, and a thousand stale kernels of oneDNN's would fragment the heap.
FORGET_KERNELS = {"ONEDNN_PRIMITIVE_CACHE_CAPACITY": "32", "LRU_CACHE_CAPACITY": "32"}
# OpenMP's threads would spin for milliseconds, and on a busy machine each would starve the one that it waits for.
SPIN_BRIEFLY = {"GOMP_SPINCOUNT": "10000"}

_MALLOPT_NUMBERS = {"MALLOC_MMAP_MAX_": -4, "MALLOC_TRIM_THRESHOLD_": -1}


def prepare_running_process() -> None:
    """Applies what it can of the settings for training to a process that has already started."""
    for name, value in FORGET_KERNELS.items():
        os.environ.setdefault(name, value)
    if platform.libc_ver()[0] == "glibc":
        for name, number in _MALLOPT_NUMBERS.items():
            ctypes.CDLL(None).mallopt(number, min(int(KEEP_FREED_MEMORY[name]), 2**31 - 1))
