"""Shortening a trajectory: take steps out of it, and let the optimiser repair it."""

import numpy as np

from mlsbmp.local_planners.steering.shortcuts import cut_corners
from mlsbmp.local_planners.trajopt.optimiser import straight_states
from mlsbmp.planners.control.motion_tree import Rollout
from mlsbmp.planners.control.search import ControlSearch
from mlsbmp.protocols import Array

_FIRST_SHARE, _LARGEST_SHARE = 0.1, 0.2  # The share of the steps that is taken out evenly.
_FAILED_CUTS = 6  # After so many shortcuts in a row have failed, no more are tried.
_PAIRS = 200  # The pairs of states from which a shortcut is chosen.
_MARKS, _ALIKE = 12, 0.12  # In one class, so many points lie within this share of the length.
_TURNS = 8  # One in so many trajectories of a known class is shortened.


class HomotopyClasses:
    """The routes round the obstacles that trajectories have taken, told apart by their shape.

    Shortening takes far longer than searching. Spent on one class again and again, it would leave
    no time to find a better one.
    """

    def __init__(self) -> None:
        self._shapes, self._counts = np.empty((0, _MARKS), complex), list[int]()

    def is_due(self, trajectory: Rollout) -> bool:
        """Count a trajectory, and say whether its class is new or its turn has come."""
        points = trajectory.states[:, :2] @ [1, 1j]
        along = np.cumsum(np.abs(np.diff(points, prepend=points[0])))
        shape = np.interp(np.linspace(0, along[-1], _MARKS), along, points)
        gaps = np.abs(self._shapes - shape).max(axis=1)
        if gaps.min(initial=np.inf) > _ALIKE * along[-1]:
            self._shapes, self._counts = np.vstack([self._shapes, shape]), [*self._counts, 0]
            return True
        self._counts[gaps.argmin()] += 1
        return self._counts[gaps.argmin()] % _TURNS == 1


def shortened(search: ControlSearch, trajectory: Rollout) -> Rollout:
    """Cut out detours and run the whole in less time, in turns, until neither works."""
    query, share, failures = search.query, _FIRST_SHARE, 0
    can_steer = search.controllers and search.controllers.goal_controller.radius
    while can_steer and (found := _steered(search, trajectory)):
        trajectory = found
    while (steps := len(trajectory.controls)) > 1 and not (query.satisfied or query.budget.spent()):
        squeezes = share * steps >= 0.75
        if not squeezes and failures >= _FAILED_CUTS:
            break
        if failures < _FAILED_CUTS and (not squeezes or search.rng.random() < 0.5):
            guess = _cut(search, trajectory)
            found = guess and search.repair(guess, "shortcut")
            failures, share = (0, max(share, 2 / steps, 0.03)) if found else (failures + 1, share)
        else:
            guess = trajectory.resampled(steps - max(round(share * steps), 1))
            found = search.repair(guess, "shortcut")
            share = min(1.3 * share, _LARGEST_SHARE) if found else share / 2
        trajectory = found or trajectory
    return trajectory


def _steered(search: ControlSearch, trajectory: Rollout) -> Rollout | None:
    """Return a trajectory with the detours cut that the goal controller can cut, if any."""
    old, controller = (trajectory.states, trajectory.controls), search.controllers.goal_controller
    states, controls = map(np.empty_like, old)
    controller.random.state = search.rng.integers(2**63)
    steps = cut_corners(controller, search.propagator, search.clock, *old, states, controls)
    search.query.lap("shortcut")
    if search.query.satisfied or not 0 < (slower := steps + 1 + steps // 50) < 0.97 * len(controls):
        return None
    guess = Rollout(states[: steps + 1], controls[:steps])
    return search.repair(guess.resampled(slower), "shortcut")


def _cut(search: ControlSearch, trajectory: Rollout) -> Rollout | None:
    """Return a guess with a straight run for a stretch that is slow for how near its ends are."""
    states, steps, rng = trajectory.states, len(trajectory.controls), search.rng
    points = search.problem.space.embedded(states)
    step_length = np.quantile(np.linalg.norm(np.diff(points, axis=0), axis=1), 0.7) + 1e-12
    first = rng.integers(steps, size=_PAIRS)
    last = np.minimum(first + (steps ** rng.uniform(0.4, 1, _PAIRS)).astype(int), steps)
    apart = np.linalg.norm(points[last] - points[first], axis=1)
    needed = np.ceil(apart / step_length * rng.uniform(1, 1.5)) + 1
    saved = last - first - needed
    for k in np.argsort(-saved / np.sqrt(needed + 5) * rng.random(_PAIRS))[:12]:
        if saved[k] < 1:
            break
        run = straight_run(search, states[first[k]], states[last[k]], int(needed[k]))
        some = run.states[1 : -1 : 1 + len(run.states) // 12]
        if not any(map(search.validator.state_fault, some)):
            return trajectory.spliced(run, first[k], last[k])
    return None


def straight_run(search: ControlSearch, a: Array, b: Array, steps: int) -> Rollout:
    """Return a guess of evenly spaced states, with controls in the middle of their ranges."""
    vehicle = search.problem.robot
    controls = np.tile(vehicle.control_bounds.mean(axis=1), (steps, 1))
    return Rollout(straight_states(vehicle, a, b, steps), controls)
