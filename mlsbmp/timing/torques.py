"""Limits on the joints' torques: as terms for the timing, and as a verdict on a trajectory."""

import numpy as np

from mlsbmp.errors import InputError
from mlsbmp.protocols import Array
from mlsbmp.robots.dynamics import Dynamics
from mlsbmp.robots.robot import Robot
from mlsbmp.timing.grid import PathGrid
from mlsbmp.timing.trajectory import Trajectory
from mlsbmp.verify.validator import Fault

_HOLDING = 0.99  # The most of a limit that gravity may take, so that some is left to move with.
_RESERVE = 1.1  # On what moving takes. A joint at its very limit could not correct any error.
_STEP = 0.02  # Seconds. Differences over shorter times magnify the rounding of stored positions.
_SPARE = 1.005  # The factor allowed on a limit, for what rounding is left.


class OverloadError(InputError):
    """A joint is too weak to hold the robot and its load, somewhere on a path."""


class Torques:
    """A robot's masses, and its planned joints' (d,) ``efforts``."""

    def __init__(self, robot: Robot, dynamics: Dynamics, efforts: Array) -> None:
        self._robot, self._dynamics, self.efforts = robot, dynamics, efforts

    @classmethod
    def of(cls, robot: Robot, efforts: Array) -> "Torques | None":
        """Return them, unless the robot has no masses or no joint has a limit."""
        has_masses = robot.skeleton.urdf.inertias or any(x.mass for x in robot.loads.values())
        limited = has_masses and efforts.min() < np.inf
        return cls(robot, Dynamics.of(robot), efforts) if limited else None

    def shares(self, q: Array, v: Array, a: Array) -> Array:
        """Return the (n, d) shares of their limits that the joints need in (n, d) motions."""
        return np.abs(self._dynamics.torques(q, v, a)) / self.efforts

    def shares_with_reserve(self, q: Array, v: Array, a: Array) -> Array:
        """Return the same with a reserve for the controller, on top of what moving takes."""
        return self.shares(q, _RESERVE**0.5 * v, _RESERVE * a)

    def holding(self, states: Array) -> Array:
        """Return the (n, d) torques that hold (n, d) states.

        Raises:
            OverloadError: If a joint cannot give that and move too.
        """
        torques = self._dynamics.torques(states, still := np.zeros_like(states), still)
        if (shares := np.abs(torques) / self.efforts).max() > _HOLDING:
            row, joint = np.unravel_index(shares.argmax(), shares.shape)
            loads = [f"{x.name} of {x.mass:g} kg" for x in self._robot.loads.values() if x.mass]
            what = " with ".join(["the robot", *loads])
            cure = "" if loads else "; if its file is wrong about that, give torque=False"
            raise OverloadError(f"to hold {what}, {self._need(int(joint), shares[row])}{cure}")
        return torques

    def terms(self, grid: PathGrid) -> Array:
        """Return the torques along a path as ``reachability.quickest`` takes them."""
        states, firsts, seconds = grid.derivatives()
        by_push = self._dynamics.torques(states, np.zeros_like(states), firsts, 0.0)
        by_rate = self._dynamics.torques(states, firsts, seconds, 0.0)
        return np.concatenate(
            [_RESERVE * by_push, _RESERVE * by_rate, self.holding(states)], axis=1
        )

    def fault(self, trajectory: Trajectory) -> Fault | None:
        """Return the first place at which a trajectory in the robot's joint order needs too much.

        The accelerations that it states are judged, and those that its positions imply.
        """
        times, q = trajectory.times, trajectory.positions
        cases = [_by_differences(trajectory)]
        if trajectory.velocities is not None and trajectory.accelerations is not None:
            cases.append((times, q, trajectory.velocities, trajectory.accelerations))
        when = np.concatenate([case[0] for case in cases])
        shares = np.concatenate([self.shares(*case[1:]) for case in cases])
        if not (past := np.flatnonzero(shares.max(axis=1) > _SPARE)).size:
            return None
        first = past[when[past].argmin()]
        place = float(np.interp(when[first], times, np.arange(len(times))))
        edge = min(int(place), max(len(times) - 2, 0))
        return Fault(self._need(shares[first].argmax(), shares[first]), None, edge, place - edge)

    def _need(self, joint: int, shares: Array) -> str:
        name, most = self._robot.joint_names[joint], self.efforts[joint]
        return f"{name} needs an effort of {shares[joint] * most:.4g}, and its limit is {most:g}"


def _by_differences(trajectory: Trajectory) -> tuple[Array, Array, Array, Array]:
    """Return times some way apart, and the positions, velocities and accelerations at those."""
    times, q = trajectory.times, trajectory.positions
    if trajectory.velocities is None:
        kept = np.unique(times // _STEP, return_index=True)[1]
        kept = kept[np.diff(times[kept], prepend=-np.inf) >= _STEP / 2]
        times, q = times[kept], q[kept]
    else:
        count = int(min((times[-1] - times[0]) / _STEP, 16 * len(times))) + 1
        q = np.ascontiguousarray(trajectory.at(times := np.linspace(times[0], times[-1], count)))
    if len(times) < 3:
        return times, q, np.zeros_like(q), np.zeros_like(q)
    speeds = np.diff(q, axis=0) / np.diff(times)[:, None]
    pushes = 2 * np.diff(speeds, axis=0) / (times[2:] - times[:-2])[:, None]
    return times[1:-1], q[1:-1], (speeds[1:] + speeds[:-1]) / 2, pushes
