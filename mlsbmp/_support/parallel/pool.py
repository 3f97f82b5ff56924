"""A pool of worker processes on this machine."""

import os
from collections.abc import Generator, Iterable
from multiprocessing.connection import wait
from time import monotonic
from typing import Any, Self

import psutil

from mlsbmp._support.parallel.job import Job
from mlsbmp._support.parallel.worker import Worker

_SECONDS_BETWEEN_LOOKS = 0.05
_MOST_MEGABYTES = 4096  # For one task; the default of OMPL's Benchmark.
_SHARED_OUT = 0.8  # The share of the free memory that is divided among the workers.


def cores() -> int:
    """Return the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Pool:
    """Up to ``count`` workers, which are started as they are needed. Use it in a ``with`` block.

    Args:
        job: The job whose tasks they run. Its ``prepare`` must have been called.
        count: How many workers may run at once.
        sharers: How many workers share the machine's memory, if there are other pools too.
    """

    def __init__(self, job: Job, count: int, sharers: int | None = None) -> None:
        self._job, self._count = job, count
        self._idle, self._busy = list[Worker](), list[Worker]()
        fair_share = _SHARED_OUT * psutil.virtual_memory().available / 2**20 / (sharers or count)
        self._megabytes = job.megabytes or min(fair_share, _MOST_MEGABYTES)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        for worker in self._idle + self._busy:
            worker.end()
        self._idle, self._busy = [], []

    def map(self, tasks: Iterable[Any]) -> Generator[tuple[Any, Any], None, None]:
        """Yield each task with its result, as they finish. No task may be None."""
        waiting, looked = iter(tasks), monotonic()
        while True:
            while len(self._busy) < self._count and (task := next(waiting, None)) is not None:
                worker = self._idle.pop() if self._idle else Worker(self._job, self._megabytes)
                self._busy.append(worker)
                worker.give(task)
            if not self._busy:
                return
            ready = wait([worker.pipe for worker in self._busy], _SECONDS_BETWEEN_LOOKS)
            if due := monotonic() >= looked + _SECONDS_BETWEEN_LOOKS:
                looked = monotonic()
            for worker in self._busy.copy():
                readable = worker.pipe in ready or (due and worker.pipe.poll())
                if (readable or due) and (outcome := worker.outcome(readable)):
                    self._busy.remove(worker)
                    self._idle += [worker] * worker.alive
                    yield worker.task, outcome[0]
