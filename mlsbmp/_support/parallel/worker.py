"""A forked process that runs a job's tasks, and is killed if it hangs or takes too much memory.

It is forked because a user's planner or checker can seldom be pickled, and so that it inherits
compiled code. ``multiprocessing`` would refuse to start a process inside a Dask worker.
"""

import contextlib
import ctypes
import gc
import math
import mmap
import operator
import os
import pickle
import signal
import sys
import traceback
import weakref
from collections.abc import Iterator
from multiprocessing.connection import Connection, Pipe
from time import monotonic
from typing import Any, NoReturn

import psutil

from mlsbmp._support import first_use
from mlsbmp._support.parallel.job import Failure, Job

_PR_SET_PDEATHSIG = 1
_MEGABYTE = 2**20
_SECONDS_BETWEEN_CENSUSES = 1.0  # Finding a process's children reads all processes.
_parents_ends: "weakref.WeakSet[Connection]" = weakref.WeakSet()


class Worker:
    """A forked process. ``give`` it a task, then poll ``outcome`` until that returns the result.

    Attributes:
        pipe: Readable once the task is done or the process has died.
        alive: Whether the process can take another task.
    """

    def __init__(self, job: Job, megabytes: float) -> None:
        self._job, self._megabytes = job, megabytes
        self._deadline: Any = memoryview(mmap.mmap(-1, 8)).cast("d")  # Shared with the child.
        self._is_used_up = mmap.mmap(-1, 1)  # So is this.
        self.pipe, childs_end = Pipe()
        _parents_ends.add(self.pipe)
        sys.stdout.flush()
        sys.stderr.flush()
        if not (pid := os.fork()):
            self._serve(childs_end)
        with contextlib.suppress(OSError):  # The child sets it too: either may run first.
            os.setpgid(pid, pid)
        childs_end.close()
        self._process, self.alive = psutil.Process(pid), True
        self._inherited = _resident(psutil.Process())

    def give(self, task: Any) -> None:
        self.task, self._began = task, monotonic()
        self._deadline[0] = self._began + self._job.seconds(task)
        self._census, self._in_children = self._began, 0
        with contextlib.suppress(OSError):  # If it has died, ``outcome`` finds that out.
            self.pipe.send(task)

    def outcome(self, readable: bool) -> tuple[Any] | None:
        """Return the task's result in a tuple, or None if it is still running."""
        try:
            result = self.pipe.recv() if readable else self._limit_failure()
        except (EOFError, OSError, psutil.NoSuchProcess):
            result = self._crash()
        if result is None and not readable:
            return None
        if isinstance(result, Failure):  # Whatever state that left behind goes with the process.
            self.end()
            return (self._job.failed(self.task, result),)
        # A leak must not be charged to a later task.
        if self._is_used_up[0] or self._growth() > self._megabytes / 4:
            self.end()
        return (result,)

    def end(self) -> int:
        """Kill the process and all that it started. Return its exit code."""
        if not self.alive:
            return 0
        self.alive = False
        self.pipe.close()
        with contextlib.suppress(OSError):
            os.killpg(self._process.pid, signal.SIGKILL)
        with contextlib.suppress(psutil.NoSuchProcess):
            self._process.kill()
        return self._process.wait() or 0

    def _growth(self) -> float:
        """Return by how many megabytes the process has grown since the fork."""
        try:
            return max(map(operator.sub, _resident(self._process), self._inherited)) / _MEGABYTE
        except psutil.NoSuchProcess:
            return math.inf

    def _limit_failure(self) -> Failure | None:
        """Return a failure if the process has died, or passed its time or memory limit."""
        now = monotonic()
        seconds = now - self._began
        # The pipe does not show its death if a process that it started holds the pipe open.
        if self._process.status() == psutil.STATUS_ZOMBIE:
            return self._crash()
        if now > self._deadline[0]:
            return Failure("hung", f"it had not returned after {seconds:.3g} s", seconds)
        if now > self._census + _SECONDS_BETWEEN_CENSUSES and self._megabytes < math.inf:
            self._census, self._in_children = now, 0
            for child in self._process.children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    self._in_children += child.memory_full_info().uss
        if self._growth() + self._in_children / _MEGABYTE > self._megabytes:
            return Failure("memory", f"it took more than {self._megabytes:,.0f} MB", seconds)
        return None

    def _crash(self) -> Failure:
        seconds, code = monotonic() - self._began, self.end()
        how = signal.strsignal(-code) if code < 0 else f"exit status {code}"
        return Failure("crashed", f"its process ended: {how}", seconds)

    def _serve(self, pipe: Connection) -> NoReturn:
        try:
            _detach()
            gc.freeze()  # Going through the parent's objects would copy their pages.
            gc.enable()
            first_use.around = self._untimed
            while True:
                self.task = pipe.recv()
                result = _attempt(self._job, self.task)
                self._is_used_up[0] = self._job.needs_new_process
                pipe.send_bytes(result)
        finally:
            os._exit(1)

    @contextlib.contextmanager
    def _untimed(self) -> Iterator[None]:
        self._deadline[0] = math.inf
        try:
            yield
        finally:
            self._deadline[0] = monotonic() + self._job.seconds(self.task)


def _resident(process: psutil.Process) -> tuple[int, int]:
    """Return a process's resident memory in bytes: the total, and the private part.

    A fork starts without its parent's pages of libraries, so the total alone understates growth.
    """
    memory = process.memory_info()
    return memory.rss, memory.rss - getattr(memory, "shared", 0)  # Only Linux has that field.


def _detach() -> None:
    """Leave the terminal's Ctrl-C, input and output to the parent, and end when the parent does."""
    os.setpgid(0, 0)
    if sys.platform == "linux":  # Elsewhere it ends when it finds its pipe closed.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    for pipe in _parents_ends:
        pipe.close()
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr = open(2, "w", buffering=1, closefd=False)  # noqa: SIM115


def _attempt(job: Job, task: Any) -> bytes:
    """Run a task, and return its pickled result or ``Failure``."""
    began = monotonic()
    try:
        return pickle.dumps(job(task))
    except BaseException as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        what = traceback.format_exception_only(error)[-1].strip()
        message = f"{what} ({os.path.basename(place.filename)}, line {place.lineno})"
        kind = "memory" if isinstance(error, MemoryError) else "error"
        error.add_note("".join(["In a worker:\n", *traceback.format_tb(error.__traceback__)]))
        try:
            sent = pickle.loads(pickle.dumps(error))
        except Exception:
            sent = None
        return pickle.dumps(Failure(kind, message, monotonic() - began, sent))
