"""Compiles and calls the Numba kernels."""

import threading
from typing import Any

import numba
import torch
from torch import Tensor

helper = numba.njit(cache=True, nogil=True, error_model="numpy")
kernel = numba.njit(cache=True, parallel=True, nogil=True)

_MAX_THREADS = 8  # Memory limits the speed well before this many threads.
_one_at_a_time = threading.Lock()  # Not every thread pool of Numba's can be entered twice.
_caller = threading.local()  # Numba keeps a number of threads for each caller, and is slow to tell or change it.


def threads() -> int:
    return min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS, _MAX_THREADS)  # type: ignore[attr-defined]


def launch(compiled: Any, *arguments: Any) -> None:
    """Runs a kernel, passing its tensors as arrays that share their memory."""
    with _one_at_a_time:
        ours = torch.get_num_threads()
        if getattr(_caller, "threads", None) != ours:
            numba.set_num_threads(threads())
            _caller.threads = ours
        compiled(*(each.detach().numpy() if isinstance(each, Tensor) else each for each in arguments))
        if torch.get_num_threads() != ours:  # PyTorch and Numba may share one OpenMP, whose setting Numba overwrites.
            torch.set_num_threads(ours)
