"""Proving curves in joint space free.

A Bezier curve lies in the hull of its control points, and so in a tube around its chord. A curve is
halved until that tube is thin, and then the verifier proves the tube.
"""

from dataclasses import replace

import numpy as np

from mlsbmp.protocols import Array
from mlsbmp.timing.trajectory import Trajectory
from mlsbmp.verify.constrained import under
from mlsbmp.verify.constraints import Constraint
from mlsbmp.verify.validator import Fault
from mlsbmp.verify.verifier import Verifier

THIN = 4e-5
"""The half width in each joint below which a tube is proven: 0.1 mm at a large arm's hand."""
_MOST_PIECES = 1_000_000


def _widths(controls: Array) -> Array:
    """Return the (n, d) half widths of tubes around (n, k, d) control points."""
    offsets = controls - controls[:, :1]
    chords = offsets[:, -1:]
    along = (offsets * chords).sum(axis=2) / ((chords**2).sum(axis=2) + 1e-300)
    return np.abs(offsets - along.clip(0, 1)[..., None] * chords).max(axis=1)


def halves(controls: Array) -> Array:
    """Return the (n, 2, k, d) control points of each curve's halves, after de Casteljau."""
    first, second = list[Array](), list[Array]()
    while controls.shape[1]:
        first.append(controls[:, 0])
        second.insert(0, controls[:, -1])
        controls = (controls[:, :-1] + controls[:, 1:]) / 2
    return np.stack([np.stack(first, axis=1), np.stack(second, axis=1)], axis=1)


def curve_fault(
    validator: Verifier, constraint: Constraint | None, controls: Array, thin: float = THIN
) -> Fault | None:
    """Return the first fault of consecutive Bezier curves, given (n, k, d) control points."""
    begins, spans = np.arange(len(controls), dtype=float), np.ones(len(controls))
    while (thick := (widths := _widths(controls)).max(axis=1) > thin).any():
        if len(controls) > _MOST_PIECES:
            return Fault("it swings too wildly to be proven", None, int(begins[thick][0]))
        places = np.repeat(np.arange(len(controls)), 1 + thick)
        parts, split = halves(controls[thick]).reshape(-1, *controls.shape[1:]), thick[places]
        controls, begins, spans = controls[places], begins[places], spans[places]
        controls[split], spans[split] = parts, spans[split] / 2
        begins[split] += spans[split] * (np.arange(len(parts)) % 2)
    path = np.concatenate([controls[:, 0], controls[-1:, -1]])
    fault = validator.limit_fault(controls.reshape(-1, path.shape[1]))
    if fault:
        fault = replace(fault, edge=(fault.edge + round(fault.fraction)) // controls.shape[1])
    fault = fault or validator.tube_fault(path, widths)
    for k in range(fault.edge if fault else len(widths)) if constraint else ():
        if constraint and (broken := constraint.tube_fault(path[k], path[k + 1], widths[k])):
            fault = replace(broken, edge=k)
            break
    if fault is None:
        return None
    edge = int(begins[fault.edge])
    fraction = float(begins[fault.edge] - edge + fault.fraction * spans[fault.edge])
    return replace(fault, edge=edge, fraction=fraction)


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
    positions = trajectory.positions
    fault = under(validator, constraint, positions.shape[1]).fault(positions)
    for controls in interpolations(trajectory):
        fault = fault or curve_fault(validator, constraint, controls)
    return fault
