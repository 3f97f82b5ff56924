"""Making scenes on all cores. Each has its own seed, so the number of workers changes nothing."""

import multiprocessing
import signal
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

import numpy as np
from threadpoolctl import threadpool_limits

from mlsbmp.errors import InputError
from mlsbmp.progress import track
from mlsbmp.training.recipe import Arrays

_CHUNK = 8
_make: Callable[[int], Arrays]


def _start_worker(make: Callable[[int], Arrays]) -> None:
    global _make
    _make = make
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent winds the workers down.


def _work(index: int) -> Arrays:
    return _make(index)


def generate(make: Callable[[int], Arrays], count: int, workers: int, description: str) -> Arrays:
    """Return the arrays of ``make(0)`` to ``make(count - 1)``, stacked."""
    with threadpool_limits(1):
        if workers == 1:
            scenes = [make(index) for index in track(range(count), description)]
        else:
            # Forked, because a user's checker is seldom something that can be sent to a process.
            pool = ProcessPoolExecutor(
                workers, multiprocessing.get_context("fork"), _start_worker, (make,)
            )
            try:
                results = pool.map(_work, range(count), chunksize=_CHUNK)
                scenes = [next(results) for _ in track(range(count), description)]
            except BrokenProcessPool as error:
                raise InputError(
                    "the checker crashed in a forked process; try workers=1"
                ) from error
            finally:
                pool.shutdown(cancel_futures=True)
    return {name: np.stack([scene[name] for scene in scenes]) for name in scenes[0]}
