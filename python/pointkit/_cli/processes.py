"""Worker processes, each of which holds one job, so that its death costs only that one.

They are processes because reading a file holds the GIL. `concurrent.futures` gives up all its jobs
when one of its processes dies, and does not say which job that held.
"""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

import pointkit
from pointkit import _core


class WorkerDiedError(OSError):
    pass


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _serve(work: Callable[[Any], Any], pipe: Connection, cpus: list[int]) -> None:
    if cpus:  # OpenMP has pinned the parent to one of them, and so all its workers
        os.sched_setaffinity(0, cpus)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)  # the parent decides what an interruption ends
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    pointkit.set_num_threads(1)
    while True:
        job = pipe.recv()
        try:
            outcome = work(job)
        except Exception as error:
            outcome = error
        pipe.send(outcome)


class Processes:
    def __init__(self, work: Callable[[Any], Any]) -> None:
        self.work, self.most = work, pointkit.get_num_threads()
        self.workers: dict[Connection, multiprocessing.Process] = {}
        self.busy: dict[Connection, Future[Any]] = {}
        self.queue: deque[tuple[Any, Future[Any]]] = deque()

    def submit(self, job: Any) -> Future[Any]:
        future: Future[Any] = Future()
        self.queue.append((job, future))
        self._exchange(0)
        return future

    def wait_for(self, future: Future[Any]) -> None:
        while not future.done():
            self._exchange(None)

    def close(self) -> None:
        for pipe in list(self.workers):
            self._end(pipe)

    def _exchange(self, timeout: float | None) -> None:
        ready: list[Any] = wait(list(self.workers), timeout)
        for pipe in ready:
            try:
                outcome = pipe.recv()
            except (EOFError, OSError):
                code = self._end(pipe)
                outcome = WorkerDiedError(
                    f"the worker process died ({signal.strsignal(-code) if code < 0 else code}), "
                    "perhaps for lack of memory; OMP_NUM_THREADS sets how many run"
                )
            if future := self.busy.pop(pipe, None):
                future.set_result(outcome)
        while self.queue and len(self.busy) < self.most:
            pipe = (
                next((pipe for pipe in self.workers if pipe not in self.busy), None)
                or self._start()
            )
            job, self.busy[pipe] = self.queue.popleft()
            with suppress(OSError):  # the next exchange finds it dead
                pipe.send(job)

    def _start(self) -> Connection:
        pipe, other_end = multiprocessing.Pipe()
        arguments = self.work, other_end, _core.bound_cpus()
        with other_end:
            worker = multiprocessing.Process(target=_serve, args=arguments, daemon=True)
            worker.start()
        self.workers[pipe] = worker
        return pipe

    def _end(self, pipe: Connection) -> int:
        worker = self.workers.pop(pipe)
        worker.kill()
        worker.join()
        pipe.close()
        return worker.exitcode or 0
