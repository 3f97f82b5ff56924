"""The timing of a path, beside toppra's."""

import numpy as np
import pytest
from scipy.interpolate import BPoly

import mlsbmp
from mlsbmp import Problem, Scene


@pytest.mark.parametrize("seed", range(6))
def test_the_duration_is_toppras(shelf, seed):
    toppra = pytest.importorskip("toppra")
    rng = np.random.default_rng(seed)
    ways = rng.normal(size=(4, 7))
    ways *= 0.5 / np.linalg.norm(ways, axis=1, keepdims=True)
    path = np.vstack([np.zeros(7), ways.cumsum(axis=0)])
    velocity, acceleration = rng.uniform(0.5, 2, 7), rng.uniform(1, 20, 7)
    problem = Problem.for_arm(shelf.robot, Scene(), path[0], path[-1])
    limits = {"velocity": velocity, "acceleration": acceleration, "period": 0.001}
    ours = mlsbmp.time_path(problem, path, path_tolerance=np.inf, **limits).duration

    # Edges of one length are rounded from middle to middle.
    ends = np.vstack([path[0], (path[1:] + path[:-1]) / 2, path[-1]])
    middles = np.vstack([(ends[0] + ends[1]) / 2, path[1:-1], (ends[-2] + ends[-1]) / 2])
    curve = BPoly([ends[:-1], middles, ends[1:]], [0, 0.5, 1.5, 2.5, 3.5, 4])

    class Curve(toppra.interpolator.AbstractGeometricPath):
        dof, path_interval = 7, np.array([0.0, 4.0])

        def __call__(self, at, order=0):
            return curve(at, order)

    kinds = toppra.constraint
    bounds = [
        kinds.JointVelocityConstraint(velocity),
        kinds.JointAccelerationConstraint(acceleration),
    ]
    solver = toppra.algorithm.TOPPRA(bounds, Curve(), gridpoints=np.linspace(0, 4, 2000))
    speeds = solver.compute_parameterization(0, 0)[1]
    assert ours == pytest.approx((2 * 4 / 1999 / (speeds[1:] + speeds[:-1])).sum(), rel=0.01)


def test_a_long_path_with_many_tight_corners(cube):
    zigzag = np.column_stack([np.linspace(-0.9, 0.9, 400), 0.01 * (np.arange(400) % 2)])
    problem = Problem.for_arm(cube, Scene(), zigzag[0], zigzag[-1])
    trajectory = mlsbmp.time_path(problem, zigzag, acceleration=5, jerk=200, path_tolerance=0.001)
    driven = trajectory.at(np.linspace(0, trajectory.duration, 40_000))
    assert max(np.linalg.norm(driven - corner, axis=1).min() for corner in zigzag) < 0.0011
    assert abs(np.diff(trajectory.accelerations, axis=0)).max() <= 2 + 1e-6
