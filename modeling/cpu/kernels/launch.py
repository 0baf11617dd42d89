"""How kernels are compiled and called."""

import threading
from typing import Any

import numba
import torch
from torch import Tensor

helper = numba.njit(cache=True, error_model="numpy")
kernel = numba.njit(cache=True, parallel=True, nogil=True)

_MAX_THREADS = 8  # memory sets the pace well before this
_one_at_a_time = threading.Lock()  # not every thread pool of Numba's can be entered twice


def threads() -> int:
    return min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS, _MAX_THREADS)  # type: ignore[attr-defined]


def launch(compiled: Any, *arguments: Any) -> None:
    """Tensors are passed as arrays that share their memory."""
    with _one_at_a_time:
        ours = torch.get_num_threads()
        numba.set_num_threads(threads())
        compiled(*(each.detach().numpy() if isinstance(each, Tensor) else each for each in arguments))
        torch.set_num_threads(ours)  # both may be using one OpenMP, whose setting Numba overwrites
