"""Turns decoded images into batches on the device that runs the networks."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache
from itertools import batched, groupby

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from expertbank.pixels import Pixels

CPU_BATCH_PIXELS = 16 * 112**2  # Activations of a larger batch fall out of the cache.
GPU_BATCH_PIXELS = 256 * 224**2
_GPU = threading.Lock()


@cache
def device() -> torch.device:
    """Return the GPU if it can compute. One that is too old for torch, or taken, is hidden from it.

    Call this before training on the CPU too, as torch's optimizers ask any GPU for its stream.
    """
    if torch.cuda.is_available():
        with suppress(RuntimeError):
            return torch.ones(1, device="cuda").add(1).device
        torch.cuda.is_available = lambda: False
    return torch.device("cpu")


def exclusive() -> AbstractContextManager[object]:
    """Let one request at a time use a GPU. Its memory, flags and CUDA graphs are the process's."""
    return _GPU if device().type == "cuda" else nullcontext()


class Normalised(nn.Module):
    """A network that takes values from 0 to 255, and carries its own normalisation."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, mean: Sequence[float], deviation: Sequence[float]) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor(mean).view(-1, 1, 1))
        self.register_buffer("deviation", 255 * torch.tensor(deviation).view(-1, 1, 1))

    def normalise(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.deviation

    def move_to_device(self) -> None:
        self.to(device(), memory_format=torch.channels_last)  # type: ignore[call-overload]


def stacks(images: Sequence[Pixels]) -> list[Tensor]:
    """Stack each run of images that have one shape, as (N, channels, height, width) bytes."""
    runs = (np.stack(list(alike)) for _, alike in groupby(images, key=np.shape))
    return [torch.from_numpy(run).permute(0, 3, 1, 2) for run in runs]


def resize(images: Sequence[Pixels], size: int, on: str | None = None) -> Tensor:
    """Resize to (N, 3, size, size) floats. Rounding an enlarged image would add false texture."""
    return join(
        functional.interpolate(
            stack.to(on or device()).float(), (size, size), mode="bicubic", antialias=True
        )
        for stack in stacks(images)
    )


def join(parts: Iterable[Tensor]) -> Tensor:
    """Join stacks of grey and of colour images, all of one size, into one batch."""
    batch = torch.cat([part.expand(-1, 3, -1, -1) for part in parts])
    return batch.contiguous(memory_format=torch.channels_last)


def run(
    network: Callable[[Tensor], Tensor], images: Iterable[Pixels], size: int, into: Tensor
) -> Tensor:
    """Fill `into` with the network's outputs, one row for each image."""
    budget = GPU_BATCH_PIXELS if device().type == "cuda" else CPU_BATCH_PIXELS
    done = 0
    with torch.no_grad(), full_precision():
        for batch in batched(images, max(1, budget // size**2)):
            into[done : done + len(batch)] = network(resize(batch, size))
            done += len(batch)
    return into


@contextmanager
def one_thread() -> Iterator[None]:
    """Run this thread's torch operations on one core. Running threads are not affected."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def full_precision() -> Iterator[None]:
    """Turn TF32 off, as it would give a GPU other outputs than the CPU that predicts later."""
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield
