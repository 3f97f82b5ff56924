"""The curves that controllers draw through a trajectory's points, and their proof."""

import numpy as np

from mlsbmp.protocols import Array
from mlsbmp.timing.trajectory import Trajectory
from mlsbmp.verify.constrained import under
from mlsbmp.verify.constraints import Constraint
from mlsbmp.verify.tubes import CurveProver
from mlsbmp.verify.validator import Fault
from mlsbmp.verify.verifier import Verifier


def halves(controls: Array) -> Array:
    """Return the (n, 2, k, d) control points of each curve's halves, after de Casteljau."""
    first, second = list[Array](), list[Array]()
    while controls.shape[1]:
        first.append(controls[:, 0])
        second.insert(0, controls[:, -1])
        controls = (controls[:, :-1] + controls[:, 1:]) / 2
    return np.stack([np.stack(first, axis=1), np.stack(second, axis=1)], axis=1)


def in_a_row(controls: Array) -> Array:
    """Return the (n, k, d) control points of joined curves as rows, with each joint once."""
    return np.concatenate([controls[:, :-1].reshape(-1, controls.shape[2]), controls[-1, -1:]])


def interpolations(trajectory: Trajectory) -> list[Array]:
    """Return the Bezier control points of the curves that controllers draw through a trajectory.

    Those are the cubics, if it has velocities; and the quintics, if its accelerations make them
    differ.
    """
    q, v, a = trajectory.positions, trajectory.velocities, trajectory.accelerations
    if v is None or len(q) < 2:
        return []
    h = np.diff(trajectory.times)[:, None]
    cubic = np.stack([q[:-1], q[:-1] + v[:-1] * h / 3, q[1:] - v[1:] * h / 3, q[1:]], axis=1)
    if a is None:
        return [cubic]
    bends = [a[:-1] * h**2, a[1:] * h**2]
    if np.abs(np.stack(bends, axis=1) - 6 * np.diff(cubic, 2, axis=1)).max() < 1e-9:
        return [cubic]
    out, back = v[:-1] * h / 5, v[1:] * h / 5
    first = q[:-1], q[:-1] + out, q[:-1] + 2 * out + bends[0] / 20
    return [cubic, np.stack([*first, q[1:] - 2 * back + bends[1] / 20, q[1:] - back, q[1:]], 1)]


def trajectory_fault(
    validator: Verifier, constraint: Constraint | None, trajectory: Trajectory
) -> Fault | None:
    """Prove the lines, cubics and quintics that ROS's controllers draw between its points.

    Its columns must be in the order of the robot's joints.
    """
    positions, curves = trajectory.positions, interpolations(trajectory)
    lines = under(validator, constraint, positions.shape[1])
    fault = validator.limit_fault(positions) or lines.fault(positions[: 1 if curves else None])
    for controls in curves:
        prover = CurveProver(validator, constraint)
        fault = fault or prover.fault(in_a_row(controls), controls.shape[1] - 1)
    return fault
