"""``mlsbmp check``."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument, Option

from mlsbmp._support.path_file import read_controls, read_path
from mlsbmp._support.rounding import rounding_error
from mlsbmp.cli import arm_paths, map_options, options
from mlsbmp.cli.arm_options import CellOptions
from mlsbmp.cli.body_options import BodyOptions
from mlsbmp.cli.map_options import MaskOptions, ShapeOptions, VehicleOptions
from mlsbmp.errors import InputError
from mlsbmp.protocols import Array
from mlsbmp.robots.rigid_body import with_unit_quaternions
from mlsbmp.verify.check import map_fault
from mlsbmp.verify.validator import Fault

_DRIFT = 1e-3  # The rounding of stored controls adds up along a trajectory, but to less than this.


@options.grouped
def check(
    cell: CellOptions,
    free: BodyOptions,
    shape: ShapeOptions,
    masks: MaskOptions,
    vehicle: VehicleOptions,
    file: Annotated[
        Path | None,
        Argument(metavar="PATH", help="JSON with joint_names and waypoints, or ROS's points."),
    ] = None,
    path: Annotated[Path | None, Option(help="PATH, given as an option.")] = None,
    margin: options.Margin = 0.0,
    torque: Annotated[bool, Option(help="Hold a trajectory to the limits on effort.")] = True,
    map_file: map_options.MapFile = None,
    start: map_options.End = None,
    goal: map_options.End = None,
    as_json: options.Json = False,
) -> int:
    """Prove a path free, and a trajectory within the limits; or say where it fails."""
    if (source := file or path) is None or (file and path):
        raise InputError("give one path file to check")
    options.refuse_mixture(
        map_file, bool(cell), bool(shape or masks) or (start, goal) != (None, None)
    )
    if free:
        free.refuse(cell, masks, vehicle)
        problem, waypoints = free.with_path(cell, source)
        fault = problem.validator(margin).fault(with_unit_quaternions(waypoints))
    elif vehicle or start or goal:
        if cell or shape:
            raise InputError(map_options.VEHICLE_USAGE)
        driven = vehicle.problem(masks.map(map_file) if map_file else None, start, goal)
        names, waypoints, _ = read_path(source)
        if names != driven.robot.joint_names:
            raise InputError(f"{source}: has the columns {names}, not {driven.robot.joint_names}")
        states, fault = driven.replay(read_controls(source, driven.robot.dt), margin)
        fault = fault or _strays(waypoints, states)
    elif map_file:
        waypoints = map_options.read_waypoints(source, mobile := shape.robot())
        # As ``plan`` does, it lets a path leave a start that lies within the margin.
        fault = map_fault(mobile, masks.map(map_file), waypoints, margin, len(waypoints) > 1)
    elif cell.urdf:
        opened = arm_paths.open_in(cell, source)
        fault, waypoints = arm_paths.fault_of(opened, margin, torque), opened.waypoints
    else:
        raise InputError("give --robot and --scene, --body, --map, or --problem")

    if as_json:
        print(json.dumps({"valid": fault is None, "fault": fault and asdict(fault)}))
    elif fault:
        where = f"{fault.fraction:.1%} of the way from waypoint {fault.edge}"
        print(f"invalid: {fault.reason}, {where}")
    else:
        print(f"valid: {len(waypoints)} waypoints, proven free")
    return 1 if fault else 0


def _strays(waypoints: Array, states: Array) -> Fault | None:
    """Return where a file's waypoints leave the states that its controls lead through."""
    count = min(len(waypoints), len(states))
    gaps = np.abs(waypoints[:count] - states[:count]) - rounding_error(states[:count])
    wrong = gaps.max(axis=1) > _DRIFT
    if len(waypoints) == len(states) and not wrong.any():
        return None
    first = int(wrong.argmax()) if wrong.any() else count - 1
    return Fault("the controls do not lead through the waypoints", None, first)
