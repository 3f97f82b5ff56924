"""Marking work that is done only once, which an experiment neither times nor calls a hang."""

import contextlib
from collections.abc import Callable, Iterator

count = 0
"""How often this process has begun such work."""

around: Callable[[], contextlib.AbstractContextManager] = contextlib.nullcontext
"""A worker puts here what lifts its deadline."""


@contextlib.contextmanager
def working() -> Iterator[None]:
    global count
    count += 1
    with around():
        yield
