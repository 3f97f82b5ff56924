"""OMPL's own planners by name, on any test of states and motions."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from ompl import base as ob
from ompl import geometric as og
from ompl import util as ou

from mlsbmp.bridge.spaces import OmplSpace, box_space
from mlsbmp.protocols import Array

PLANNERS = tuple(
    name
    for name, member in vars(og).items()
    if isinstance(member, type) and issubclass(member, ob.Planner)
)


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed what OMPL builds in the block, and silence it: it logs reseeding as an error."""
    level = ou.getLogLevel()
    ou.setLogLevel(ou.LOG_NONE)
    try:
        ou.RNG.setSeed(seed % (2**32 - 1) + 1)  # It refuses 0.
        yield
    finally:
        ou.setLogLevel(level)


def drawn_seed(seed: int | None) -> int:
    """Return a given seed, or one from OMPL's random numbers, which ``RNG.setSeed`` governs."""
    return ou.RNG().uniformInt(0, 2**30) if seed is None else seed


def box_setup(bounds: Array, start: Any, goal: Any) -> Any:
    """Return a ``SimpleSetup`` in R^d that lacks only its checker and planner."""
    setup = og.SimpleSetup(box_space(bounds))
    setup.setStartAndGoalStates(
        *map(OmplSpace(setup.getSpaceInformation()).to_state, (start, goal))
    )
    return setup


class _Validator(ob.MotionValidator):
    def __init__(self, si: Any, test: Callable[..., bool]) -> None:
        super().__init__(si)
        self._test = test

    def checkMotion(self, a: Any, b: Any) -> bool:
        return self._test(a, b)


def stock_setup(name: str, bounds: Array, ends: Array, accepts: Callable[[Array], bool]) -> Any:
    """Return a setup with a stock planner, and a test of (1, d) states and (2, d) motions."""

    def test(*states: Any) -> bool:
        return accepts(np.array([state[0 : len(bounds)] for state in states]))

    setup = box_setup(bounds, *ends)
    si = setup.getSpaceInformation()
    setup.setStateValidityChecker(test)
    si.setMotionValidator(_Validator(si, test))
    setup.setPlanner(getattr(og, name)(si))
    setup.setup()  # An AORRTC that was never set up crashes when it is freed.
    return setup
