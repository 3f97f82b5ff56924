"""Learned local manifolds, after the atlas of Kingston et al. 2019.

What is learned: charts of where a constraint holds, around demonstrations. The paper's are tangent
planes from the constraint's Jacobian; these are curved, and fitted to valid states, so a test that
only passes or fails is enough. A wrong chart costs time: every motion is checked against the
constraint itself, and a share of the search ignores the charts.
"""

import functools
from collections.abc import Mapping, Sized
from typing import Any

import numpy as np

from mlsbmp._support.progress import track
from mlsbmp._support.values import generator, number, numbers, whole
from mlsbmp.errors import InputError, ModelError, shown
from mlsbmp.local_planners.constrained.charts import Chart, chart_around, term_count
from mlsbmp.models.network import Network
from mlsbmp.protocols import Array
from mlsbmp.robots.robot import Robot
from mlsbmp.verify.constraints import Constraint, constraint_of

MAX_CHARTS, MAX_STATES, MAX_DIMENSION = 2048, 1_000_000, 32
RADIUS = 0.04
"""A chart's default radius, as a share of the diagonal of the box around all states."""
_SPACING, _NEIGHBOURS = 0.8, 64  # The radii between charts, and the most states given to each.
_TRIALS = 1000  # The samples that the report is measured on.


def packed(chart: Chart) -> Array:
    """Return one row: the count of tangents, the radius, the centre, the axes and the bends."""
    d = len(chart.centre)
    row = np.concatenate([[chart.tangents, chart.radius], chart.centre, *chart.axes, *chart.bends])
    return np.pad(row, (0, row_length(d) - len(row)))


def unpacked(row: Array, d: int) -> Chart:
    """Return the chart that ``packed`` made a row of, in a space of d dimensions."""
    k, (centre, axes, bends) = int(row[0]), np.split(row[2:], [d, d + d * d])
    bends = bends[: term_count(k) * (d - k)].reshape(term_count(k), d - k)
    return Chart(centre, axes.reshape(d, d), bends, float(row[1]))


@functools.cache
def row_length(d: int) -> int:
    return 2 + d + d * d + max(term_count(k) * (d - k) for k in range(d + 1))


