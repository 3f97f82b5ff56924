"""``mlsbmp plan``."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Option

from mlsbmp import api
from mlsbmp.cli import map_options, options
from mlsbmp.cli.arm_options import CellOptions, GoalOptions, TimingOptions
from mlsbmp.collision.clearance_net import ClearanceNet
from mlsbmp.errors import InputError
from mlsbmp.latent.model import LatentModel
from mlsbmp.lazy import EdgePolicy, LazyRoadmap
from mlsbmp.local_planners.constrained.manifold import Manifold
from mlsbmp.local_planners.steering.networks import PolicyNet, SteeringNet
from mlsbmp.planners.control.roadmap import Roadmap
from mlsbmp.planners.core import methods as registry
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.problem.base import Problem
from mlsbmp.problem.on_map import MapProblem
from mlsbmp.problem.vehicle import VehicleProblem
from mlsbmp.result import Result, Status
from mlsbmp.samplers.arm.network import ArmPathNet
from mlsbmp.samplers.neural.path_net import PathNet
from mlsbmp.samplers.neural.sampler import NeuralSampler
from mlsbmp.search.cost_table import TableNet
from mlsbmp.search.guidance import GuidanceNet
from mlsbmp.search.loha import EscapeNet
from mlsbmp.selection.selector import Selector
from mlsbmp.selection.stopper import Stopper


@options.grouped
def plan(
    cell: CellOptions,
    aim: GoalOptions,
    timing: TimingOptions,
    map_file: map_options.MapFile = None,
    start: map_options.End = None,
    goal: map_options.End = None,
    scen: map_options.Scen = None,
    query: map_options.QueryNumber = None,
    radius: map_options.Radius = None,
    footprint: map_options.Footprint = None,
    car: map_options.Car = None,
    turning_radius: map_options.TurningRadius = None,
    problem_file: options.ProblemFile = None,
    model: options.VehicleModel = None,
    tolerance: options.Tolerance = None,
    out: Annotated[Path | None, Option(help="Write the path to this JSON file.")] = None,
    plot: Annotated[
        Path | None, Option(help="Draw the path to this PNG, SVG or PDF; a GIF animates a vehicle.")
    ] = None,
    planner: Annotated[str | None, Option(help="A name from 'mlsbmp list'.")] = None,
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
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> int:
    """Plan a verified path: for an arm, for a robot on a map, or for a vehicle with dynamics."""
    registry.find(planner)
    shape = radius, footprint, car, turning_radius
    options.refuse_mixture(map_file, (cell, aim, timing), (scen, query, *shape), (start, goal))
    inputs = (
        *cell.files,
        scen,
        problem_file,
        model,
        *(weights or ()),
        *(options.map_files(map_file) if map_file else ()),
    )
    taken = {file.resolve() for file in inputs if file}
    for output in filter(None, (out, plot, roadmap, timing.trajectory)):
        if output.resolve() in taken:
            raise InputError(f"{output}: is given twice, and would be overwritten")
        taken.add(output.resolve())
    if plot:
        from mlsbmp.viz.saving import picture_format

        picture_format(plot)

    problem: Problem
    if problem_file or model or tolerance is not None:
        if cell or aim or timing or scen or any(x is not None for x in (query, *shape)):
            raise InputError(
                "a vehicle takes --problem, or --map with --start and --goal; and --model"
            )
        problem = map_options.read_vehicle_problem(
            problem_file, model, tolerance, map_file, start, goal
        )
    elif map_file:
        problem = map_options.read_problem(
            map_options.read_robot(*shape), map_file, start, goal, scen, query
        )
    elif cell.urdf and (cell.request or aim.pose or goal):
        problem = aim.problem(cell, start, goal)
        if timing:
            timing.check(problem.robot)
    else:
        raise InputError(
            "give --robot, --scene and --request, or in its place --start, --link and --pose; "
            "--map, --start and --goal; or --problem"
        )
    settings: dict[str, Any] = {
        "iterations": iterations,
        "target_cost": target_cost,
        "simplify": simplify,
        "suboptimality": suboptimality,
        "parameters": options.read_parameters(parameter),
        **_components(weights or []),
        "roadmap": roadmap and _roadmap_in(roadmap, problem),
    }
    policy = settings.pop("edge_selector", None) if planner == "lazy-prm" else None
    if policy and not (roadmap and roadmap.exists()):  # Of a policy, it can use the roadmap.
        settings["roadmap"] = policy.roadmap
    result = api.plan(
        problem, planner, time_limit, seed, margin=margin, keep_tree=bool(plot), **settings
    )
    kept = settings["roadmap"]
    if roadmap and (len(kept.nodes) if isinstance(kept, LazyRoadmap) else kept.planner):
        kept.save(roadmap)
    timed = None
    if result and timing.trajectory and isinstance(problem, ArmProblem):
        (timed := timing.timed(problem, result)).save(timing.trajectory)
    if result and out:
        result.save(out)
    if plot:
        predicts = (
            registry.find(planner, problem, settings)[1].needs == "sampler" or "sampler" in settings
        )
        _draw(problem, result, plot, predicts and not margin, settings.get("sampler"))

    if as_json:
        print(json.dumps(result.to_dict() | ({"duration": timed.duration} if timed else {})))
    else:
        _report(problem, result, out, listed=not (out or timed))
        if timed:
            what = f"{timed.duration:g} s in {len(timed.times)} points, proven free too"
            print(f"wrote {timing.trajectory}: {what}")
    for file in filter(None, () if result else (out, timing.trajectory)):
        if file.exists():
            print(f"{file} is left as it was, and is not a path for this query", file=sys.stderr)
    return 0 if result else 1


def _components(files: list[Path]) -> dict[str, Any]:
    roles = {
        PathNet: "sampler",
        ArmPathNet: "sampler",
        EdgePolicy: "edge_selector",
        Manifold: "manifold",
        ClearanceNet: "proxy",
        SteeringNet: "steering",
        PolicyNet: "steering",
        LatentModel: "latent",
        Selector: "selector",
        Stopper: "stop",
        GuidanceNet: "heuristic",
        TableNet: "heuristic",
        EscapeNet: "heuristic",
    }
    components: dict[str, Any] = {}
    for file in files:
        if isinstance(model := api.load_model(file), Roadmap | LazyRoadmap):
            raise InputError(f"{file}: is a roadmap; give it as --roadmap")
        if components.setdefault(role := roles.get(type(model), "cost_to_go"), model) is not model:
            raise InputError(f"{file}: is a second {role}")
    return components


def _roadmap_in(file: Path, problem: Problem) -> Roadmap | LazyRoadmap:
    kind = Roadmap if isinstance(problem, VehicleProblem) else LazyRoadmap
    kept = api.load_model(file) if file.exists() else kind()
    if not isinstance(kept, Roadmap | LazyRoadmap):
        raise InputError(f"{file}: is a model, not a roadmap")
    return kept


def _draw(problem: Problem, result: Result, file: Path, predicts: bool, model: Any) -> None:
    from mlsbmp.viz import arm_picture, map_picture, vehicle_picture

    if isinstance(problem, MapProblem):
        predicts = predicts and result.status in (Status.SOLVED, Status.TIMEOUT)
        map_picture.draw_plan(
            problem, result, file, NeuralSampler(problem, model).prediction() if predicts else None
        )
    elif isinstance(problem, VehicleProblem):
        vehicle_picture.draw_trajectory(problem, result, file)
    elif result:
        arm_picture.draw_path(problem, result.path, file)


def _report(problem: Problem, result: Result, out: Path | None, listed: bool) -> None:
    if not result:
        print(f"{result.status}: {result.message}")
        return
    names, rows = result.joint_names, result.path.tolist()
    what = f"{len(rows)} waypoints, length {result.cost:.3f}"
    if result.controls is not None:
        what = (
            f"{len(result.controls)} steps, duration {result.cost:.3f} s, replayed and proven free"
        )
        names = [*names, *(f"u{k}" for k in range(result.controls.shape[1]))]
        rows = [*np.hstack([result.path[:-1], result.controls]).tolist(), rows[-1]]
    elif isinstance(problem, MapProblem):
        what += f" {problem.map.units}, proven free"
    else:
        what += f", proven free of {len(problem.scene)} obstacles"
    print(f"solved in {result.stats.seconds * 1e3:.2f} ms: {what}")
    if out:
        print(f"wrote {out}")
    if listed:
        print(*names)
        for row in rows:
            print(*row)  # In full: a rounded path is not the proven one.
