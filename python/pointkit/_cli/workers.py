"""Runs one function on many jobs, on the local cores or on a Dask cluster."""

import logging
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import closing, contextmanager, suppress
from functools import partial
from types import SimpleNamespace
from typing import Any, TypeVar

from pointkit._cli.processes import Processes
from pointkit._extras import need

Job = TypeVar("Job")
Result = TypeVar("Result")

_MOST_WAITING = 512  # keeps a cluster busy, and bounds the memory
_CONNECT_SECONDS = 10


@contextmanager
def _on_cluster(work: Callable[[Any], Any], address: str) -> Iterator[Any]:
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
            submit = partial(client.get_executor(pure=False).submit, work)
            yield SimpleNamespace(submit=submit, wait_for=Future.exception)
        except (CancelledError, distributed.client.ClosedClientError):
            raise OSError(f"lost the Dask scheduler at {address}") from None


def _outcome(future: Future[Result]) -> Result | Exception:
    """Raises only what is not the job's own failure."""
    try:
        return future.result()
    except CancelledError:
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
        workers.wait_for(future)
        outcome = _outcome(future)
        waiting.popleft()
        take(job, outcome)

    with _on_cluster(work, scheduler) if scheduler else closing(Processes(work)) as workers:
        try:
            for job in jobs:
                waiting.append((job, workers.submit(job)))
                while waiting and (len(waiting) == _MOST_WAITING or waiting[0][1].done()):
                    take_oldest()
            while waiting:
                take_oldest()
        finally:
            for job, future in waiting:
                if future.done():
                    with suppress(CancelledError):
                        take(job, _outcome(future))
