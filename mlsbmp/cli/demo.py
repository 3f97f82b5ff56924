"""``mlsbmp demo``."""

import json
import statistics
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mlsbmp import api
from mlsbmp.bench.runner import Case, SuiteRunner
from mlsbmp.bench.tables import print_figures
from mlsbmp.cli import options
from mlsbmp.demo import YARD, office_problem, random_problem, shelf_problem
from mlsbmp.errors import unknown
from mlsbmp.experiments.outcome import Outcome
from mlsbmp.problem.base import Problem
from mlsbmp.samplers.neural.sampler import NeuralSampler

_MAP_LIMIT, _CURVE_LIMIT, _LIMIT = 1.0, 0.5, 5.0  # Seconds.
_DEMOS = "arm: reach into a shelf. map: cross an office. car: park a trailer. "
_DEMOS += "latent: plan from pictures, and for a snake. "
_DEMOS += "script: a plain OMPL script, before and after attach(setup)."


def demo(
    name: Annotated[str, Argument(help=_DEMOS)] = "arm",
    out: Annotated[Path, Option(help="The folder for the path and the pictures.")] = Path(),
    runs: Annotated[int, Option(min=1, max=10_000, help="Seeds for each planner.")] = 5,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> int:
    """Plan for a built-in robot, beside stock OMPL."""
    demos = {"arm": _arm, "map": _map, "car": _car, "latent": _latent, "script": _script}
    if name not in demos:
        raise unknown("demo", name, demos)
    return 0 if demos[name](out, runs, seed, as_json) else 1


def _arm(out: Path, runs: int, seed: int, as_json: bool) -> bool:
    from mlsbmp.bench.suites import mbm
    from mlsbmp.viz.arm_picture import draw_path

    problem, planners = shelf_problem(), ("clearance-rrt", "rrt-connect", mbm.STOCK)
    api.plan(problem, iterations=1)  # The first query of a process is slower than the rest.
    result, written = api.plan(problem, seed=seed), out / "demo_path.json"
    with SuiteRunner.at(time_limit=_LIMIT, seed=seed, workers=1) as runner:
        problems = dict.fromkeys(map(str, range(runs)), problem)
        figures = mbm.summaries({name: mbm.run_all(name, problems, runner) for name in planners})
    if result:
        result.save(written)
        draw_path(problem, result.path, written.with_suffix(".png"))
    if as_json:
        print(json.dumps({**result.to_dict(), "planners": figures}))
    else:
        mbm.print_summaries({f"Reaching into a shelf, {runs} seeds": figures})
        print(f"wrote {written} and {written.with_suffix('.png')}" if result else result.message)
    return result.solved


def _map(out: Path, runs: int, seed: int, as_json: bool) -> bool:
    from mlsbmp.bench.map_queries import against_grid
    from mlsbmp.bench.race import race_ours, race_stock
    from mlsbmp.bench.suites import maps
    from mlsbmp.viz.map_picture import draw_costs, draw_plan

    query = against_grid("office", problem := office_problem())
    result = api.plan(problem, seed=seed, keep_tree=True)
    ours, stock = [maps.NEURAL, maps.LEARNED, "rrtstar"], ["ompl:RRTstar", "ompl:BITstar"]
    with SuiteRunner.at(time_limit=_MAP_LIMIT, seed=seed, workers=1) as runner:
        rows = maps.race([query] * runs, [*ours, "astar", *stock], runner)["variants"]
    endless = Case(problem), _CURVE_LIMIT, seed
    traced = {name: race_ours(name, *endless) for name in ours}
    traced |= {name: race_stock(name.removeprefix("ompl:"), *endless, True) for name in stock}
    written = [out / name for name in ("demo_map.json", "demo_map.png", "demo_map_costs.png")]
    if result:
        result.save(written[0])
        draw_plan(problem, result, written[1], NeuralSampler(problem).prediction())
        curves = {name: (run.stats.progress, run.seconds) for name, run in traced.items()}
        draw_costs(curves, "m", written[2], query.optimum)
    if as_json:
        print(json.dumps({**result.to_dict(), "planners": rows}))
    else:
        print(f"A disc crosses an office: time to a path as short as grid A*'s, {runs} seeds")
        print_figures({"variants": rows})
        print(f"wrote {', '.join(map(str, written))}" if result else result.message)
    return result.solved


def _car(out: Path, runs: int, seed: int, as_json: bool) -> bool:
    from mlsbmp.bench.suites.dynobench import STOCK_TOLERANCE, first_seconds, run_stock_loosely
    from mlsbmp.viz.vehicle_picture import draw_trajectory

    problem, seeds = Problem.from_dynobench(YARD), range(seed, seed + runs)
    results = [api.plan(problem, None, _LIMIT, k) for k in seeds]
    first = statistics.median(first_seconds(Outcome.of(r), _LIMIT) for r in results)
    stock = statistics.median(run_stock_loosely(problem, _LIMIT, k).seconds for k in seeds)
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
    return result.solved


def _latent(out: Path, runs: int, seed: int, as_json: bool) -> bool:
    from mlsbmp.bench.suites.dynobench import run_stock
    from mlsbmp.bench.suites.latent import run_judged, summary
    from mlsbmp.viz.latent_picture import draw_latent

    results, rows = {}, {}
    for name in ("pictures", "snake"):
        problem, seeds = random_problem(name, seed), range(seed, seed + runs)
        results[name] = result = api.plan(problem, "l2rrt", _LIMIT, seed, keep_tree=True)
        draw_latent(problem, result, out / f"demo_{name}.png")
        if result:
            result.save(out / f"demo_{name}.json")
        rows[f"{name} l2rrt"] = summary([run_judged(problem, "l2rrt", _LIMIT, k) for k in seeds])
        rows[f"{name} stock"] = summary([run_stock(problem, _LIMIT, k) for k in seeds])
    if as_json:
        print(json.dumps({name: results[name].to_dict() for name in results} | {"planners": rows}))
    else:
        print("l2rrt, beside OMPL's control RRT on the true state")
        print_figures({"variants": rows})
        print(f"wrote {out / 'demo_pictures.png'} and {out / 'demo_snake.png'}")
    return all(results.values())


def _script(out: Path, runs: int, seed: int, as_json: bool) -> bool:
    from mlsbmp.bench.script_runs import median, run_attached, run_stock
    from mlsbmp.bench.scripts import ARM_STEP, ScriptQuery
    from mlsbmp.demo.planar_arm import BOUNDS, ENDS, PlanarArmChecker

    query, seeds = ScriptQuery(PlanarArmChecker, BOUNDS, ENDS, ARM_STEP), range(seed, seed + runs)
    run_attached(query, "RRTConnect", _LIMIT, seed)  # The first of a process loads compiled code.
    before = [run_stock(query, _LIMIT, k)[0] for k in seeds]
    after = [run_attached(query, "RRTConnect", _LIMIT, k) for k in seeds]
    rows: dict[str, dict[str, float | None]] = {}
    for name, row in {"before": before, "after": after}.items():
        valid = [run for run in row if run.solved and not run.invalid]
        rows[name] = {"valid_paths": len(valid), "checks": median(row)}
        rows[name]["ms"] = 1e3 * median(row, "seconds")
        rows[name]["length"] = median(valid, "length") if valid else None
    if as_json:
        print(json.dumps({"planners": rows}))
    else:
        print("OMPL's RRTConnect and simplifySolution, for a planar arm behind a Python checker.")
        print(f"Before and after the one line mlsbmp.attach(setup); medians of {runs} seeds:")
        print_figures({"variants": rows})
    return bool(rows["after"]["valid_paths"])
