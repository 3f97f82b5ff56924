"""A start that is moving: the stop from it, and the motion that takes over from that stop."""

from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from mlsbmp._support.values import instance, non_negative, number
from mlsbmp.collision.arm.proxy import ArmProxy
from mlsbmp.planners.core.solving import unsolved
from mlsbmp.planners.motion.quickest import Motion
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.problem.endpoints import Refusal
from mlsbmp.protocols import Array
from mlsbmp.result import Result, Stats, Status
from mlsbmp.timing.braking import braking, overlapped
from mlsbmp.timing.curves import trajectory_fault
from mlsbmp.timing.limits import Limits, limits_of, timing_options
from mlsbmp.timing.splines import bezier_points, joint_past, trajectory_of
from mlsbmp.timing.trajectory import Trajectory
from mlsbmp.verify.constrained import under
from mlsbmp.verify.tubes import CurveProver
from mlsbmp.verify.validator import Fault
from mlsbmp.verify.verifier import Verifier

_SWERVES, _SWERVE = 24, 0.01  # The most steps aside, and their length as a share of the span.
_MEASURED = 1.02  # A start may be so far past the robot's own limits, as an encoder has noise.
_KEPT = 0.7  # The share of its clearance that a stop has to keep when a motion is added to it.


class Brake(NamedTuple):
    """A proven stop from a problem's start.

    Attributes:
        controls: The control points of its spline.
        prover: What has proven it.
        limits: What it keeps.
        clearance: The clearance that it keeps.
    """

    controls: Array
    prover: CurveProver
    limits: Limits
    clearance: float

    @classmethod
    def of(
        cls, problem: ArmProblem, velocity: Any, acceleration: Any, limits: Limits
    ) -> "Brake | Refusal | None":
        """Return the stop from the joints' rates, or why there is none; None at rest."""
        robot, state = problem.robot, np.zeros((3, len(problem.start)))
        state[0] = problem.start
        for row, given, what in ((1, velocity, "velocity"), (2, acceleration, "acceleration")):
            state[row] = 0.0 if given is None else robot.state(given, f"start_{what}")
        if not state[1:].any():
            return None
        verifier = Verifier(robot, problem.scene, problem.margin)
        verifier.begin_at(problem.start, problem.comfort)
        if fault := under(verifier, problem.constraint, len(state[0])).state_fault(state[0]):
            return Refusal.of_end("start", fault)
        own = np.array(robot.template.motion_limits[:2])
        kept = limits.widened_for(state) if (abs(state[1:]) <= _MEASURED * own).all() else limits
        if isinstance(controls := braking(state, limits, kept, robot.joint_names), str):
            return Refusal(Status.TOO_FAST, f"start: {controls}")
        brake = cls(controls, CurveProver(verifier, problem.constraint), kept, 0.0)
        if fault := brake._fault(controls):
            if (swerved := brake._swerved(problem, fault)) is None:
                return _too_fast(fault)
            controls = swerved
        return brake._replace(controls=controls, clearance=verifier.clearance)

    def _swerved(self, problem: ArmProblem, fault: Fault | None) -> Array | None:
        """Return a free stop in which the joints that have time steer away from the contacts."""
        proxy, limits, count = (
            ArmProxy(problem.robot, problem.scene),
            self.limits,
            len(self.controls),
        )
        shares = np.clip((np.arange(count) - 2) / max(count - 5, 1), 0.0, 1.0)
        shares = shares - np.sin(2 * np.pi * shares) / (2 * np.pi)
        offset, is_free = np.zeros(len(problem.start)), np.ones(len(problem.start), bool)
        for _ in range(_SWERVES):
            assert fault
            slope = proxy.gradient(self.prover.tight_state[None])[0] * is_free
            if not (square := slope @ slope) > 1e-6:
                return None
            step = slope * (
                _SWERVE * problem.robot.model.span / square / max(shares[fault.edge + 2], 0.2)
            )
            controls = self.controls + np.outer(shares, offset + step)
            if (joint := joint_past(controls, limits.rates, limits.period)) >= 0:
                is_free[joint] = False
            elif not limits.allows(controls):
                return None
            elif fault := self._fault(controls):
                offset += step
            else:
                return controls
        return None

    def _fault(self, controls: Array) -> Fault | None:
        self.prover.verifier.restore()
        return self.prover.fault(bezier_points(controls), 3)

    def before(self, motion: Motion) -> tuple[Array, Array, float]:
        """Return the control points, their places and the clearance of it and then a motion."""
        controls, places, lines = motion.draft.controls, motion.draft.places, motion.course.lines
        most = int(np.searchsorted(places, lines[0][0] - 1)) - 3 if lines else len(controls)
        least, verifier = min(self.clearance, motion.clearance), self.prover.verifier
        for head, overlap in overlapped(self.controls, controls, most, self.limits):
            if not overlap:
                break
            if not self._fault(head) and verifier.clearance >= _KEPT * least:
                least = min(verifier.clearance, motion.clearance)
                break
        places = np.concatenate([np.full(len(head) - 3, -1.0), places[overlap:]])
        return np.concatenate([head[:-3], controls[overlap:]]), places, least


