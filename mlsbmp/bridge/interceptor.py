"""Stand-ins for a user's checker and validator, through which a running planner's questions pass.

Between runs they only pass questions on. None holds the ``SpaceInformation``. The collector cannot
see OMPL's hold on a validator, so that keeps no more than a weak reference to the user's code.
"""

import atexit
import contextlib
import math
import weakref
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any, Protocol

from ompl import base as ob

from mlsbmp.bridge.projections import keep_projection
from mlsbmp.bridge.slow_checks import SlowAnswers
from mlsbmp.bridge.spaces import Layout
from mlsbmp.bridge.user_checker import checker_function


class Listener(Protocol):
    """Answers a planner's questions in place of the user's objects."""

    def state_valid(self, state: Any) -> bool: ...

    def motion_valid(self, a: Any, b: Any, exact: Callable[[Any, Any], Any]) -> bool: ...

    def sample_valid(self, state: Any, uniform: Any) -> bool: ...


class CheckerInterceptor:
    """The stand-in checker. Making one installs it in a setup or a ``SpaceInformation``.

    Attributes:
        listener: Who answers while a planner runs.
        observer: Told the numbers of each state that the user's checker sees, and its answer.
        layout: Reads states for that; None between queries.
        slow_answers: Spares a slow checker the questions that it had in the last run of a planner.
        checks: How often the user's checker has been called.
        motion_checks: How often a motion validator of the user's has been.
        seconds: The time of those calls that went through ``timed``.
        is_quick: Whether the checker has proved too quick for lazy checks to pay.
        direct_until: Until when questions go straight to it, and nobody hears of its answers.
        direct_if_quick_until: What that becomes, once ``slow_answers`` prove needless.
    """

    def __init__(self, owner: Any, test: Callable[[Any], Any] | None = None) -> None:
        si = owner if isinstance(owner, ob.SpaceInformation) else owner.getSpaceInformation()
        self._test, original = test or checker_function(owner), si.getStateValidityChecker()
        self.listener: Listener | None = None
        self.observer: Callable[[list[float], bool], None] | None = None
        self.layout: Layout | None = None
        self.slow_answers: SlowAnswers | None = None
        self.checks = self.motion_checks = self._timed_checks = 0
        self.seconds, self.is_quick = 0.0, False
        self.direct_until = self.direct_if_quick_until = 0.0
        self._rejected: list[float] | None = None
        # The bindings report this entry to the collector as held by OMPL, which it will not be.
        vars(si).pop("_svc", None)
        # Only with a function for a checker can the collector free a setup that it refers to.
        is_function = type(original) is ob.StateValidityChecker
        owner.setStateValidityChecker(self.valid if is_function else _Checker(si, self, original))

    @classmethod
    def of(cls, owner: Any) -> "CheckerInterceptor":
        """Return the one that is installed, as for another planner in the space; or a new one."""
        holder = getattr(test := checker_function(owner), "__self__", None)
        holder = holder._interceptor if isinstance(holder, _Checker) else holder
        return holder if isinstance(holder, cls) else cls(owner, test)

    @contextlib.contextmanager
    def answered_by(self, listener: Listener) -> Iterator[None]:
        """Let a listener answer the questions that are asked in the block."""
        before, self.listener = self.listener, listener
        try:
            yield
        finally:
            self.listener = before

    def valid(self, state: Any) -> bool:
        if self.direct_until and perf_counter() < self.direct_until:
            self.checks += 1
            return bool(self._test(state))
        return self.exact(state) if self.listener is None else self.listener.state_valid(state)

    def exact(self, state: Any) -> bool:
        if self.slow_answers is None:  # The same as below, without two calls for each check.
            valid = bool(self._test(state))
            self.checks += 1
        else:
            valid = self.ask(self._counted_test, state)
        if self.layout is not None and (self.observer or not valid):
            values = self.layout.read(state)
            self._rejected = self._rejected if valid else values
            if self.observer:
                self.observer(values, valid)
        return valid

    def timed(self, state: Any) -> bool:
        """Ask the user's checker, whoever is listening, and count the time that it takes."""
        began = perf_counter()
        valid = bool(self._test(state))
        self.seconds += perf_counter() - began
        self.checks += 1
        self._timed_checks += 1
        if self.observer and self.layout:
            self.observer(self.layout.read(state), valid)
        return valid

    @property
    def all_checks(self) -> int:
        """The calls of the user's checker and motion validator."""
        return self.checks + self.motion_checks

    @property
    def seconds_a_check(self) -> float:
        """The mean time of the calls that went through ``timed``; infinite if there was none."""
        return self.seconds / self._timed_checks if self._timed_checks else math.inf

    def ask(self, test: Callable[..., Any], *states: Any) -> bool:
        """Put a question to the user's checker or validator."""
        if (answers := self.slow_answers) is None:
            return bool(test(*states))
        if answers.is_needless:
            self.slow_answers, self.direct_until = None, self.direct_if_quick_until
        return answers.ask(test, *states)

    def _counted_test(self, state: Any) -> Any:
        self.checks += 1
        return self._test(state)

    def keep_checks(self) -> None:
        """Keep the outcome of each check from now on, for an observer that is yet to be made."""
        kept = self._kept = list[tuple]()
        self.observer = lambda *check: kept.append(check)

    def report_to(self, observer: Callable[[list[float], bool], None]) -> None:
        """Tell an observer the outcome of each check: those that were kept, and all later ones."""
        for check in vars(self).pop("_kept", ()):
            observer(*check)
        self.observer = observer

    def last_rejected(self) -> list[float] | None:
        """Return, once, the last state that the user's checker rejected."""
        rejected, self._rejected = self._rejected, None
        return rejected

    def take_motions(self, si: Any, always: bool) -> None:
        """Stand in for the motion validator.

        OMPL's own asks the checker anyway, and gives KPIECE partial motions, so it stays if it can.
        """
        current = si.getMotionValidator()
        if isinstance(current, _Validator):
            current.interceptor = weakref.ref(self)
        elif always or not _is_ompls(current):
            si.setMotionValidator(_Validator(si, self, current))

    def release_motions(self, si: Any) -> None:
        """Put OMPL's own motion validator back, if that is what ours stands in for."""
        original = validator_in_force(si)
        if original is not si.getMotionValidator() and _is_ompls(original):
            si.setMotionValidator(original)
            set_up_again(si)

    def take_samples(self, si: Any) -> bool:
        """Stand in for the valid-state sampler, and say whether that is new.

        The old one still draws the share that is not learned.
        """
        uniform, interceptor = si.allocValidStateSampler(), weakref.ref(self)
        if isinstance(uniform, _Sampler):
            if uniform._interceptor() is self:
                return False
            uniform = uniform.uniform
        si.setValidStateSamplerAllocator(lambda si: _Sampler(si, interceptor, uniform))
        return True


