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
_ROUNDS, _STRETCH, _WALL = 24, 1.5, 3.5
_ACCURATE = 0.8
_triangle = functools.cache(np.tril_indices)


def term_count(k: int) -> int:
    return (k + 1) * (k + 2) // 2


def _terms(u: Array) -> Array:
    """Return the products of each two among 1 and (n, k) coordinates, row by row of a triangle."""
    own, (i, j) = np.column_stack([np.ones(len(u)), u]), _triangle(u.shape[1] + 1)
    return own[:, i] * own[:, j]


@dataclass(frozen=True)
class Chart:
    """A curved patch.

    Attributes:
        centre: (d,).
        axes: (d, d) orthonormal rows: k tangents, and then the normals.
        bends: (terms, d - k) from the products of the tangent coordinates to the normal ones.
        radius: Within which it was fitted. All coordinates are in units of it.
    """

    centre: Array
    axes: Array
    bends: Array
    radius: float

    @property
    def tangents(self) -> int:
        return len(self.axes) - self.bends.shape[1]

    @classmethod
    def fitted(cls, states: Array, centre: Array, radius: float) -> "Chart":
        offsets = (states - centre) / radius
        centred = offsets - offsets.mean(axis=0)
        variances, axes = np.linalg.eigh(centred.T @ centred)
        k, axes = max(int((variances > _THIN**2 * variances[-1]).sum()), 1), axes.T[::-1].copy()
        terms = _terms(offsets @ axes[:k].T)
        square = terms.T @ terms
        ridge = 1e-4 * np.diag(np.diag(square)) + 1e-18 * np.eye(len(square))
        return cls(
            centre, axes, np.linalg.solve(square + ridge, terms.T @ offsets @ axes[k:].T), radius
        )

    def at(self, u: Array) -> Array:
        """Return the states with (n, k) tangent coordinates."""
        return self.centre + self.radius * np.hstack([u, _terms(u) @ self.bends]) @ self.axes

    def coordinates(self, states: Array) -> Array:
        return (states - self.centre) @ self.axes[: self.tangents].T / self.radius

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        return self.at(_ball(n, self.tangents, rng))


def _ball(n: int, k: int, rng: np.random.Generator) -> Array:
    points = rng.normal(size=(n, k + 2))
    return points[:, :k] / np.linalg.norm(points, axis=1, keepdims=True)


def _kept(states: Array, constraint: Constraint) -> Array:
    return states[[constraint(state) for state in states]]


def chart_around(
    centre: Array,
    known: Array,
    radius: float,
    constraint: Constraint,
    rng: np.random.Generator,
    neighbour: Chart | None = None,
) -> Chart:
    """Fit a chart at a valid state, to known ones nearby and to more that the constraint accepts.

    Demonstrations are curves, which do not span a manifold. So the cloud of valid states is made
    to grow, as in an evolution strategy, until the constraint stops it in every thin direction.
    """
    d = len(centre)
    batch, cloud = max(2 * term_count(min(d, 6)), 6 * d), np.vstack([centre, known])
    if constraint.projects:
        tried = centre + radius * _ball(batch + term_count(d), d, rng)
        cloud = np.vstack([cloud, tried[[constraint.project(state) for state in tried]]])
        near = np.linalg.norm(cloud - centre, axis=1) < 1.5 * radius
        return Chart.fitted(cloud[near], centre, radius)
    if neighbour is not None:
        u = neighbour.coordinates(centre[None])
        tried = u + _ball(batch, neighbour.tangents, rng) * rng.uniform(0.3, 1, (batch, 1))
        cloud = np.vstack(
            [cloud, _kept(neighbour.at(tried) + centre - neighbour.at(u), constraint)]
        )
    for _ in range(_ROUNDS):
        chart = Chart.fitted(cloud, centre, radius)
        u = chart.coordinates(cloud)
        residuals, reach = cloud - chart.at(u), np.sqrt((u**2).sum(axis=1).mean())
        variances, directions = np.linalg.eigh(residuals.T @ residuals / len(cloud))
        spreads = directions * np.sqrt(variances.clip(0))
        tried = chart.at(_ball(batch, chart.tangents, rng) * min(_STRETCH**2 * reach, 1.0))
        if (
            reach > 0.45
            and len(cloud) > 1.5 * batch
            and _is_done(chart, tried, spreads, constraint)
        ):
            break
        noise = rng.normal(size=(batch, d)) @ spreads.T * rng.uniform(0, 2 * _STRETCH, (batch, 1))
        wild = batch if len(cloud) < batch // 2 else batch // 6  # For directions with no spread.
        noise[:wild] += radius * 10 ** rng.uniform(-4, -0.5, (wild, 1)) * _ball(wild, d, rng)
        tried += noise
        tried = tried[np.linalg.norm(tried - centre, axis=1) < 1.3 * radius]
        cloud = np.vstack([cloud, _kept(tried, constraint)])[-2 * batch :]
    return Chart.fitted(cloud, centre, radius)


def _is_done(chart: Chart, tried: Array, spreads: Array, constraint: Constraint) -> bool:
    """Say whether a chart is right, and the constraint closes in on its thickest normal."""
    if chart.tangents < len(chart.axes):
        beyond = chart.at(np.zeros((1, chart.tangents))) + _WALL * spreads[:, -1] * [[1], [-1]]
        if len(_kept(beyond, constraint)):
            return False
    return len(_kept(tried[:10], constraint)) >= 10 * _ACCURATE
