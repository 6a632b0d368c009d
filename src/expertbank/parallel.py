"""Work on long streams in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def ahead(
    work: Callable[[T], R], items: Iterable[T], *, batch: int = 1, threads: int = CORES
) -> Iterator[R]:
    """`map`, in order, on threads that stay a few batches ahead of the caller."""
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[list[R]]] = deque()
    try:
        for some in batches(items, batch):
            pending.append(pool.submit(list, map(work, some)))
            if len(pending) > 4 * threads:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
