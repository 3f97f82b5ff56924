"""Features of any geometric problem, from checks of single states.

The short probe makes about 60, along the line from start to goal and all over the space. They show
how much is blocked, and how thick the obstacles are. The long probe makes about 120 more in a run
that grows a tree from each end, as RRT does, but tests only a few states of each motion, so it
finds no path. It shows how tight the ends are and how far a search gets from them. Lengths are
shares of the space's extent, and the same problem always gets the same checks.

Results store these numbers, so a change to them is a new format of the results and of the model.
"""

import math
from collections.abc import Callable
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from mlsbmp.geometry.space import Space
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Array, never

PROBES = SHORT, LONG = "short", "long"

_ON_LINE, _UNIFORM, _IN_OBSTACLES, _FROM_ROOT, _EXTENSIONS = 12, 32, 8, 6, 8
_REACHES = 0.005 * 3.0 ** np.arange(5)  # Where an extension is tested, until a state is invalid.
_DEPTHS = np.array([0.05, 0.12])  # Where the way out of an obstacle is tested.


class ProbedFeatures(NamedTuple):
    """A problem's features, and the seconds that it took to find them.

    The last feature of the long probe is the logarithm of the seconds that one check takes.
    """

    features: list[float]
    seconds: float


class _OutOfTime(Exception):
    pass


def probe(
    problem: Problem, length: str, validator: Any = None, should_stop: Callable[[], bool] = never
) -> ProbedFeatures | None:
    """Return the features from one of the ``PROBES``; or None, if it is told to stop first.

    It is also None under dynamics or a constraint, where no motion leads to a uniform state.
    """
    if problem.kinodynamic or problem.constraint is not None:
        return None
    began, space, checks = perf_counter(), problem.space, list[float]()
    state_fault = (validator or problem.query_validator()).state_fault

    def is_free(state: Array) -> bool:
        if should_stop():
            raise _OutOfTime
        before = perf_counter()
        fault = state_fault(state)
        checks.append(perf_counter() - before)
        return not fault

    ends, targets = (problem.start, problem.goal), space.sample(_UNIFORM, np.random.default_rng(0))
    try:
        features = [*_along_line(space, *ends, is_free), *_all_over(space, targets, is_free)]
        if length == LONG:
            features += _searched(space, ends, targets[: _FROM_ROOT + _EXTENSIONS], is_free)
            features.append(math.log(sorted(checks)[len(checks) // 2] + 1e-9))
    except _OutOfTime:
        return None
    return ProbedFeatures([*map(float, features)], perf_counter() - began)


def _toward(space: Space, origin: Array, target: Array, reaches: Array) -> Array:
    """Return the states at some shares of the space's extent on the way to a target."""
    shares = reaches * ((space.extent or 1.0) / (space.distance(origin, target) or 1.0))
    return space.interpolate(origin, target, np.minimum(shares, 1.0))


def _all_over(space: Space, states: Array, is_free: Callable) -> list[float]:
    """Return the blocked share of some states, and of those at a few steps from blocked ones."""
    blocked = [state for state in states if not is_free(state)]
    pairs = zip(blocked[:_IN_OBSTACLES], states[::-1], strict=False)
    deep = [not is_free(q) for pair in pairs for q in _toward(space, *pair, _DEPTHS)]
    return [len(blocked) / len(states), sum(deep) / max(len(deep), 1)]


def _searched(space: Space, ends: tuple, targets: Array, is_free: Callable) -> list[float]:
    """Return what a tree from each end shows, with the tighter end first."""
    trees, views = zip(*(_grown(space, end, targets, is_free) for end in ends), strict=True)
    tight, loose = sorted(views, key=sum)
    sides = sum(views[0]) - sum(views[1]), sum(tight)  # A search with one tree minds the order.
    return [*tight, *loose, *sides, *_between(space, trees[0], trees[1], is_free)]


def _blocked(space: Space, a: Array, b: Array, count: int, is_free: Callable) -> list[bool]:
    inner = space.interpolate(a, b, (np.arange(count) + 0.5) / count)
    return [not is_free(state) for state in inner]


def _along_line(space: Space, start: Array, goal: Array, is_free: Callable) -> list[float]:
    """Return the line's blocked share, its obstacles, and its shorter and its longer free end."""
    blocked = _blocked(space, start, goal, _ON_LINE, is_free)
    entries = sum(now > before for before, now in zip([False, *blocked], blocked, strict=False))
    runs = ([*side, True].index(True) / _ON_LINE for side in (blocked, blocked[::-1]))
    return [sum(blocked) / _ON_LINE, entries, *sorted(runs)]


def _grown(
    space: Space, root: Array, targets: Array, is_free: Callable
) -> tuple[Array, list[float]]:
    """Return the nodes of a tree, and six numbers that are higher where it has more room."""
    extent, nodes, steps = space.extent or 1.0, [root], list[int]()
    points = space.embedded(targets)
    for k, target in enumerate(targets):
        if k in range(_FROM_ROOT, len(targets), 4):  # Four at a time, which saves calls of numpy.
            nearest = _gaps(points, space.embedded(np.array(nodes))).argmin(axis=1)
        origin = root if k < _FROM_ROOT else nodes[nearest[k]]
        states = _toward(space, origin, target, _REACHES)
        steps.append(next((n for n, q in enumerate(states) if not is_free(q)), len(states)))
        nodes += [states[steps[-1] - 1]] if steps[-1] else []
    first, later = steps[:_FROM_ROOT], steps[_FROM_ROOT:]
    farthest = max(space.distance(root, node) for node in nodes) / extent
    view = [sum(first) / _FROM_ROOT, max(first), sum(later) / _EXTENSIONS]
    most = len(_REACHES)  # The shares get the scale of the steps, since the views are added up.
    view += [most * (len(nodes) - 1) / len(steps), most * later.count(most) / _EXTENSIONS]
    return np.array(nodes), [*view, math.log2(1 + farthest / _REACHES[0])]


def _gaps(a: Array, b: Array) -> Array:
    """Return the (n, m) squared distances between two sets of points."""
    return np.square(a[:, None] - b).sum(axis=2)


def _between(space: Space, one: Array, other: Array, is_free: Callable) -> list[float]:
    """Return how near two trees have come, and how blocked the four shortest links are."""
    gaps = _gaps(space.embedded(one), space.embedded(other))
    rows = gaps.min(axis=1).argsort(kind="stable")[:4]
    links = [(one[row], other[gaps[row].argmin()]) for row in rows]
    blocked = [sum(_blocked(space, *link, 6, is_free)) / 6 for link in links]
    gap, direct = space.distance(*links[0]), space.distance(one[0], other[0])
    return [gap / (space.extent or 1.0), gap / (direct or 1.0), min(blocked), sum(blocked) / 4]
