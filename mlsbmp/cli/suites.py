"""The suites of ``mlsbmp bench`` that measure one family of methods each."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from mlsbmp import api
from mlsbmp._support.values import non_negative
from mlsbmp.bench.site import SuiteRunner
from mlsbmp.cli import options
from mlsbmp.cli.bench import Data, show, show_each, suite_command
from mlsbmp.dynamics.dynobench import named_or_read
from mlsbmp.dynamics.worlds import WORLDS
from mlsbmp.errors import InputError
from mlsbmp.robots.robot import Robot
from mlsbmp.training.train import train

_Queries = Annotated[int, Option(min=1, help="How many queries to run.")]
_PLANNERS = ["clearance-rrt", "rrt-connect", "clearance-rrt-x10", "stock"]


@suite_command
def mbm(
    site: SuiteRunner,
    data: Data,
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
    from mlsbmp.bench import mbm as suite
    from mlsbmp.bench import report, runs

    runs.check_names(planner)
    non_negative(time_limit, "--time-limit")
    robots = robot or suite.robots_in(data)
    sets = {name: suite.read_problems(data, name, scenario or (), limit) for name in robots}
    figures, everything = {}, dict[str, list[runs.TimedRun]]()
    for name, problems in sets.items():
        named = {f"{name}/{key}": problem for key, problem in problems.items()}
        found = {p: runs.run_all(p, named, time_limit, seed, site) for p in planner}
        figures[name] = runs.summaries(found)
        for method, own in found.items():
            everything.setdefault(method, []).extend(own)
            for (key, problem), run in zip(named.items(), own, strict=True):
                if paths and len(run.outcome.path):
                    file = paths / method.replace(":", "-") / f"{key}.json"
                    runs.as_result(problem, run.outcome).save(file)
    if len(sets) > 1:
        figures["all robots"] = runs.summaries(everything)
    if as_json:
        print(json.dumps(figures, indent=2))
        return
    for name, table in figures.items():
        report.print_figures(name, table)


@suite_command
def cell(
    site: SuiteRunner,
    data: Data,
    model: Annotated[
        Path | None, Option(help="Use this model; if it is missing, train and write it.")
    ] = None,
    queries: _Queries = 100,
    time_limit: options.TimeLimit = 10.0,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Train a ClearanceNet for a Panda among movable obstacles, and attach it to a stock script."""
    from mlsbmp.bench import cell as suite

    non_negative(time_limit, "--time-limit")
    panda = data / "mbm" / "panda" / "panda.urdf"
    work_cell = suite.cell_of(Robot.from_urdf(panda, panda.with_suffix(".srdf")))
    if model and model.exists():
        proxy = api.load_model(model)
    else:
        command = f"mlsbmp bench cell --seed {seed}"
        proxy = train(
            "clearance-net", suite.training_source(work_cell), seed, out=model, command=command
        )
    show(suite.measure(work_cell, proxy, queries, time_limit, seed, site), as_json)