def _too_fast(fault: Fault) -> Refusal:
    return Refusal(Status.TOO_FAST, f"start: before the robot can stop, {fault.reason}")


def plan_stop(
    problem: ArmProblem,
    trajectory: Trajectory,
    at: float,
    limits: Any = None,
    *,
    margin: float = 0.0,
    **options: Any,
) -> Result:
    """Bring an arm to rest from some moment of a trajectory, and prove that motion.

    It brakes at once if that is free. Otherwise it keeps to the trajectory for as long as need be,
    so there is always a stop in a scene that the trajectory is valid in.

    Args:
        problem: Gives the robot, the scene as it is now, and any constraint. Its ends are not used.
        trajectory: What the arm is following. It must have velocities.
        at: The moment, in the trajectory's seconds.
        limits: Limits besides the robot's, as in ``time_path``.
        margin: The clearance in metres to keep.
        **options: The other arguments of ``time_path`` that are limits, and ``period``.

    Returns:
        A result whose ``trajectory`` begins at that moment, with the time 0, and with the same
        position, velocity and acceleration. Its status is ``too_fast`` if every stop touches
        something or passes a limit.
    """
    began, robot = perf_counter(), instance(problem, ArmProblem, "problem").robot
    bounds = limits_of(robot, problem.scaling, limits, **timing_options(options))
    followed = instance(trajectory, Trajectory, "trajectory").ordered(robot.joint_names)
    times, at = followed.times, number(at, "at")
    state = np.array(followed.state_at(at := min(max(at, times[0]), times[-1])))
    verifier = Verifier(robot, problem.scene, non_negative(margin, "margin"))
    verifier.begin_at(state[0])
    refusal = None
    if fault := under(verifier, problem.constraint, len(state[0])).state_fault(state[0]):
        refusal = Refusal.of_end("start", fault)
    later, rows, count = times[times > at + 1e-6], [state], 0
    while not fault:
        rows += [np.array(followed.state_at(t)) for t in later[len(rows) - 1 : count]]
        stop = _ending(rows, np.array([at, *later[:count]]) - at, bounds, robot.joint_names)
        if isinstance(stop, str):
            refusal = refusal or Refusal(Status.TOO_FAST, f"start: {stop}")
        elif found := trajectory_fault(verifier, problem.constraint, stop):
            refusal, fault = refusal or _too_fast(found), found if found.edge < count else None
        else:
            fields: dict[str, Any] = problem.result_fields()
            fields |= {"margin": margin, "clearance": min(verifier.floors)}
            path, stats = stop.positions.copy(), Stats(perf_counter() - began)
            cost = problem.space.length(path)
            return Result(Status.SOLVED, "solved", path, cost, stats, trajectory=stop, **fields)
        if count == len(later):
            break
        count = min(count + 1 + count // 3, len(later))
    assert refusal
    return unsolved(problem, refusal, Stats(perf_counter() - began))


def _ending(rows: list[Array], times: Array, limits: Limits, names: list[str]) -> Trajectory | str:
    """Return some (3, d) states at their times, and then the stop from the last; or why not."""
    columns = np.swapaxes(rows, 0, 1)
    if rows[-1][1:].any():
        kept = limits.widened_for(rows[-1])
        if isinstance(controls := braking(rows[-1], limits, kept, names), str):
            return controls
        stop = trajectory_of(controls, names, kept.rates, kept.period)
        rest = np.array([stop.positions, stop.velocities, stop.accelerations])[:, 1:]
        columns, times = np.hstack([columns, rest]), np.append(times, times[-1] + stop.times[1:])
    return Trajectory(names, times, *columns)
