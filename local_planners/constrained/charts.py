"""One chart of a constraint's manifold, fitted to valid states around a point.

The leading principal directions of those states are its tangent basis. The offsets along the
others are a quadratic function of the tangent coordinates, by least squares.
"""

import functools
from dataclasses import dataclass

import numpy as np

from mlsbmp.protocols import Array
from mlsbmp.verify.constraints import Constraint

_THIN = 0.3  # A direction with less spread than this share of the widest is a normal one.
_GAP = 2.5  # With no greater ratio between two spreads, valid states fill the space.
_SWEEPS, _SETTLING = 100, 10  # Of the random walk: the most steps, and the least once it is wide.
_ROUNDS, _STRETCH = 6, 1.6  # Rounds of refining, and how much farther out each draws its states.
_COUNT, _MEMORY = 2, 2  # The states of a round for each term of the fit, and the rounds kept.
_ACCURATE, _USABLE = 0.75, 0.3  # A chart is so, if this share of its states is valid.
_triangle = functools.cache(np.tril_indices)


def term_count(k: int) -> int:
    return (k + 1) * (k + 2) // 2


def _terms(u: Array) -> Array:
    """Return the products of each two among 1 and (n, k) coordinates, row by row of a triangle."""
    factors, (i, j) = np.column_stack([np.ones(len(u)), u]), _triangle(u.shape[1] + 1)
    return factors[:, i] * factors[:, j]


@dataclass(frozen=True)
class Chart:
    """A curved patch of a manifold with k dimensions, in a space with d.

    Attributes:
        centre: The (d,) state at its middle.
        axes: (d, d) orthonormal rows: k tangents, and then the normals.
        bends: (terms, d - k) coefficients, from the products of the tangent coordinates to the
            normal ones.
        radius: The distance from the centre within which it was fitted. All coordinates are in
            units of it.
    """

    centre: Array
    axes: Array
    bends: Array
    radius: float

    @property
    def tangents(self) -> int:
        return len(self.axes) - self.bends.shape[1]

    @classmethod
    def fitted(cls, states: Array, centre: Array, radius: float, k: int | None = None) -> "Chart":
        """Fit a chart to (n, d) valid states. By default each wide direction is a tangent."""
        offsets = (states - centre) / radius
        spreads, axes = _principal(offsets - offsets.mean(axis=0))
        k = k or max(int((spreads > _THIN * spreads[0]).sum()), 1)
        terms = _terms(offsets @ axes[:k].T)
        if len(states) < 2 * terms.shape[1]:  # So few would fit any curve.
            terms *= _triangle(k + 1)[1] == 0
        square = terms.T @ terms
        square += np.diag(1e-4 * np.diag(square) + 1e-18)
        bends = np.linalg.solve(square, terms.T @ offsets @ axes[k:].T)
        return cls(centre, axes, bends.astype(float), radius)

    def at(self, u: Array) -> Array:
        """Return the states with (n, k) tangent coordinates."""
        return self.centre + self.radius * np.hstack([u, _terms(u) @ self.bends]) @ self.axes

    def coordinates(self, states: Array) -> Array:
        """Return the (n, k) tangent coordinates of (n, d) states."""
        return (states - self.centre) @ self.axes[: self.tangents].T / self.radius

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        return self.at(_ball(n, self.tangents, rng))


def _ball(n: int, k: int, rng: np.random.Generator) -> Array:
    """Return n uniform points in the unit ball of k dimensions."""
    points = rng.normal(size=(n, k + 2))
    return points[:, :k] / np.linalg.norm(points, axis=1, keepdims=True)


def _kept(states: Array, constraint: Constraint) -> Array:
    return states[np.array([constraint(state) for state in states], bool)]


def _principal(offsets: Array) -> tuple[Array, Array]:
    """Return the spreads of some offsets, widest first, and their directions as rows."""
    variances, axes = np.linalg.eigh(offsets.T @ offsets / len(offsets))
    return np.sqrt(variances[::-1].clip(0)), axes.T[::-1].copy()