class Manifold(Network):
    """Learned charts of the states that keep a constraint. ``fit`` makes one.

    ``plan`` takes it as ``manifold=``. It is also a sampler, whose states lie on the charts.
    """

    name = "manifold"
    role = "manifold"
    inputs = "quadratic-charts-1"

    @classmethod
    def fit(
        cls, demonstrations: Any, constraint: Any, radius: float | None = None, seed: int = 0
    ) -> "Manifold":
        """Fit charts that cover some valid states.

        Args:
            demonstrations: (n, d) states; or a list of states, paths, results and trajectories.
            constraint: A function that tests a state, OMPL's ``Constraint``, or a problem's
                ``constraint``. It is also asked about states up to a radius from the
                demonstrations.
            radius: The radius of a chart, in the states' unit. By default it is 4% of the diagonal
                of the box around all states.
            seed: Seeds the states that the constraint is asked about.

        Raises:
            InputError: If the demonstrations are too few, differ in their dimension, or break the
                constraint.
        """
        from scipy.spatial import KDTree  # Kept off the start-up of planners.

        states, names = _states_in(demonstrations)
        d, rng = states.shape[1], np.random.default_rng(whole(seed, "seed"))
        if (kept := constraint_of(constraint, d)) is None:
            raise InputError("charts need the constraint that the demonstrations keep")
        _refuse_broken(states, names, kept)
        states = rng.permutation(np.unique(states, axis=0))
        if len(states) < 2 * (d + 1):
            reason = f"they have {len(states)} different states, and charts in {d} dimensions"
            raise InputError(f"too few demonstrations: {reason} need at least {2 * (d + 1)}")
        size = RADIUS * float(np.linalg.norm(np.ptp(states, axis=0)))
        if not (size := size if radius is None else number(radius, "radius")) > 0:
            raise InputError(f"radius must be positive, got {radius!r}")
        tree, charts = KDTree(states), list[Chart]()
        centres = states[_cover(tree, _SPACING * size)]
        apart, nearest = np.full(len(centres), np.inf), np.zeros(len(centres), int)
        for _ in track(range(len(centres)), "Fitting charts"):  # Each starts from a neighbour.
            centre = centres[at := int(np.nanargmin(apart)) if charts else 0]
            far, near = tree.query(centre, np.arange(2, _NEIGHBOURS + 2))
            beside, apart[at] = charts[nearest[at]] if apart[at] < 3 * size else None, np.nan
            closer = (to_this := np.linalg.norm(centres - centre, axis=1)) < apart
            apart[closer], nearest[closer] = to_this[closer], len(charts)
            charts.append(chart_around(centre, states[near[far < size]], size, kept, rng, beside))
        details: dict[str, Any] = {"dimension": d, "robot": _identity(kept.robot), "report": {}}
        manifold = cls({"charts": np.array([packed(chart) for chart in charts])}, details, "")
        manifold.command = f"mlsbmp.Manifold.fit(demonstrations, constraint, {size:g}, {seed})"
        manifold.report.update(
            states=len(states),
            charts=len(charts),
            tangents=float(np.median([chart.tangents for chart in charts])),
            samples_that_keep_it=float(np.mean([*map(kept, manifold.sample(_TRIALS, rng))])),
        )
        return manifold

    @property
    def dimension(self) -> int:
        """How many numbers a state has."""
        return self.details["dimension"]

    def try_out(self) -> None:
        rows, d = self.arrays["charts"], whole(self.dimension, "its dimension")
        if not (
            d <= MAX_DIMENSION
            and rows.dtype == float
            and rows.shape[1:] == (row_length(d),)
            and 0 < len(rows) <= MAX_CHARTS
            and np.isin(rows[:, 0], np.arange(1, d + 1)).all()
            and "robot" in self.details
        ):
            raise ValueError("its charts do not fit its dimension")

    def check_fits(self, d: int, robot: Robot | None) -> None:
        """Raise a ``ModelError`` unless it is for states of d numbers, and for this robot."""
        if d != self.dimension:
            raise ModelError(f"the manifold is for states of {self.dimension} numbers, not {d}")
        fitted, other = self.details["robot"], _identity(robot)
        if fitted and other and fitted != other:
            raise ModelError(f"the manifold was fitted for {fitted}, not for {other}")

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Return (n, d) random states on the charts, which nearly keep the constraint.

        Args:
            n: How many.
            rng: The source of random numbers.
        """
        n, rng = whole(n, "n"), generator(rng)
        rows, d = self.arrays["charts"], self.dimension
        chosen, counts = np.unique(rng.integers(len(rows), size=n), return_counts=True)
        parts = (unpacked(rows[k], d).sample(m, rng) for k, m in zip(chosen, counts, strict=True))
        return rng.permutation(np.concatenate([np.empty((0, d)), *parts]))


def _identity(robot: Robot | None) -> str | None:
    return None if robot is None else robot.signature


def _states_in(given: Any) -> tuple[Array, list[tuple[int, int]] | None]:
    """Return all states, and if they came in paths, the path and waypoint of each."""
    entries = list(given.values()) if isinstance(given, Mapping) else given
    entries = [entries] if hasattr(entries, "joint_names") else entries
    if not (isinstance(entries, list | tuple | np.ndarray) and np.iterable(entries)):
        raise InputError(f"demonstrations are states, paths or results; got {shown(given)}")
    if not len(entries):
        raise InputError("too few demonstrations: there are none")
    for k, item in enumerate(entries):
        if not getattr(item, "solved", True):
            raise InputError(f"demonstration {k} is a result without a path: {item.message}")
    paths: list[Any] = [getattr(item, "path", getattr(item, "positions", item)) for item in entries]
    are_paths = [np.iterable(item) and any(map(np.iterable, item)) for item in paths]
    paths = [item if is_path else [item] for item, is_path in zip(paths, are_paths, strict=True)]
    if sum(len(item) for item in paths if isinstance(item, Sized)) > MAX_STATES:
        raise InputError(f"the demonstrations have more than the limit of {MAX_STATES:,} states")
    rows = [numbers(item, (None, None), f"demonstration {k}") for k, item in enumerate(paths)]
    for k, item in enumerate(rows):
        if item.shape[1] != rows[0].shape[1]:
            odd = f"number {k} has states of {item.shape[1]} numbers, and the first"
            raise InputError(f"inconsistent demonstrations: {odd} of {rows[0].shape[1]}")
    if not 0 < rows[0].shape[1] <= MAX_DIMENSION:
        raise InputError(f"a state has 1 to {MAX_DIMENSION} numbers, got {rows[0].shape[1]}")
    names = [(k, i) for k, item in enumerate(rows) for i in range(len(item))]
    return np.concatenate(rows), names if any(are_paths) else None


def _refuse_broken(states: Array, names: list | None, constraint: Constraint) -> None:
    if broken := [k for k, state in enumerate(states) if not constraint(state)]:
        first, fault = broken[0], constraint.fault(states[broken[0]], states[broken[0]])
        name = f"state {first}"
        if names:
            name = "waypoint {1} of demonstration {0}".format(*names[first])
        raise InputError(
            f"inconsistent demonstrations: {len(broken)} of {len(states)} states break the "
            f"constraint; at {name}, {fault.reason if fault else 'its test fails at times'}"
        )


def _cover(tree: Any, spacing: float) -> list[int]:
    """Return states that have all others within some distance, which grows until they are few."""
    while True:
        covered, chosen = np.zeros(tree.n, bool), []
        for k in range(tree.n):
            if not covered[k]:
                chosen.append(k)
                covered[tree.query_ball_point(tree.data[k], spacing)] = True
        if len(chosen) <= MAX_CHARTS:
            return chosen
        spacing *= 1.15
