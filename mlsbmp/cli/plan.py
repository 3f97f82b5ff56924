"""``mlsbmp plan``."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from mlsbmp import api, registry
from mlsbmp.cli import options
from mlsbmp.errors import InputError
from mlsbmp.problem import Problem


def plan(
    urdf: options.Urdf,
    scene: options.SceneFile,
    request: Annotated[Path, Option(help="A MoveIt MotionPlanRequest, as YAML.")],
    srdf: options.Srdf = None,
    group: Annotated[str | None, Option(help="The SRDF group; by default the request's.")] = None,
    out: Annotated[Path | None, Option(help="Write the path to this JSON file.")] = None,
    plot: Annotated[Path | None, Option(help="Draw the path to this PNG, SVG or PDF.")] = None,
    planner: Annotated[str, Option(help="A name from 'mlsbmp list'.")] = registry.DEFAULT,
    time_limit: options.TimeLimit = 5.0,
    iterations: Annotated[int | None, Option(help="The most samples to draw.")] = None,
    simplify: Annotated[bool, Option(help="Shorten the path.")] = True,
    margin: options.Margin = 0.0,
    packages: options.Packages = None,
    exempt: options.Exempt = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> int:
    """Plan a verified path for a robot, a scene and a request."""
    registry.find(planner)
    taken = {file.resolve() for file in (urdf, srdf, scene, request) if file}
    for output in filter(None, (out, plot)):
        if output.resolve() in taken:
            raise InputError(f"{output}: is given twice, and would be overwritten")
        taken.add(output.resolve())
    if plot:
        from mlsbmp.viz import arm_picture  # matplotlib takes a second to import.

        arm_picture.picture_format(plot)

    robot = options.read_robot(urdf, srdf, packages, exempt).using(group)
    problem = Problem.from_moveit(robot, scene, request)
    result = api.plan(
        problem, planner, time_limit, seed, iterations=iterations, simplify=simplify, margin=margin
    )
    if result and out:
        result.save(out)
    if result and plot:
        arm_picture.draw_path(problem, result.path, plot)

    if as_json:
        print(json.dumps(result.to_dict()))
    elif not result:
        print(f"{result.status}: {result.message}")
    else:
        print(
            f"solved in {result.stats.seconds * 1e3:.2f} ms: {len(result.path)} waypoints, "
            f"length {result.cost:.3f}, proven free of {len(problem.scene)} obstacles"
        )
        if out:
            print(f"wrote {out}")
        else:
            print(*result.joint_names)
            for waypoint in result.path.tolist():
                print(*waypoint)  # In full: a rounded path is not the proven one.
    if not result and out and out.exists():
        print(f"{out} is left as it was, and is not a path for this query", file=sys.stderr)
    return 0 if result else 1
