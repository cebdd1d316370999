"""Runs one function on many jobs, on the local cores or on a Dask cluster."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import pointkit
from pointkit import _core
from pointkit._extras import need

Job = TypeVar("Job")
Result = TypeVar("Result")

_MOST_WAITING = 512  # keeps a cluster busy, and bounds the memory
_CONNECT_SECONDS = 10


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _prepare_process(cpus: list[int]) -> None:
    if cpus:  # OpenMP has pinned the parent to one of them, and so all its workers
        os.sched_setaffinity(0, cpus)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)  # the parent decides what an interruption ends
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    pointkit.set_num_threads(1)


@contextmanager
def _locally(job_count: int) -> Iterator[Executor]:
    # Processes, because reading a file holds the GIL.
    pool = ProcessPoolExecutor(
        min(pointkit.get_num_threads(), job_count),
        initializer=_prepare_process,
        initargs=(_core.bound_cpus(),),
    )
    try:
        yield pool
    except BrokenExecutor:
        raise OSError(
            "a worker process was killed, perhaps for lack of memory; OMP_NUM_THREADS sets how "
            "many run"
        ) from None
    except KeyboardInterrupt:
        for worker in multiprocessing.active_children():  # a large pair can take minutes
            worker.terminate()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _on_cluster(address: str) -> Iterator[Executor]:
    distributed = need("distributed", "dask", "--scheduler")
    logging.disable()  # Dask logs a traceback for each error that is reported here in a line
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise OSError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        if not client.nthreads():
            print(f"Waiting for a worker to join {address}", file=sys.stderr)
        try:
            yield client.get_executor(pure=False)
        except (CancelledError, distributed.client.ClosedClientError):
            raise OSError(f"lost the Dask scheduler at {address}") from None


def _outcome(future: Future[Result]) -> Result | Exception:
    """Raises only what is not the job's own failure."""
    try:
        return future.result()
    except (BrokenExecutor, CancelledError):
        raise
    except Exception as error:
        return error


def run_all(
    work: Callable[[Job], Result],
    jobs: Sequence[Job],
    scheduler: str | None,
    take: Callable[[Job, Result | Exception], Any],
) -> None:
    """Calls `take` in the order of the jobs. Even after an interruption, it gets all that ended."""
    waiting: deque[tuple[Job, Future[Result]]] = deque()

    def take_oldest() -> None:
        job, future = waiting[0]
        outcome = _outcome(future)
        waiting.popleft()
        take(job, outcome)

    with _on_cluster(scheduler) if scheduler else _locally(len(jobs)) as executor:
        try:
            for job in jobs:
                waiting.append((job, executor.submit(work, job)))
                while waiting and (len(waiting) == _MOST_WAITING or waiting[0][1].done()):
                    take_oldest()
            while waiting:
                take_oldest()
        finally:
            for job, future in waiting:
                if future.done():
                    with suppress(BrokenExecutor, CancelledError):
                        take(job, _outcome(future))
