"""Keeping exceptions out of OMPL: one that passes through PRM aborts the process."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any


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

        Ctrl-C is held as well, since it can strike a callback before that has reached ``call``.
        """
        handler = signal.getsignal(signal.SIGINT)
        if holding := callable(handler) and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, lambda *arguments: self.call(handler, *arguments))
        try:
            yield
        finally:
            if holding:
                signal.signal(signal.SIGINT, handler)
            if self._errors:
                raise self._errors.pop()
