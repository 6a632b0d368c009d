"""Works through long streams on all cores, in bounded memory."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import cache
from itertools import batched, chain, islice


@cache
def cores() -> int:
    """Return how many cores this process may use. In a pod, that is its limit, not the node's."""
    from loky import cpu_count

    return int(cpu_count())


def map_ahead[T, R](
    work: Callable[[T], R],
    items: Iterable[T],
    *,
    batch: int = 1,
    workers: int | None = None,
    pool: Callable[[int], Executor] = ThreadPoolExecutor,
) -> Iterator[R]:
    """Like `map`, but a pool works a few batches ahead of the caller. Results keep their order.

    The pool has one worker for each core, unless `workers` is given. A single item starts none.
    """
    rest = iter(items)
    first = list(islice(rest, 2))
    if len(first) < 2:
        yield from map(work, first)
        return
    workers = workers or cores()
    ahead = max(16, 2 * workers)
    pending: deque[Future[list[R]]] = deque()
    with pool(workers) as executor:
        try:
            for some in batched(chain(first, rest), batch):
                pending.append(executor.submit(_map_batch, work, some))
                if len(pending) > ahead:
                    yield from pending.popleft().result()
            while pending:
                yield from pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()


def within[T](seconds: float | None, function: Callable[[], T]) -> T:
    """Call a function that has no time limit of its own, and raise `TimeoutError` at this one."""
    result: Future[T] = Future()

    def work() -> None:
        try:
            result.set_result(function())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=work, daemon=True).start()  # An executor would be joined at exit.
    return result.result(seconds)


def process_pool(workers: int) -> Executor:
    """Return a pool of processes, for work that holds the interpreter's lock.

    Unlike multiprocessing's, these processes neither copy the caller nor run its script again.
    """
    from loky import ProcessPoolExecutor

    pool: Executor = ProcessPoolExecutor(
        workers,
        initializer=_end_with_parent,
        initargs=(os.getpid(),),
        env={"OPENBLAS_NUM_THREADS": "1"},
    )
    return pool


def _map_batch[T, R](work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    return list(map(work, items))


def _end_with_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end with it if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
