"""Workers on this machine."""

import os
from collections.abc import Generator, Iterable
from multiprocessing.connection import wait
from time import monotonic
from typing import Any, Self

import psutil

from mlsbmp._support.parallel.job import Job
from mlsbmp._support.parallel.worker import Worker

_SECONDS_BETWEEN_LOOKS = 0.05
_MOST_MEGABYTES, _SHARED_OUT = 4096, 0.8  # The first is OMPL's Benchmark's.


def cores() -> int:
    """Count those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Pool:
    """Up to ``count`` workers, which are started as they are needed. Use it in a ``with`` block.

    Args:
        job: What they do. It must be prepared.
        count: How many may run at once.
        sharers: How many share the machine's memory, if not only these.
    """

    def __init__(self, job: Job, count: int, sharers: int | None = None) -> None:
        self._job, self._count, self._idle, self._busy = job, count, list[Worker](), list[Worker]()
        self._megabytes = job.megabytes or min(
            _SHARED_OUT * psutil.virtual_memory().available / 2**20 / (sharers or count),
            _MOST_MEGABYTES,
        )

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
                self._busy.append(worker := self._worker())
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

    def _worker(self) -> Worker:
        return self._idle.pop() if self._idle else Worker(self._job, self._megabytes)
