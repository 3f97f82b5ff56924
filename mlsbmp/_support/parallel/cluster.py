"""Running a job on a Dask cluster.

Each of Dask's threads keeps a forked ``Worker``, so a task that crashes does not take a Dask worker
with it. Dask spends milliseconds on scheduling a task, so ours are sent in batches. When Dask loses
a worker, it runs that worker's batch again elsewhere.
"""

import collections
import contextlib
import functools
import io
import itertools
import os
import pickle
import sys
import threading
import types
import uuid
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from time import monotonic
from typing import Any

import cloudpickle
from threadpoolctl import threadpool_limits

from mlsbmp._support import extras
from mlsbmp._support.parallel.job import Job
from mlsbmp._support.parallel.pool import Pool, cores
from mlsbmp.errors import Error, InputError

_BATCH_SECONDS, _LARGEST_BATCH = 0.5, 512
_CONNECT_SECONDS, _JOBS_KEPT = 10, 2
_MAKE_IT_THERE = (
    "make what cannot be pickled, such as OMPL's and FCL's objects, inside a function, and give "
    "that function; bind its arguments with functools.partial"
)

_lock = threading.RLock()
_jobs: dict[str, tuple[Job, list[Pool]]] = {}  # On a Dask worker: each job with its idle pools.


@contextlib.contextmanager
def connected(scheduler: Any) -> Iterator[Any]:
    """Yield a client, given an address, a scheduler file, a cluster, or a client."""
    Client = extras.imported("distributed").Client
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


def _packed(item: Any) -> bytes:
    """Return an object as bytes, together with the folders from which the user's scripts import."""
    installed = sys.prefix, sys.base_prefix
    folders = [os.path.abspath(folder) for folder in sys.path if not folder.startswith(installed)]
    _Pickler(content := io.BytesIO()).dump(item)
    return zlib.compress(pickle.dumps((folders, content.getvalue())), 1)


def _packed_job(job: Job) -> bytes:
    """Return a job as bytes, or name the part of it that cannot be pickled."""
    try:
        return _packed(job)
    except Exception as error:
        cause, name = error, "the work"
    for part_name, part in job.parts().items():
        try:
            _packed(part)
        except Exception as error:
            cause, name = error, part_name
            break
    cure = "" if isinstance(cause, Error) else f"; {_MAKE_IT_THERE}"
    raise InputError(f"{name} cannot be sent to a cluster: {cause}{cure}") from cause


def _unpacked(packed: bytes, name: str = "the work") -> Any:
    folders, content = pickle.loads(zlib.decompress(packed))
    sys.path += [folder for folder in folders if folder not in sys.path]
    try:
        return pickle.loads(content)
    except (Exception, SystemExit) as error:
        cause = error if isinstance(error, Error) else repr(error)
        raise _NotLoadedError(
            f"the cluster's workers cannot load {name}: {cause}; they need the same installation, "
            "and to see the modules and the files that your code reads"
        ) from error


class _NotLoadedError(InputError):
    pass


def _unpack_each(parts: dict[str, bytes]) -> None:
    for name, part in parts.items():
        _unpacked(part, name)


@contextlib.contextmanager
def running(scheduler: Any, job: Job) -> Iterator[Callable[[Iterable[Any]], Generator]]:
    """Yield a function that runs some tasks, once the workers have shown that they can.

    Each worker that is there loads and prepares the job. If there is none, the first to join does.
    """
    packed, token = _packed_job(job), uuid.uuid4().hex
    with connected(scheduler) as client:
        # Submitted, not scattered: Dask cannot remake scattered data once its worker is lost.
        shared = client.submit(bytes, packed, key=f"mlsbmp-job-{token}")
        try:
            with _failures_reported():
                _try_out(client, job, token, shared)
            yield functools.partial(_run, client, token, shared)
        finally:
            with contextlib.suppress(Exception):
                if client.status == "running":
                    client.run(_forget, token, on_error="ignore")


def _try_out(client: Any, job: Job, token: str, shared: Any) -> None:
    places = [{"workers": [at], "allow_other_workers": True} for at in client.nthreads()] or [{}]
    tries = [client.submit(_prepare, token, shared, pure=False, **place) for place in places]
    for place, attempt in zip(places, tries, strict=True):
        try:
            attempt.result()
        except _NotLoadedError:
            parts = {name: _packed(part) for name, part in job.parts().items()}
            client.submit(_unpack_each, parts, pure=False, **place).result()
            raise


@contextlib.contextmanager
def _failures_reported() -> Iterator[None]:
    from distributed import KilledWorker

    try:
        yield
    except (KilledWorker, CancelledError, OSError) as error:
        reason = str(error).splitlines()[0] if str(error) else repr(error)
        raise Error(f"the cluster failed: {reason}; the same command resumes") from error


def _run(
    client: Any, token: str, shared: Any, tasks: Iterable[Any]
) -> Generator[tuple[Any, Any], None, None]:
    """Yield each task with its result, once each, as they finish."""
    from distributed import as_completed

    fresh = iter(tasks)
    returned = collections.deque[Any]()  # The tasks that a batch had no time for.
    batches = as_completed(loop=client.loop)
    size, counted, threads = 1, -1.0, 1
    with _failures_reported(), contextlib.ExitStack() as stack:
        stack.callback(batches.clear)
        while True:
            if monotonic() > counted + 1:
                counted, threads = monotonic(), sum(client.nthreads().values()) or 1
            while batches.count() < 2 * threads:
                batch = [returned.popleft() for _ in range(min(size, len(returned)))]
                if not (batch := batch + list(itertools.islice(fresh, size - len(batch)))):
                    break
                batches.add(client.submit(_run_batch, token, shared, batch, pure=False))
            if batches.is_empty():
                return
            done, left, seconds = next(batches).result()
            returned.extend(left)
            size = max(int(min(_BATCH_SECONDS * len(done) / seconds, 2 * size, _LARGEST_BATCH)), 1)
            yield from done


def _prepare(token: str, job: bytes) -> None:
    """Load and prepare a job on this Dask worker, unless that has been done."""
    with _lock:
        if token not in _jobs:
            # A client that was killed leaves its job here.
            for old in list(_jobs)[: len(_jobs) + 1 - _JOBS_KEPT]:
                _forget(old)
            threadpool_limits(1)
            (prepared := _unpacked(job)).prepare()
            _jobs[token] = prepared, []


def _run_batch(token: str, job: bytes, tasks: list[Any]) -> tuple[list, list, float]:
    """Return the results, the tasks that there was no time for, and the seconds taken."""
    with _lock:
        _prepare(token, job)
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