def chart_around(
    centre: Array,
    known: Array,
    radius: float,
    constraint: Constraint,
    rng: np.random.Generator,
    neighbour: Chart | None = None,
) -> Chart:
    """Fit a chart at a valid state, to known ones nearby and to more that turn out valid."""
    d = len(centre)
    batch, cloud = max(2 * term_count(min(d - 1, 5)), 6 * d), np.vstack([centre, known])
    if constraint.projects:
        tried = centre + radius * _ball(batch + term_count(d), d, rng)
        cloud = np.vstack([cloud, tried[[constraint.project(state) for state in tried]]])
        near = np.linalg.norm(cloud - centre, axis=1) < 1.5 * radius
        return Chart.fitted(cloud[near], centre, radius)
    chart = None
    if neighbour is not None:  # Its bends hold for a while beyond it.
        u = neighbour.coordinates(centre[None])
        tried = u + _ball(batch, neighbour.tangents, rng) * rng.uniform(0.1, 0.7, (batch, 1))
        kept = _kept(neighbour.at(tried) + centre - neighbour.at(u), constraint)
        if len(kept) > d:
            nearby = np.vstack([cloud, kept])
            chart = _refined(centre, nearby, radius, neighbour.tangents, constraint, rng)
    if chart is None or not chart[1]:
        cloud = np.vstack([cloud, walked := _random_walk(centre, radius, batch, constraint, rng)])
        spreads = _principal(walked - walked.mean(axis=0))[0] + 1e-300
        gaps = np.append(spreads[:-1] / spreads[1:], _GAP)
        chart = _refined(centre, cloud, radius, int(gaps.argmax()) + 1, constraint, rng)
    return chart[0]


def _random_walk(
    centre: Array, radius: float, count: int, constraint: Constraint, rng: np.random.Generator
) -> Array:
    """Return valid states that have spread out from one, by steps as wide as their own cloud.

    Demonstrations are curves, which need not span the manifold, so this finds its directions.
    """
    d, states, full = len(centre), np.tile(centre, (count, 1)), 0
    for sweep in range(_SWEEPS):
        offsets = states - states.mean(axis=0)
        steps = rng.normal(size=(count, count)) @ offsets / count**0.5
        # Some steps are of any size and direction, since a cloud cannot widen where it is flat.
        wild = 10 ** rng.uniform(-4, -1, (count, 1)) * rng.normal(0, radius, (count, d))
        wild *= rng.random((count, 1)) < (1.0 if sweep < 3 else 0.1)
        tried = states + steps * rng.uniform(0.3, 1.3, (count, 1)) + wild
        for k in np.flatnonzero(np.linalg.norm(tried - centre, axis=1) < radius / 2):
            states[k] = tried[k] if constraint(tried[k]) else states[k]
        full += _principal(offsets)[0][0] > radius / 6
        if full > _SETTLING + sweep // 3:
            break
    return states


def _chord(state: Array, way: Array, constraint: Constraint) -> tuple[Array, Array]:
    """Return the middle of the valid stretch through a state along ``way``, and half that stretch.

    It is found by bisection, up to ``way`` on either side.
    """
    ends = []
    for direction in (way, -way):
        low, high = -12.0, 0.0
        for _ in range(6):
            power = (low + high) / 2
            low, high = (power, high) if constraint(state + direction * 2**power) else (low, power)
        ends.append(state + direction * 2**low)
    return (ends[0] + ends[1]) / 2, (ends[0] - ends[1]) / 2


def _centred(states: Array, halves: list[Array], constraint: Constraint) -> Array:
    """Move valid states toward the middle of the band in which the constraint holds.

    Otherwise the states that were drawn on a chart would only confirm that chart.
    """
    for share in (0.45, 0.25):
        for half in halves:
            ahead = [constraint(state) for state in states + 0.85 * half]
            behind = [constraint(state) for state in states - 0.85 * half]
            states = states + share * half * np.subtract(ahead, behind, dtype=float)[:, None]
    return states


def _refined(
    centre: Array,
    cloud: Array,
    radius: float,
    k: int,
    constraint: Constraint,
    rng: np.random.Generator,
) -> tuple[Chart, bool]:
    """Fit a chart to valid states, which are drawn on it ever farther out. Say if it is usable."""
    count, right, middle, halves = _COUNT * term_count(k) + 8, 0.0, centre, list[Array]()
    normals = Chart.fitted(cloud, centre, radius, k).axes[k:]
    for normal in (*normals[:-1], *normals[::-1]):
        middle, half = _chord(middle, normal * radius, constraint)
        halves = [*halves, half][-len(normals) :]
    cloud = _centred(cloud[-count:], halves, constraint)
    for _ in range(_ROUNDS):
        chart = Chart.fitted(cloud, centre, radius, k)
        reach = np.minimum(_STRETCH * chart.coordinates(cloud).std(axis=0) * (k + 2) ** 0.5, 1)
        kept = _kept(chart.at(_ball(count, k, rng) * reach), constraint)
        if (right := len(kept) / count * reach.mean()) > _ACCURATE:
            break
        cloud = np.vstack([cloud, _centred(kept, halves, constraint)])[-_MEMORY * count :]
    return Chart.fitted(cloud, centre, radius, k), right > _USABLE