def set_up_again(si: Any) -> None:
    """Set a space up if a stand-in has undone that, and keep its projection."""
    if not si.isSetup():
        keep_projection(si.getStateSpace())
        si.setup()


def _is_ompls(validator: Any) -> bool:
    return type(validator).__module__.startswith("ompl.")


def validator_in_force(si: Any) -> Any:
    """Return a space's motion validator, or the one that our stand-in forwards to."""
    validator = si.getMotionValidator()
    return validator.original if isinstance(validator, _Validator) else validator


class _Checker(ob.StateValidityChecker):
    def __init__(self, si: Any, interceptor: CheckerInterceptor, original: Any) -> None:
        super().__init__(si)
        self._interceptor, self._original = interceptor, original
        _objects.add(self)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("_interceptor", "_original"):
            super().__setattr__(name, value)
        else:
            setattr(self._original, name, value)

    def isValid(self, state: Any) -> bool:
        return self._interceptor.valid(state)

    def clearance(self, state: Any) -> float:
        return float(self._original.clearance(state))


_objects: weakref.WeakSet[_Checker] = weakref.WeakSet()


@atexit.register
def _let_go() -> None:
    """A checker's class leads through its module back to the setup, and OMPL reports a leak."""
    for checker in list(_objects):
        vars(checker._interceptor).clear()
        checker._original = None


class _Validator(ob.MotionValidator):
    def __init__(self, si: Any, interceptor: CheckerInterceptor, original: Any) -> None:
        super().__init__(si)
        self.interceptor, self.original = weakref.ref(interceptor), original
        self._is_ompls = _is_ompls(original)

    def checkMotion(self, a: Any, b: Any) -> bool:
        if (interceptor := self.interceptor()) is None:
            return bool(self.original.checkMotion(a, b))
        test = self.original.checkMotion if self._is_ompls else self._counted
        if interceptor.listener is None:
            return interceptor.ask(test, a, b)
        return interceptor.listener.motion_valid(a, b, test)

    def _counted(self, a: Any, b: Any) -> Any:
        if interceptor := self.interceptor():
            interceptor.motion_checks += 1
        return self.original.checkMotion(a, b)


class _Sampler(ob.ValidStateSampler):
    def __init__(
        self, si: Any, interceptor: Callable[[], CheckerInterceptor | None], uniform: Any
    ) -> None:
        super().__init__(si)
        self._interceptor, self.uniform, self._one_draw = interceptor, uniform, uniform
        if type(uniform) is ob.UniformValidStateSampler:
            # It draws until a state is valid, which would multiply its share among obstacles.
            self._one_draw = ob.UniformValidStateSampler(si)
            self._one_draw.setNrAttempts(1)

    def sample(self, state: Any) -> bool:
        if (interceptor := self._interceptor()) is None or interceptor.listener is None:
            return bool(self.uniform.sample(state))
        return interceptor.listener.sample_valid(state, self._one_draw)

    def sampleNear(self, state: Any, near: Any, distance: float) -> bool:
        return bool(self.uniform.sampleNear(state, near, distance))
