"""The problems, and any paths, that a user gives an arm's model to learn from."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from mlsbmp._support.values import numbers
from mlsbmp.collision.arm.proxy import ArmProxy
from mlsbmp.errors import InputError, located, shown
from mlsbmp.models.file import Arrays
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.protocols import Array
from mlsbmp.training.gradient_recipe import FruitlessError
from mlsbmp.training.variations import fault_at_an_end, varied
from mlsbmp.verify.check import check

_GRAZE = 0.025  # As a share of the span.
_AS_GIVEN = 0.25  # The share of examples that are a user's own path, if there are any.
_SOURCES = (
    "arm problems, each alone or paired with its path or result; a Robot, for generated problems; "
    "or an object with draw(rng) that returns one"
)


class ArmSource:
    """Draws problems for one robot.

    Args:
        source: Problems, which are varied; or an object with ``draw(rng)``.
        method: Names the model in messages.

    Attributes:
        draw: Returns a problem, given random numbers.
        first: One of those.
    """

    def __init__(self, source: Any, method: str) -> None:
        self._paths: list[tuple[ArmProblem, Array]] = []
        self._share = _AS_GIVEN
        self.draw = getattr(source, "draw", None) or self._varying(source, method)
        self.first = self.draw(np.random.default_rng(0))
        if not isinstance(self.first, ArmProblem):
            raise InputError(f"draw must return an arm problem, got {shown(self.first)}")

    def given_path(self, rng: np.random.Generator) -> tuple[ArmProblem, Array] | None:
        """Now and then, return one of the user's problems with its (n, d) path."""
        if self._paths and rng.random() < self._share:
            return self._paths[rng.integers(len(self._paths))]
        return None

    def _varying(self, source: Any, method: str) -> Callable[[np.random.Generator], ArmProblem]:
        entries = list(source.values()) if isinstance(source, Mapping) else source
        entries = entries if isinstance(entries, list | tuple) else [entries]
        pairs = [entry if isinstance(entry, list | tuple) else (entry, None) for entry in entries]
        if not pairs or not all(len(p) == 2 and isinstance(p[0], ArmProblem) for p in pairs):
            raise InputError(f"{method} learns from {_SOURCES}; got {shown(source)}")
        for k, (problem, path) in enumerate(pairs):
            with located(f"problem {k}"):
                if problem.robot.signature != pairs[0][0].robot.signature:
                    raise InputError("is for another robot, or other joints, than the first")
                if fault := fault_at_an_end(problem):
                    raise InputError(fault)
                if path is not None and getattr(path, "solved", True):
                    self._paths.append((problem, _fitting(problem, path)))
        if self._paths and not any(len(problem.scene) for problem, _ in pairs):
            self._share = 1.0  # The obstacles are in a checker that we cannot ask.
        return lambda rng: varied(pairs[rng.integers(len(pairs))][0], rng, sways=True)


def as_scene(found: list[Arrays], paths: int, tries: int) -> Arrays:
    """Join the examples of so many paths. If the tries gave fewer paths, those are repeated."""
    if not found:
        raise FruitlessError(f"none of {tries} problems could be solved: nothing to learn")
    found = (found * paths)[:paths]
    return {name: np.concatenate([rows[name] for rows in found]) for name in found[0]}


def _fitting(problem: ArmProblem, given: Any) -> Array:
    """Return a user's path or result as (n, d) states, or refuse one that is no solution."""
    path = numbers(getattr(given, "path", given), (None, len(problem.start)), "its path")
    begins = len(path) >= 2 and np.allclose(path[0], problem.start, atol=1e-3)
    if not (begins and problem.reaches(path[-1], 1e-3)):
        raise InputError("its path does not lead from its start to its goal")
    # Another planner's edges may graze an obstacle, which is repaired. Deeper contact is refused.
    states = np.concatenate([problem.space.along(a, b) for a, b in itertools.pairwise(path)])
    deepest = ArmProxy(problem.robot, problem.scene).from_obstacles(states).min()
    fault = check(problem.robot, problem.scene, path)
    if fault and deepest < -_GRAZE * problem.robot.skeleton.span:
        raise InputError(f"its path is not free: {fault.reason}")
    return path
