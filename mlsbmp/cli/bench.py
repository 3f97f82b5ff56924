"""``mlsbmp bench``."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from mlsbmp.cli import options
from mlsbmp.values import non_negative

app = typer.Typer(help="Measure planners beside stock OMPL.", rich_markup_mode=None)

_PLANNERS = ["clearance-rrt", "rrt-connect", "clearance-rrt-x10", "stock"]


@app.command()
def mbm(
    data: Annotated[Path, Option(envvar="MLSBMP_DATA", help="The folder that holds mbm/.")],
    robot: Annotated[list[str] | None, Option(help="Only this robot. Repeatable.")] = None,
    scenario: Annotated[list[str] | None, Option(help="Only this scenario. Repeatable.")] = None,
    limit: Annotated[int | None, Option(min=1, help="Problems from each scenario.")] = None,
    planner: Annotated[
        list[str], Option(help="'stock' is OMPL with python-fcl. Repeatable.")
    ] = _PLANNERS,
    paths: Annotated[Path | None, Option(help="Write each path under this folder.")] = None,
    time_limit: options.TimeLimit = 10.0,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Run the MotionBenchMaker arm problems. The stock baseline takes most of the time."""
    from mlsbmp.bench import mbm as suite  # Kept off the start-up of other commands.
    from mlsbmp.bench import report, runs

    runs.check_names(planner)
    non_negative(time_limit, "--time-limit")
    robots = robot or suite.robots_in(data)
    sets = {name: suite.read_problems(data, name, scenario or (), limit) for name in robots}
    figures, everything = {}, dict[str, list[runs.Run]]()
    for name, problems in sets.items():
        found = {p: runs.run_all(p, list(problems.values()), time_limit, seed) for p in planner}
        figures[name] = runs.summaries(found)
        for method, own in found.items():
            everything.setdefault(method, []).extend(own)
            for key, run in zip(problems, own, strict=True):
                if paths and run.result:
                    run.result.save(paths / method.replace(":", "-") / name / f"{key}.json")
    if len(sets) > 1:
        figures["all robots"] = runs.summaries(everything)
    if as_json:
        print(json.dumps(figures, indent=2))
        return
    for name, table in figures.items():
        report.print_figures(name, table)
