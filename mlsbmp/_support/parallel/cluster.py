"""Running a job on a Dask cluster.

Each of Dask's threads keeps a forked ``Worker``, so a task that crashes does not take a Dask worker
with it. Dask spends milliseconds on scheduling a task, so ours are sent in batches. When Dask loses
a worker, it runs that worker's batch again elsewhere.
"""

import collections
import contextlib
import io
import itertools
import os
import pickle
import sys
import threading
import types
import uuid
import zlib
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from time import monotonic
from typing import Any

import cloudpickle
from threadpoolctl import threadpool_limits

from mlsbmp._support.parallel.job import Job
from mlsbmp._support.parallel.pool import Pool, cores
from mlsbmp.errors import Error, InputError

_BATCH_SECONDS, _LARGEST_BATCH = 0.5, 512
_CONNECT_SECONDS, _JOBS_KEPT = 10, 2

_lock = threading.Lock()
_jobs: dict[str, tuple[Job, list[Pool]]] = {}  # On a Dask worker: each job with its idle pools.


@contextlib.contextmanager
def connected(scheduler: Any) -> Iterator[Any]:
    """Yield a client, given an address, a scheduler file, a cluster, or a client."""
    try:
        from distributed import Client
    except ImportError as error:
        command = 'pip install ".[cluster]"'
        raise InputError(
            f"a scheduler needs Dask; in the project's folder, run {command}"
        ) from error
    if isinstance(scheduler, Client):
        yield scheduler
        return
    where = {"address": scheduler}
    if isinstance(scheduler, str | os.PathLike) and str(scheduler).lower().endswith(".json"):
        if not os.path.isfile(scheduler):
            raise InputError(f"{scheduler}: there is no such scheduler file")
        where = {"scheduler_file": os.fspath(scheduler)}
    try:
        client = Client(**where, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler!r}: {error}") from error
    with contextlib.closing(client):
        yield client


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, item: Any) -> Any:
        """Pickle a script's subclass of an OMPL class by value, which cloudpickle cannot do."""
        if isinstance(item, type) and type(item).__module__ == "nanobind":
            importable = getattr(sys.modules.get(item.__module__), item.__qualname__, None) is item
            if item.__module__ == "__main__" or not importable:
                slots = "__dict__", "__weakref__"
                members = {name: value for name, value in vars(item).items() if name not in slots}
                return types.new_class, (item.__name__, item.__bases__), members, None, None, _fill
        return super().reducer_override(item)


def _fill(kind: type, members: dict[str, Any]) -> None:
    for name, member in members.items():
        setattr(kind, name, member)


def packed(job: Job) -> bytes:
    """Return a job as bytes, together with the folders from which the user's scripts import."""
    installed = sys.prefix, sys.base_prefix
    folders = [os.path.abspath(folder) for folder in sys.path if not folder.startswith(installed)]
    try:
        _Pickler(content := io.BytesIO()).dump(job)
        return zlib.compress(pickle.dumps((folders, content.getvalue())), 1)
    except Exception as error:
        cure = "make what cannot be pickled inside a function, and give that function"
        raise InputError(f"the work cannot be sent to a cluster: {error}; {cure}") from error


def _unpacked(job: bytes) -> Job:
    folders, content = pickle.loads(zlib.decompress(job))
    sys.path += [folder for folder in folders if folder not in sys.path]
    try:
        return pickle.loads(content)
    except Exception as error:
        raise InputError(
            f"the cluster's workers cannot load the work: {error!r}; they need the same "
            "installation, and to see the modules that your script imports"
        ) from error


def run(client: Any, job: bytes, tasks: Iterable[Any]) -> Generator[tuple[Any, Any], None, None]:
    """Yield each task of a packed job with its result, once each, as they finish."""
    from distributed import KilledWorker, as_completed

    token = uuid.uuid4().hex
    # Submitted, not scattered: Dask cannot remake scattered data once its worker is lost.
    shared = client.submit(bytes, job, key=f"mlsbmp-job-{token}")
    fresh = iter(tasks)
    returned = collections.deque[Any]()  # The tasks that a batch had no time for.
    running = as_completed(loop=client.loop)
    size, counted, threads = 1, -1.0, 1
    try:
        while True:
            if monotonic() > counted + 1:
                counted, threads = monotonic(), sum(client.nthreads().values()) or 1
            while running.count() < 2 * threads:
                batch = [returned.popleft() for _ in range(min(size, len(returned)))]
                if not (batch := batch + list(itertools.islice(fresh, size - len(batch)))):
                    break
                running.add(client.submit(_run_batch, token, shared, batch, pure=False))
            if running.is_empty():
                return
            done, left, seconds = next(running).result()
            returned.extend(left)
            size = max(int(min(_BATCH_SECONDS * len(done) / seconds, 2 * size, _LARGEST_BATCH)), 1)
            yield from done
    except (KilledWorker, CancelledError, OSError) as error:
        reason = str(error).splitlines()[0] if str(error) else repr(error)
        raise Error(f"the cluster failed: {reason}; the same command resumes") from error
    finally:
        running.clear()
        with contextlib.suppress(Exception):
            if client.status == "running":
                client.run(_forget, token, on_error="ignore")


def _run_batch(token: str, job: bytes, tasks: list[Any]) -> tuple[list, list, float]:
    """Return the results, the tasks that there was no time for, and the seconds taken."""
    with _lock:
        if token not in _jobs:
            # A client that was killed leaves its job here.
            for old in list(_jobs)[: len(_jobs) + 1 - _JOBS_KEPT]:
                _forget(old)
            threadpool_limits(1)
            (prepared := _unpacked(job)).prepare()
            _jobs[token] = prepared, []
        prepared, idle = _jobs[token]
        pool = idle.pop() if idle else Pool(prepared, 1, cores())
    began, done = monotonic(), list[Any]()
    for task in tasks:
        done += pool.map([task])
        if monotonic() > began + _BATCH_SECONDS:
            break
    idle.append(pool)
    if token not in _jobs:
        pool.close()
    return done, tasks[len(done) :], monotonic() - began


def _forget(token: str) -> None:
    """Drop a job from this Dask worker, and end its idle processes."""
    for pool in _jobs.pop(token, (None, []))[1]:
        pool.close()
