"""An independent judge for the built-in systems: their equations in numpy, and shapely."""

import numpy as np

from mlsbmp.bench.map_judge import MapJudge
from mlsbmp.maps.map import Map
from mlsbmp.problem.base import Problem
from mlsbmp.problem.vehicle import VehicleProblem
from mlsbmp.protocols import Array


def _snake(state: Array, u: Array) -> Array:
    p, v = np.roll(np.ascontiguousarray(state).view(complex).reshape(2, 13), 6, axis=1)
    h, bending = 0.2 / 12, np.diff(np.eye(13), 2, axis=0)
    for _ in range(12):
        v[::4] += h * 28 * (u[::2] + 1j * u[1::2])
        v -= h * 700 * (bending.T @ (bending @ p))
        before, p = p, p + h * v / (1 + 12 * h)
        for first in (0, 1, 0, 1):
            link = p[first + 1 :: 2] - p[first:-1:2]
            pull = (1 - 0.1 / np.abs(link)) * link / 2
            p[first:-1:2] += pull
            p[first + 1 :: 2] -= pull
        v = (p - before) / h
    return np.roll([p, v], -6, axis=1).ravel().view(float)


def replay(problem: VehicleProblem, controls: Array) -> Array:
    states = [problem.start.copy()]
    for u in controls:
        states.append(states[-1] + 0.2 * u if len(u) == 2 else _snake(states[-1], u))
    return np.array(states)


def accepts(problem: VehicleProblem, controls: Array) -> bool:
    states, world = replay(problem, controls), problem.scene
    assert isinstance(world, Map)
    (places, radius), judge = (2, 0.15) if states.shape[1] == 2 else (26, 0.06), MapJudge(world)
    error = states[-1] - problem.goal
    return bool(
        np.abs(controls).max(initial=0) <= 1
        and np.abs(states[:, places:]).max(initial=0) <= 3
        and np.hypot(*error[:2]) + 1e-3 * np.linalg.norm(error[2:]) < problem.tolerance
        and not any(
            judge.touches(Problem.on_map(world, own[0], own[-1], radius), own)
            for own in np.split(states[:, :places], places // 2, axis=1)
        )
    )
