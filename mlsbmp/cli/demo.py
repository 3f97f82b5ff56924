"""``mlsbmp demo``."""

import json
import statistics
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mlsbmp import api
from mlsbmp.cli import options
from mlsbmp.demo import YARD, office_problem, random_problem, shelf_problem
from mlsbmp.errors import unknown
from mlsbmp.experiments.outcome import Outcome
from mlsbmp.problem.base import Problem
from mlsbmp.samplers.neural.sampler import NeuralSampler

_MAP_LIMIT, _CURVE_LIMIT, _CAR_LIMIT = 1.0, 0.5, 5.0  # Seconds.


def demo(
    name: Annotated[
        str,
        Argument(
            help="arm: reach into a shelf. map: cross an office. car: park a trailer. "
            "latent: plan from pictures, and for a snake."
        ),
    ] = "arm",
    out: Annotated[Path, Option(help="The folder for the path and the pictures.")] = Path(),
    runs: Annotated[int, Option(min=1, max=10_000, help="Seeds for each planner.")] = 5,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> int:
    """Plan for a built-in robot, beside stock OMPL."""
    if name not in (demos := {"arm": _arm, "map": _map, "car": _car, "latent": _latent}):
        raise unknown("demo", name, demos)
    return demos[name](out, runs, seed, as_json)


def _arm(out: Path, runs: int, seed: int, as_json: bool) -> int:
    from mlsbmp.bench import report
    from mlsbmp.bench.runs import STOCK, run_all, summaries
    from mlsbmp.bench.site import SuiteRunner
    from mlsbmp.viz.arm_picture import draw_path

    problem, planners = shelf_problem(), ("clearance-rrt", "rrt-connect", STOCK)
    api.plan(problem, iterations=1)  # The first query of a process is slower than the rest.
    result, written = api.plan(problem, seed=seed), out / "demo_path.json"
    with SuiteRunner.at(workers=1) as site:
        problems = dict.fromkeys(map(str, range(runs)), problem)
        found = {planner: run_all(planner, problems, 5.0, seed, site) for planner in planners}
    if result:
        result.save(written)
        draw_path(problem, result.path, written.with_suffix(".png"))
    if as_json:
        print(json.dumps({**result.to_dict(), "planners": summaries(found)}))
    else:
        report.print_figures(f"Reaching into a shelf, {runs} seeds", summaries(found))
        print(f"wrote {written} and {written.with_suffix('.png')}" if result else result.message)
    return 0 if result else 1


def _map(out: Path, runs: int, seed: int, as_json: bool) -> int:
    from mlsbmp.bench import maps, race, report
    from mlsbmp.bench.map_queries import against_grid
    from mlsbmp.bench.site import SuiteRunner
    from mlsbmp.viz.map_picture import draw_costs, draw_plan

    query = against_grid("office", problem := office_problem())
    result = api.plan(problem, seed=seed, keep_tree=True)
    own, stock = [maps.NEURAL, maps.LEARNED, "rrtstar"], ["ompl:RRTstar", "ompl:BITstar"]
    with SuiteRunner.at(workers=1) as site:
        figures = maps.race([query] * runs, [*own, "astar", *stock], _MAP_LIMIT, seed, site)
    laps = {name: race.run_own(problem, name, 0.0, _CURVE_LIMIT, seed) for name in own}
    for name in stock:
        laps[name] = race.run_stock(
            problem, name.removeprefix("ompl:"), 0.0, _CURVE_LIMIT, seed, watch=True
        )
    written = [out / name for name in ("demo_map.json", "demo_map.png", "demo_map_costs.png")]
    if result:
        result.save(written[0])
        draw_plan(problem, result, written[1], NeuralSampler(problem).prediction())
        draw_costs(
            {name: (lap.stats.progress, lap.seconds) for name, lap in laps.items()},
            "m",
            written[2],
            query.optimum,
        )
    if as_json:
        print(json.dumps({**result.to_dict(), "planners": figures["variants"]}))
    else:
        print(
            f"A disc crosses an office: time until the path is as short as grid A*'s, {runs} seeds"
        )
        report.print_variants({"variants": figures["variants"]})
        print(f"wrote {', '.join(map(str, written))}" if result else result.message)
    return 0 if result else 1


def _car(out: Path, runs: int, seed: int, as_json: bool) -> int:
    from mlsbmp.bench.dynobench import STOCK_TOLERANCE, first_seconds, stock_seconds
    from mlsbmp.viz.vehicle_picture import draw_trajectory

    problem, seeds = Problem.from_dynobench(YARD), range(seed, seed + runs)
    results = [api.plan(problem, None, _CAR_LIMIT, own) for own in seeds]
    first = statistics.median(first_seconds(Outcome.of(r), _CAR_LIMIT) for r in results)
    stock = statistics.median(stock_seconds(problem, _CAR_LIMIT, own) for own in seeds)
    result, written = min(results, key=lambda r: r.cost), out / "demo_car.json"
    if result:
        result.save(written)
        draw_trajectory(problem, result, written.with_suffix(".gif"))
    if as_json:
        print(json.dumps({**result.to_dict(), "first_seconds": first, "stock_seconds": stock}))
    elif result:
        print(f"A car parks its trailer in {result.cost:.1f} s. Median times of {runs} seeds:")
        print(f"{1e3 * first:9,.1f} ms  to end within {problem.tolerance} of the goal")
        print(f"{1e3 * stock:9,.1f} ms  for OMPL's control RRT, to within {STOCK_TOLERANCE}")
        print(f"wrote {written} and {written.with_suffix('.gif')}")
    else:
        print(result.message)
    return 0 if result else 1


def _latent(out: Path, runs: int, seed: int, as_json: bool) -> int:
    from mlsbmp.bench import latent, report
    from mlsbmp.bench.dynobench import run_stock
    from mlsbmp.viz.latent_picture import draw_latent

    results, rows = {}, dict[str, dict]()
    for name in ("pictures", "snake"):
        problem, seeds = random_problem(name, seed), range(seed, seed + runs)
        results[name] = result = api.plan(problem, "l2rrt", _CAR_LIMIT, seed, keep_tree=True)
        draw_latent(problem, result, out / f"demo_{name}.png")
        if result:
            result.save(out / f"demo_{name}.json")
        own = [latent.run_own(problem, "l2rrt", _CAR_LIMIT, k) for k in seeds]
        stock = [run_stock(problem, _CAR_LIMIT, k) for k in seeds]
        rows |= {f"{name} l2rrt": latent.summary(own), f"{name} stock": latent.summary(stock)}
    if as_json:
        print(
            json.dumps({**{name: own.to_dict() for name, own in results.items()}, "planners": rows})
        )
    else:
        print("l2rrt, beside OMPL's control RRT on the true state")
        report.print_variants({"variants": rows})
        print(f"wrote {out / 'demo_pictures.png'} and {out / 'demo_snake.png'}")
    return 0 if all(results.values()) else 1
