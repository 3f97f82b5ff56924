"""Making a trajectory quicker: take steps out of it, and let the optimiser mend it."""

import numpy as np

from mlsbmp.local_planners.steering.shortcuts import cut_corners
from mlsbmp.local_planners.trajopt.optimiser import straight_states
from mlsbmp.planners.control.search import ControlSearch, Rollout
from mlsbmp.protocols import Array

_FIRST_SHARE, _LARGEST_SHARE = 0.1, 0.2  # Of the steps, taken out evenly.
_FAILED_CUTS = 6  # In a row, after which it is left as it is.
_PAIRS = 200
_MARKS, _SAME_WAY, _TURNS = 12, 0.12, 8  # Points along a way; as a share of its length.


class HomotopyClasses:
    """The ways round the obstacles that trajectories have taken.

    Quickening takes far longer than searching. Spent on one way again and again, it would leave no
    time to find a better one.
    """

    def __init__(self) -> None:
        self._shapes, self._counts = np.empty((0, _MARKS), complex), list[int]()

    def is_due(self, trajectory: Rollout) -> bool:
        """Count a trajectory, and say whether its way is new or its turn has come."""
        points = trajectory.states[:, :2] @ [1, 1j]
        along = np.cumsum(np.abs(np.diff(points, prepend=points[0])))
        shape = np.interp(np.linspace(0, along[-1], _MARKS), along, points)
        gaps = np.abs(self._shapes - shape).max(axis=1)
        if gaps.min(initial=np.inf) > _SAME_WAY * along[-1]:
            self._shapes, self._counts = np.vstack([self._shapes, shape]), [*self._counts, 0]
            return True
        self._counts[gaps.argmin()] += 1
        return self._counts[gaps.argmin()] % _TURNS == 1


def shortened(search: ControlSearch, trajectory: Rollout) -> Rollout:
    """Cut out detours and run the whole in less time, in turns, until neither works."""
    share, failures = _FIRST_SHARE, 0
    while (
        search.controllers
        and search.controllers.goal_controller.span
        and (found := _steered(search, trajectory))
    ):
        trajectory = found
    while len(trajectory.controls) > 1 and not (
        search.query.satisfied or search.query.budget.spent()
    ):
        steps, squeezes = len(trajectory.controls), share * len(trajectory.controls) >= 0.75
        if not squeezes and failures >= _FAILED_CUTS:
            break
        if failures < _FAILED_CUTS and (not squeezes or search.rng.random() < 0.5):
            guess = _cut(search, trajectory)
            found = guess and search.repair(guess, "shortcut")
            failures, share = (0, max(share, 2 / steps, 0.03)) if found else (failures + 1, share)
        else:
            found = search.repair(
                trajectory.resampled(steps - max(round(share * steps), 1)), "shortcut"
            )
            share = min(1.3 * share, _LARGEST_SHARE) if found else share / 2
        trajectory = found or trajectory
    return trajectory


def _steered(search: ControlSearch, trajectory: Rollout) -> Rollout | None:
    """Let the controller cut what detours it can."""
    old, goal_controller = (
        (trajectory.states, trajectory.controls),
        search.controllers.goal_controller,
    )
    states, controls = map(np.empty_like, old)
    goal_controller.random.state = search.rng.integers(2**63)
    steps = cut_corners(
        goal_controller, search.validator.propagator, search.clock, *old, states, controls
    )
    search.query.lap("shortcut")
    if search.query.satisfied or not 0 < (slower := steps + 1 + steps // 50) < 0.97 * len(controls):
        return None
    return search.repair(
        Rollout(states[: steps + 1], controls[:steps]).resampled(slower), "shortcut"
    )


def _cut(search: ControlSearch, trajectory: Rollout) -> Rollout | None:
    """Replace a stretch that is slow for how near its ends are, by a straight run."""
    states, controls, rng, space = (
        trajectory.states,
        trajectory.controls,
        search.rng,
        search.problem.space,
    )
    points = space.embedded(states)
    step_length = np.quantile(np.linalg.norm(np.diff(points, axis=0), axis=1), 0.7) + 1e-12
    first = rng.integers(len(controls), size=_PAIRS)
    last = np.minimum(
        first + (len(controls) ** rng.uniform(0.4, 1, _PAIRS)).astype(int), len(controls)
    )
    needed = (
        np.ceil(
            np.linalg.norm(points[last] - points[first], axis=1) / step_length * rng.uniform(1, 1.5)
        )
        + 1
    )
    saved = last - first - needed
    for k in np.argsort(-saved / np.sqrt(needed + 5) * rng.random(_PAIRS))[:12]:
        if saved[k] < 1:
            break
        run = straight_run(search, states[first[k]], states[last[k]], int(needed[k]))
        if not any(
            search.validator.state_fault(state)
            for state in run.states[1 : -1 : 1 + len(run.states) // 12]
        ):
            return Rollout(
                np.vstack([states[: first[k]], run.states, states[last[k] + 1 :]]),
                np.vstack([controls[: first[k]], run.controls, controls[last[k] :]]),
            )
    return None


def straight_run(search: ControlSearch, a: Array, b: Array, steps: int) -> Rollout:
    """Return a guess of evenly spaced states, with controls in the middle of their ranges."""
    vehicle = search.problem.robot
    controls = np.tile(vehicle.control_bounds.mean(axis=1), (steps, 1))
    return Rollout(straight_states(vehicle, a, b, steps), controls)
