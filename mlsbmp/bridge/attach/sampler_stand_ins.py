"""Learned samples for a planner that is written in Python: its own samplers hand them out."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

from ompl import base as ob

from mlsbmp.bridge.attach.injectors import Injector
from mlsbmp.errors import InputError

_ALLOCATORS = ("allocStateSampler", "allocValidStateSampler")
_PATIENCE = 256  # Polls.


class SamplerSwapper(Injector):
    """``Injection.SWAP``."""

    _polls = _draws = 0

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        attributes, si = getattr(self._planner, "__dict__", {}), self._space.si
        self._stand_ins: list[_LearnedSampler] = []
        for name, value in attributes.items():
            if isinstance(value, ob.StateSampler | ob.ValidStateSampler):
                attributes[name] = self._around(value)
        for name in _ALLOCATORS:
            vars(si)[name] = functools.partial(self._allocate, getattr(si, name))
        try:
            yield
        finally:
            for name in _ALLOCATORS:
                del vars(si)[name]
            for name, value in attributes.items():
                if isinstance(value, _LearnedSampler):
                    attributes[name] = value.original
            for stand_in in self._stand_ins:  # The planner may keep one out of our sight.
                stand_in.swapper = None

    def before_draw(self) -> None:
        self._polls += 1
        if self._polls == _PATIENCE and not self._draws:
            raise InputError(
                f"no sample can reach {type(self._planner).__name__}; have it call sampleUniform "
                "on si.allocStateSampler() or sample on si.allocValidStateSampler(), allocated in "
                "solve or kept as an attribute; or use mlsbmp.planners.RRTConnect"
            )

    def fill(self, state: Any) -> bool:
        """Write a learned sample to a state, and say whether it was the turn of one."""
        self._draws += 1
        if (sample := self.draw()) is not None:
            self._space.write(state, sample)
        return sample is not None

    def fill_valid(self, state: Any, attempts: int) -> bool:
        """Write learned samples until one is valid. Give up at the uniform share's turn."""
        for _ in range(attempts):
            if not self.fill(state):
                break
            if self._space.si.isValid(state):
                return True
        return False

    def _allocate(self, allocate: Callable[[], Any]) -> "_LearnedSampler":
        return self._around(allocate())

    def _around(self, sampler: Any) -> "_LearnedSampler":
        self._stand_ins.append(stand_in := _LearnedSampler(self, sampler))
        return stand_in


class _LearnedSampler:
    """One of OMPL's samplers of states, or of valid states, with learned samples among its own."""

    def __init__(self, swapper: SamplerSwapper, original: Any) -> None:
        self.swapper: SamplerSwapper | None = swapper
        self.original = original

    def __getattr__(self, name: str) -> Any:
        return getattr(self.original, name)

    def sampleUniform(self, state: Any) -> None:
        if not (self.swapper and self.swapper.fill(state)):
            self.original.sampleUniform(state)

    def sample(self, state: Any) -> bool:
        if self.swapper and self.swapper.fill_valid(state, self.original.getNrAttempts()):
            return True
        return bool(self.original.sample(state))
