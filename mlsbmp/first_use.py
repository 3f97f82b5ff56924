"""Work that is done only once: where it is kept, and a mark so that experiments do not time it."""

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import platformdirs

UNWRITABLE = (
    "{} cannot be written, so each run repeats the work of first use; "
    "set MLSBMP_CACHE to a folder that can be"
)

count = 0
"""How often this process has begun such work."""

around: Callable[[], contextlib.AbstractContextManager] = contextlib.nullcontext
"""A worker puts here what lifts its deadline."""


def cache_folder() -> Path:
    """Return ``MLSBMP_CACHE``, or the user's cache folder."""
    return Path(os.environ.get("MLSBMP_CACHE") or platformdirs.user_cache_dir("mlsbmp"))


@contextlib.contextmanager
def working() -> Iterator[None]:
    global count
    count += 1
    with around():
        yield
