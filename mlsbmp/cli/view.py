"""``mlsbmp view``."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from mlsbmp import api, demo
from mlsbmp._support import extras
from mlsbmp.cli import arm_paths, map_options, options
from mlsbmp.cli.arm_options import CellOptions, GoalOptions
from mlsbmp.cli.body_options import BodyOptions
from mlsbmp.errors import InputError
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.problem.arm_query import state_of
from mlsbmp.viz import viewer


@options.grouped
def view(
    cell: CellOptions,
    aim: GoalOptions,
    free: BodyOptions,
    file: Annotated[
        Path | None, Argument(metavar="PATH", help="A path or a trajectory; else it plans one.")
    ] = None,
    start: map_options.End = None,
    goal: map_options.End = None,
    margin: options.Margin = 0.0,
    seed: options.Seed = 0,
    host: Annotated[str, Option(help="The address to serve the page at.")] = viewer.HOST,
    port: Annotated[int, Option(min=1, max=65535, help="The first port to try.")] = viewer.PORT,
) -> int:
    """Show an arm or a body, its scene, its proxy and a path in the browser; by default a demo."""
    extras.imported("viser")
    shown: Any = None
    problem: Any
    if not (cell or aim or free or start or goal):
        cell = CellOptions(demo.URDF, demo.SRDF, demo.SCENE, demo.REQUEST)
    if file and (aim or start or goal):
        raise InputError("give a path to show, or a goal to plan for, not both")
    if free:
        free.refuse(cell, aim)
        problem, shown = (
            free.with_path(cell, file) if file else (free.problem(cell, start, goal), None)
        )
        shown = shown if file else api.plan(problem, margin=margin, seed=seed)
    elif file:
        problem, shown, mismatch = arm_paths.open_in(cell, file)
        if mismatch:
            raise InputError(f"{file}: {mismatch}")
    elif cell.request or aim.pose or goal:
        problem = aim.problem(cell, start, goal)
        shown = api.plan(problem, margin=margin, seed=seed)
    else:
        robot, scene, at = cell.without_request(aim.read(cell), state_of(start))
        problem = ArmProblem(robot, scene, at, at)
    viewer.view(problem, shown, margin=margin, host=host, port=port)
    return 0
