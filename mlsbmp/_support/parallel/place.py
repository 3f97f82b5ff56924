"""The choice of where a job runs: in processes on this machine, or on a Dask cluster."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from threadpoolctl import threadpool_limits

from mlsbmp._support.parallel.job import Job
from mlsbmp._support.values import whole
from mlsbmp.errors import InputError

Mapper = Callable[[Iterable[Any]], Iterator[tuple[Any, Any]]]
MOST_WORKERS = 1024


@dataclass(frozen=True)
class Place:
    """Where a job runs. At most one of the two attributes is given.

    Attributes:
        workers: The number of processes on this machine; by default one for each core.
        scheduler: A Dask scheduler's address or file, a cluster, or a client.
    """

    workers: int | None = None
    scheduler: Any = None

    def __post_init__(self) -> None:
        if self.workers is not None and not 0 < whole(self.workers, "workers") <= MOST_WORKERS:
            raise InputError(f"workers must be at least 1, and at most {MOST_WORKERS}")
        if self.workers is not None and self.scheduler is not None:
            raise InputError("give workers or a scheduler: a cluster has its own workers")

    @contextlib.contextmanager
    def running(self, job: Job) -> Iterator[Mapper]:
        """Yield a function that runs some tasks, and yields (task, result) pairs as they finish."""
        with contextlib.ExitStack() as stack:
            if self.scheduler is None:
                from mlsbmp._support.parallel.pool import Pool, cores

                job.prepare()
                stack.enter_context(threadpool_limits(1))
                yield stack.enter_context(Pool(job, self.workers or cores())).map
                return
            from mlsbmp._support.parallel import cluster

            run = stack.enter_context(cluster.running(self.scheduler, job))
            yield lambda tasks: stack.enter_context(contextlib.closing(run(tasks)))