@suite_command
def density(
    site: SuiteRunner,
    queries: _Queries = 50,
    time_limit: options.TimeLimit = 10.0,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Count the checks that hit obstacles, with and without the density sampler."""
    from mlsbmp.bench import density as suite

    show(suite.measure(queries, non_negative(time_limit, "--time-limit"), seed, site), as_json)


@suite_command
def maps(
    site: SuiteRunner,
    data: Data,
    family: Annotated[
        list[str] | None, Option(help="Only this family, such as street. Repeatable.")
    ] = None,
    planner: Annotated[
        list[str] | None, Option(help="Only this row of the table. Repeatable.")
    ] = None,
    queries: Annotated[int, Option(min=1, help="How many for each family.")] = 24,
    taut: Annotated[bool, Option("--taut", help="Race to an any-angle A*'s length.")] = False,
    bad_models: Annotated[
        bool, Option("--bad-models", help="Compare final costs with broken models.")
    ] = False,
    time_limit: options.TimeLimit = 2.0,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Race to the 8-connected optimum on MovingAI and ROS maps."""
    from mlsbmp.bench import map_queries
    from mlsbmp.bench import maps as suite

    limit, figures = non_negative(time_limit, "--time-limit"), {}
    sets = {
        name: map_queries.long_queries(data, name, queries, seed)
        for name in family or map_queries.families_in(data)
    }
    for name, own in sets.items():
        if bad_models:
            figures[name] = suite.survive(own, limit, seed, site, name)
        else:
            own = [suite.taut(query) for query in own] if taut else own
            figures[name] = suite.race(own, planner or list(suite.RUNNERS), limit, seed, site, name)
    show_each(figures, as_json)


@suite_command
def car(
    site: SuiteRunner,
    data: Data,
    queries: _Queries = 36,
    time_limit: options.TimeLimit = 5.0,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Race to a first path for a Reeds-Shepp car on the ROS maps."""
    from mlsbmp.bench import map_queries
    from mlsbmp.bench import maps as suite

    names = [suite.NEURAL, "rrtstar", "ompl:RRTstar", "ompl:RRTstar + sampler"]
    limit = non_negative(time_limit, "--time-limit")
    show(
        suite.race(map_queries.car_queries(data, queries, seed), names, limit, seed, site), as_json
    )


@suite_command
def cost_to_go(
    site: SuiteRunner,
    model: Annotated[
        Path | None, Option(help="Use this model; if it is missing, train and write it.")
    ] = None,
    queries: _Queries = 40,
    time_limit: options.TimeLimit = 2.0,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Train a cost-to-go for the built-in arm at its shelf, and race to a short path."""
    from mlsbmp.bench import arm_cost as suite

    limit, shelf = non_negative(time_limit, "--time-limit"), suite.ShelfQueries()
    if model and model.exists():
        estimate = api.load_model(model)
    else:
        command = f"mlsbmp bench cost-to-go --seed {seed}"
        estimate = train("cost-to-go", shelf.training_source(), seed, out=model, command=command)
    show(suite.measure(shelf, estimate, queries, limit, seed, site), as_json)


@suite_command
def dynobench(
    site: SuiteRunner,
    data: Data,
    vehicle: Annotated[list[str] | None, Option(help="Such as quad2d_v0. Repeatable.")] = None,
    planner: Annotated[
        list[str] | None, Option(help="A name from 'mlsbmp list', or 'default'. Repeatable.")
    ] = None,
    weights: Annotated[Path | None, Option(help="A model in place of the shipped one.")] = None,
    simplify: Annotated[bool, Option(help="Quicken the trajectories.")] = True,
    stock: Annotated[bool, Option(help="Run OMPL's control RRT too.")] = True,
    seeds: Annotated[int, Option(min=1, help="Runs of each problem.")] = 10,
    move: Annotated[
        bool, Option("--move", help="Shift and turn starts and goals at random.")
    ] = False,
    time_limit: options.TimeLimit = 10.0,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Run Dynobench's problems, beside OMPL's control RRT and the best stored trajectories."""
    from mlsbmp.bench import dynobench as suite

    cases, limit = (
        suite.read_cases(data, vehicle or suite.VEHICLES),
        non_negative(time_limit, "--time-limit"),
    )
    settings = {"simplify": simplify, "steering": weights and api.load_model(weights)}
    planners = [*(planner or [suite.DEFAULT]), *[suite.STOCK] * stock]
    show(
        suite.measure(cases, planners, range(seed, seed + seeds), limit, move, settings, site),
        as_json,
    )


@suite_command
def roadmaps(
    site: SuiteRunner,
    data: Data,
    vehicle: Annotated[str, Option(help="A name, or a Dynobench model file.")] = "unicycle1_v0",
    queries: Annotated[int, Option(min=1, help="On each map.")] = 5,
    executions: Annotated[int, Option(min=1, help="Noisy ones of each route.")] = 20,
    time_limit: options.TimeLimit = 5.0,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Drive a vehicle across the ROS maps: afresh, and on roadmaps that are kept."""
    from mlsbmp.bench import roadmaps as suite

    limit = non_negative(time_limit, "--time-limit")
    show(
        suite.measure(data, named_or_read(vehicle), queries, executions, limit, seed, site), as_json
    )


@suite_command
def latent(
    site: SuiteRunner,
    system: Annotated[list[str] | None, Option(help="pictures or snake. Repeatable.")] = None,
    scenes: Annotated[int, Option(min=1, help="For each system.")] = 200,
    swept: Annotated[int, Option(min=0, help="Of those, how many to try thresholds on.")] = 40,
    weights: Annotated[Path | None, Option(help="A model in place of the shipped one.")] = None,
    plot: Annotated[Path | None, Option(help="Draw the thresholds to this file.")] = None,
    time_limit: options.TimeLimit = 2.0,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Run l2rrt on new scenes, beside planners that are given the true state."""
    from mlsbmp.bench import latent as suite
    from mlsbmp.viz.latent_picture import draw_thresholds
    from mlsbmp.viz.saving import picture_format

    limit = non_negative(time_limit, "--time-limit")
    model = api.load_model(weights) if weights else None
    if plot and picture_format(plot) and not swept:
        raise InputError("--plot needs --swept above 0")
    figures = {
        name: suite.measure(name, model, scenes, swept, limit, seed, site)
        for name in system or WORLDS
    }
    if plot:
        draw_thresholds({name: own["thresholds"] for name, own in figures.items()}, plot)
    if as_json:
        print(json.dumps(figures, indent=2))
        return
    for name, own in figures.items():
        print(name)
        sweep = own.pop("thresholds", None)
        show(own, False)
        if sweep:
            show({"variants": sweep}, False)
