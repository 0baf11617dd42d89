"""Compiles and calls the Numba kernels."""

import threading
from typing import Any

import numba
import torch
from torch import Tensor

helper = numba.njit(cache=True, error_model="numpy")
# Such a helper may add floats in any order, so that its sums use vectors.
summing_helper = numba.njit(cache=True, error_model="numpy", fastmath={"reassoc", "contract"})
kernel = numba.njit(cache=True, parallel=True, nogil=True)

_MAX_THREADS = 8  # Memory limits the speed well before this many threads.
_one_at_a_time = threading.Lock()  # Not every thread pool of Numba's can be entered twice.


def threads() -> int:
    return min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS, _MAX_THREADS)  # type: ignore[attr-defined]


def launch(compiled: Any, *arguments: Any) -> None:
    """Runs a kernel, passing its tensors as arrays that share their memory."""
    with _one_at_a_time:
        ours = torch.get_num_threads()
        numba.set_num_threads(threads())
        compiled(*(each.detach().numpy() if isinstance(each, Tensor) else each for each in arguments))
        torch.set_num_threads(ours)  # PyTorch and Numba may share one OpenMP, whose setting Numba overwrites.
