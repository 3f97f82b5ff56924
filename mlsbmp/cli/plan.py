"""``mlsbmp plan``."""

import functools
import json
import sys
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Option

from mlsbmp import api, registry
from mlsbmp._support import files
from mlsbmp._support.option_text import read_parameters
from mlsbmp._support.scripts import Scripts
from mlsbmp.cli import map_options, options
from mlsbmp.cli.arm_options import CellOptions, GoalOptions, TimingOptions
from mlsbmp.cli.body_options import BodyOptions
from mlsbmp.cli.map_options import (
    MaskOptions,
    RouteOptions,
    ScenarioOptions,
    ShapeOptions,
    VehicleOptions,
)
from mlsbmp.errors import InputError
from mlsbmp.models.model import load_model
from mlsbmp.planners.core.choice import choose, is_default
from mlsbmp.planners.core.components import ROLES
from mlsbmp.planners.motion.entry import plan_motion
from mlsbmp.problem.base import Problem
from mlsbmp.result import Result


@options.grouped
def plan(
    cell: CellOptions,
    aim: GoalOptions,
    timing: TimingOptions,
    free: BodyOptions,
    shape: ShapeOptions,
    masks: MaskOptions,
    route: RouteOptions,
    scenario: ScenarioOptions,
    vehicle: VehicleOptions,
    map_file: map_options.MapFile = None,
    start: map_options.End = None,
    goal: map_options.End = None,
    out: Annotated[Path | None, Option(help="Write the path to this JSON file.")] = None,
    plot: Annotated[
        Path | None, Option(help="Draw the path to this PNG, SVG or PDF; a GIF animates a vehicle.")
    ] = None,
    planner: Annotated[
        str | None, Option(help="A name from 'mlsbmp list', or FILE.py:NAME.")
    ] = None,
    weights: Annotated[
        list[Path] | None, Option(help="A model from 'mlsbmp train', for the planner. Repeatable.")
    ] = None,
    parameter: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="See 'mlsbmp list PLANNER'. Repeatable."),
    ] = None,
    time_limit: options.TimeLimit = 5.0,
    iterations: Annotated[int | None, Option(help="The most samples to draw.")] = None,
    target_cost: Annotated[float | None, Option(help="Stop at a path that is this short.")] = None,
    suboptimality: Annotated[
        float | None, Option(help="For a search with a learned heuristic: its cost over the best.")
    ] = None,
    roadmap: Annotated[
        Path | None, Option(help="A file to keep the roadmap of a roadmap planner in.")
    ] = None,
    simplify: Annotated[
        bool | None, Option(help="Shorten the path; by default unless there is a --roadmap.")
    ] = None,
    margin: options.Margin = 0.0,
    clearance: Annotated[
        float | None,
        Option(help="What to keep where there is room: 0.01 m for an arm, 0.3 m on a map."),
    ] = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> int:
    """Plan a verified path: for an arm, a rigid body, a robot on a map, or a vehicle."""
    choice, inputs = planner, [*cell.files, *free.files, *scenario.files, *vehicle.files]
    inputs += [*masks.files, *(weights or [])]
    if planner and ".py:" in planner:
        choice = (scripts := Scripts())[planner]
        inputs.append(scripts.file(planner))
    elif not is_default(planner):  # A wrong name is refused before any file is read.
        _ = registry.PLANNERS[planner]
    if free:
        free.refuse(cell, aim, timing, shape, masks, route, scenario, vehicle, map_file)
    for_arm, has_ends = any((cell, aim, timing)), (start, goal) != (None, None)
    on_map = shape, masks, route, scenario, has_ends and not for_arm
    options.refuse_mixture(map_file, for_arm, any(on_map))
    inputs += map_options.map_files(map_file) if map_file else []
    _refuse_overwriting(inputs, [out, plot, roadmap, timing.trajectory, route.ros_path])
    if plot:
        from mlsbmp.viz.saving import picture_format

        picture_format(plot)

    problem: Any
    if free:
        problem = free.problem(cell, start, goal)
    elif vehicle:
        if for_arm or shape or route or scenario:
            raise InputError(map_options.VEHICLE_USAGE)
        problem = vehicle.problem(masks.map(map_file) if map_file else None, start, goal)
    elif map_file:
        problem = route.applied_to(
            scenario.problem(shape.robot(), masks.map(map_file), start, goal)
        )
    elif cell.urdf and (cell.request or aim.pose or goal):
        problem = aim.problem(cell, start, goal)
        if timing:
            timing.check()
    else:
        raise InputError(
            "give --robot, --scene and --request, or in its place --start, --link and --pose; "
            "--map, --start and --goal; --body; or --problem"
        )
    components = _components(weights or [])
    # Of a policy, lazy-prm can use the roadmap.
    policy = components.pop("edge_selector", None) if planner == "lazy-prm" else None
    if policy and not (roadmap and roadmap.exists()):
        components["roadmap"] = policy.roadmap
    elif roadmap:
        components["roadmap"] = _roadmap_in(roadmap, problem)
    if suboptimality is not None:
        components["suboptimality"] = suboptimality
    settings: dict[str, Any] = {"parameters": read_parameters(parameter), **components}
    settings |= {"iterations": iterations, "target_cost": target_cost, "simplify": simplify}
    settings |= {"margin": margin, "keep_tree": bool(plot)}
    planning: Any = functools.partial(plan_motion, **timing.arguments) if timing else api.plan
    result = planning(problem, choice, time_limit, seed, clearance=clearance, **settings)
    if roadmap and not components["roadmap"].is_empty:
        components["roadmap"].save(roadmap)
    if (timed := result.trajectory) and timing.trajectory:
        timed.save(timing.trajectory)
    if result and out:
        result.save(out)
    if result and route.ros_path:
        files.write(route.ros_path, json.dumps(problem.ros_path(result)).encode() + b"\n")
    if plot:
        chosen = choose(choice, components, None, problem)
        predicts = "sampler" in chosen.roles and not margin
        sampler = vars(chosen.bind(problem)).get("sampler") if predicts else None
        problem.save_picture(result, plot, sampler)

    if as_json:
        print(json.dumps(result.to_dict()))
    else:
        _report(problem, result, out, listed=not (out or timed or route.ros_path))
        if result and route.ros_path:
            print(f"wrote {route.ros_path}")
        if timed:
            what = f"{timed.duration:g} s in {len(timed.times)} points, proven free too"
            print(f"wrote {timing.trajectory}: {what}")
    for file in filter(None, () if result else (out, timing.trajectory, route.ros_path)):
        if file.exists():
            print(f"{file} is left as it was, and is not a path for this query", file=sys.stderr)
    return 0 if result else 1


