"""Gets the next batch to the device while the current one is being computed."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

T = TypeVar("T")


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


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
