"""Work that is done on first use only, such as compiling kernels and fitting models.

This module says where its results are cached, and marks it so that experiments do not time it.
"""

import contextlib
import functools
import os
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from time import perf_counter

import platformdirs

count = 0
"""How often this process has begun first-use work."""
_seconds = 0.0

around: Callable[[], contextlib.AbstractContextManager] = contextlib.nullcontext
"""The context that first-use work runs in. A worker process sets one that lifts its deadline."""


def cache_folder() -> Path:
    """Return ``MLSBMP_CACHE``, or the user's cache folder."""
    return Path(os.environ.get("MLSBMP_CACHE") or platformdirs.user_cache_dir("mlsbmp"))


@functools.cache
def warn_unwritable(folder: Path) -> None:
    """Say once that a cache folder cannot be written."""
    cure = "set MLSBMP_CACHE to a folder that can be"
    reason = f"{folder} cannot be written, so each run repeats the work of first use"
    warnings.warn(f"{reason}; {cure}", stacklevel=1)


@contextlib.contextmanager
def working() -> Iterator[None]:
    """Mark a block as first-use work."""
    global count, _seconds
    count, began = count + 1, clock()
    try:
        with around():
            yield
    finally:
        _seconds += clock() - began  # Any such work inside the block has been taken off already.


def clock() -> float:
    """Return seconds from some moment, without those that first-use work has taken."""
    return perf_counter() - _seconds