def _refuse_overwriting(inputs: list[Path], outputs: list[Path | None]) -> None:
    taken = {file.resolve() for file in inputs}
    for output in filter(None, outputs):
        if output.resolve() in taken:
            raise InputError(f"{output}: is given twice, and would be overwritten")
        taken.add(output.resolve())


def _components(models: list[Path]) -> dict[str, Any]:
    """Open models, each in the role that it declares."""
    components: dict[str, Any] = {}
    for file in models:
        if (role := getattr(model := load_model(file), "role", None)) == "roadmap":
            raise InputError(f"{file}: is a roadmap; give it as --roadmap")
        if role not in ROLES:
            raise InputError(f"{file}: its role is {role!r}, which is no argument of plan")
        if components.setdefault(role, model) is not model:
            raise InputError(f"{file}: is a second {role}")
    return components


def _roadmap_in(file: Path, problem: Problem) -> Any:
    if not file.exists():
        return registry.MODELS["roadmap" if problem.kinodynamic else "lazy-roadmap"]()
    if getattr(kept := load_model(file), "role", None) != "roadmap":
        raise InputError(f"{file}: is a model, not a roadmap")
    return kept


def _report(problem: Problem, result: Result, out: Path | None, listed: bool) -> None:
    if not result:
        print(f"{result.status}: {result.message}")
        return
    names, rows = result.joint_names, result.path.tolist()
    if result.controls is not None:
        names = [*names, *(f"u{k}" for k in range(result.controls.shape[1]))]
        rows = [*np.hstack([result.path[:-1], result.controls]).tolist(), rows[-1]]
    print(f"solved in {result.stats.seconds * 1e3:.2f} ms: {problem.describe(result)}")
    if out:
        print(f"wrote {out}")
    if listed:
        print(*names)
        for row in rows:
            print(*row)  # In full: a rounded path is not the proven one.
