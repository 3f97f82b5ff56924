"""The suites of ``mlsbmp bench`` for hard arm problems."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from mlsbmp._support.values import non_negative
from mlsbmp.bench.site import SuiteRunner
from mlsbmp.cli import options
from mlsbmp.cli.bench import Data, Effort, Models, show, show_each, suite_command
from mlsbmp.errors import unknown
from mlsbmp.robots.robot import Robot

_TAILS = ("families", "public", "others", "wrong")


@suite_command
def tails(
    site: SuiteRunner,
    data: Data,
    robot: Annotated[
        list[str] | None, Option(help="Only panda, ur5 or baxter. Repeatable.")
    ] = None,
    part: Annotated[
        list[str] | None, Option(help=f"Only one of {', '.join(_TAILS)}. Repeatable.")
    ] = None,
    models: Models = Path("bench-models"),
    queries: Annotated[int, Option(min=1, help="For each generated family.")] = 100,
    seeds: Annotated[int, Option(min=1, help="For each of those; public ones get more.")] = 1,
    effort: Effort = 1.0,
    time_limit: options.TimeLimit = 2.0,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Time the slowest arm queries, with and without the arm sampler."""
    from mlsbmp.bench import tails as module
    from mlsbmp.bench.trained import ModelCache

    for kind, given, known in (("robot", robot, module.ROBOTS), ("part", part, _TAILS)):
        for name in given or ():
            if name not in known:
                raise unknown(kind, name, known)
    shelf, figures = ModelCache(models, non_negative(effort, "--effort"), seed), dict[str, Any]()
    for name in robot or module.ROBOTS:
        suite = module.TailsSuite(
            data, name, shelf, site, queries, seeds, non_negative(time_limit, "--time-limit")
        )
        for own in part or _TAILS:
            figures |= {f"{name}, {key}": table for key, table in getattr(suite, own)().items()}
    show_each(figures, as_json)


@suite_command
def stroll(
    site: SuiteRunner,
    data: Data,
    family: Annotated[
        list[str] | None, Option(help="Only this family of mp201, or arm. Repeatable.")
    ] = None,
    models: Models = Path("bench-models"),
    queries: Annotated[int, Option(min=1, help="For the arm.")] = 100,
    effort: Effort = 1.0,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Count the edges that each selector checks on a lazy roadmap, and time it under python-fcl."""
    from mlsbmp.bench import lazy
    from mlsbmp.bench.trained import ModelCache

    shelf, figures = ModelCache(models, non_negative(effort, "--effort"), seed), dict[str, Any]()
    if (maps := family and [name for name in family if name != "arm"]) or not family:
        figures |= lazy.on_maps(data, maps, shelf, site)
    if not family or "arm" in family:
        panda = data / "mbm" / "panda" / "panda.urdf"
        robot = Robot.from_urdf(panda, panda.with_suffix(".srdf"))
        figures |= lazy.in_work_cell(robot, queries, shelf, site)
    show_each(figures, as_json)


@suite_command
def upright(
    site: SuiteRunner,
    data: Data,
    tolerance: Annotated[float, Option(help="The greatest tilt, in radians.")] = 0.01,
    queries: Annotated[int | None, Option(min=1, help="From each kind of shelf.")] = None,
    time_limit: options.TimeLimit = 5.0,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Carry a can upright with the Panda, beside OMPL's constrained spaces."""
    from mlsbmp.bench import upright as suite

    limit = non_negative(time_limit, "--time-limit")
    show(suite.measure(data, tolerance, queries, limit, seed, site), as_json)


@suite_command
def reach(
    site: SuiteRunner,
    data: Data,
    robot: Annotated[list[str] | None, Option(help="Only this one of mbm. Repeatable.")] = None,
    queries: Annotated[int | None, Option(min=1, help="From each scenario.")] = None,
    time_limit: options.TimeLimit = 5.0,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Time pose goals, a held box, meshes and point clouds; judge paths and trajectories by FCL."""
    from mlsbmp.bench import reach as suite
    from mlsbmp.bench.mbm import single_arms_in

    limit, figures = non_negative(time_limit, "--time-limit"), dict[str, Any]()
    for name in robot or single_arms_in(data):
        figures |= suite.measure(data, name, queries, limit, seed, site)
    show_each(figures, as_json)
