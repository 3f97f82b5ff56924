"""Keeping exceptions out of OMPL: one that passes through PRM aborts the process."""

import contextlib
import functools
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any

_SIGNALS = (signal.SIGINT, signal.SIGALRM, signal.SIGTERM)


class Guard:
    """Holds the first exception of the callbacks that it wraps, until OMPL has returned."""

    def __init__(self) -> None:
        self._errors: list[BaseException] = []

    @property
    def tripped(self) -> bool:
        return bool(self._errors)

    def call(self, function: Callable[..., Any], *arguments: Any) -> bool:
        """Return a function's answer as a real ``bool``; from the first exception on, False."""
        try:
            return not self._errors and bool(function(*arguments))
        except BaseException as error:
            self._errors.append(error)
            return False

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Run OMPL in the block, and raise afterwards.

        What Ctrl-C or a timer raises is held as well, since it can strike a callback before that
        has reached ``call``.
        """
        held = _SIGNALS if threading.current_thread() is threading.main_thread() else ()
        handlers = {kind: found for kind in held if callable(found := signal.getsignal(kind))}
        for kind, handler in handlers.items():
            signal.signal(kind, functools.partial(self.call, handler))
        try:
            yield
        finally:
            for kind, handler in handlers.items():
                signal.signal(kind, handler)
            if self._errors:
                raise self._errors.pop()
