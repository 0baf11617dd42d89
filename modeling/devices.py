"""Chooses the device, and gets the next batch to it while the current one is being computed."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

T = TypeVar("T")


def best_device(use_gpu: bool = True) -> torch.device:
    """Returns a GPU if there is one and it may be used. Ray hides no GPU from a process that was given none."""
    device = torch.device("cuda" if use_gpu and torch.cuda.is_available() else "cpu")
    choose_kernels(device)
    return device


def choose_kernels(device: torch.device) -> None:
    """Turns off cuDNN's attention on a GPU. It plans anew for each shape, and packed batches seldom repeat one."""
    if device.type == "cuda":
        torch.backends.cuda.enable_cudnn_sdp(False)


def on_device(array: np.ndarray, device: torch.device) -> Tensor:
    """Copies an array to a device without waiting for it.

    A copy from pinned memory is queued, where an ordinary one would wait for the GPU to fall idle.
    """
    tensor = torch.as_tensor(array)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


def prefetched(items: Iterator[T]) -> Iterator[T]:
    """Yields the same items, making each in a thread while the one before it is in use."""
    with ThreadPoolExecutor(1) as thread:
        upcoming = thread.submit(next, items, None)
        while (item := upcoming.result()) is not None:
            upcoming = thread.submit(next, items, None)
            yield item
