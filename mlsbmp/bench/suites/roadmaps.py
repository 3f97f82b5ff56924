"""Long drives on the ROS maps: planning afresh, and on a roadmap that earlier queries have left."""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
from typer import Option

from mlsbmp.api import plan
from mlsbmp.bench.command import Data, QueriesEach, suite
from mlsbmp.bench.map_queries import far_pairs, ros_maps
from mlsbmp.bench.runner import Case, Figures, SuiteRunner, numbered
from mlsbmp.bench.suites.dynobench import first_seconds, median
from mlsbmp.dynamics.dynobench import named_or_read
from mlsbmp.dynamics.vehicle import Vehicle
from mlsbmp.experiments.outcome import Outcome
from mlsbmp.local_planners.steering.controllers import shipped_for
from mlsbmp.maps.map import Map
from mlsbmp.planners.control.roadmap import Roadmap
from mlsbmp.planners.control.routes import follow
from mlsbmp.problem.vehicle import VehicleProblem
from mlsbmp.registry import PLANNERS
from mlsbmp.testing.judges import judge

_STEERED = ("kino-rrtstar", "rl-rrt", "prm-rl", "rogue")
_SERVED = 10
_DOORS = 0.3  # The radius of a disc that can travel between a query's ends.


@suite(time_limit=5.0)
def command(
    runner: SuiteRunner,
    data: Data,
    vehicle: Annotated[str, Option(help="A name, or a Dynobench model file.")] = "unicycle1_v0",
    queries: QueriesEach = 5,
    executions: Annotated[int, Option(min=1, help="Noisy ones of each route.")] = 20,
) -> Figures:
    """Drive a vehicle across the ROS maps: afresh, and on roadmaps that have served ten queries."""
    robot, limit = named_or_read(vehicle), runner.time_limit
    runs, gains = defaultdict(list), defaultdict[str, Any](lambda: defaultdict(list))
    arrivals = list[float]()
    for file in ros_maps(data):
        stream, where = _queries(robot, Map.load(file), runner.seed), file.parent.name
        earlier = tuple(itertools.islice(stream, _SERVED))
        cases = numbered(((next(stream), earlier) for _ in range(queries)), where)
        place = earlier[0].start[:2]
        steered = [n for n in _STEERED if shipped_for(PLANNERS[n].shipped_kind, robot, place)]
        names = [*steered, "kino-rrt"]
        keepers = [n for n in steered if "roadmap" in PLANNERS[n].roles]
        variants = {name: functools.partial(_run, name, False, 0) for name in names}
        variants |= {f"{n} kept": functools.partial(_run, n, True, executions) for n in keepers}
        for row in zip(*runner.run(cases, variants).values(), strict=True):
            first = {n: first_seconds(run, limit) for n, run in zip(variants, row, strict=True)}
            for name, group in itertools.product(keepers, ("all", where)):
                gains[name][group].append(first[name] / first[f"{name} kept"])
            arrivals += [run.extra["arrive"] for run in row if "arrive" in run.extra]
            quickest = min(run.cost for run in row)
            for name, run in zip(variants, row, strict=True):
                ratio = run.cost / quickest if run.solved else math.inf
                runs[name].append((run.solved, run.extra["touch"], 1e3 * first[name], ratio))
    figures: Figures = {"variants": {name: _summary(row) for name, row in runs.items()}}
    for name, groups in gains.items():
        figures[f"{name}_times_sooner_when_kept"] = {at: median(x) for at, x in groups.items()}
    if arrivals:
        shares = {"arrive": float(np.mean(arrivals)), "on_the_worst_route": float(np.min(arrivals))}
        figures["noisy_executions"] = {"routes": len(arrivals), **shares}
    return figures


@functools.lru_cache(4)
def _served(name: str, earlier: tuple[VehicleProblem, ...], limit: float, seed: int) -> Roadmap:
    """Return the roadmap that this process keeps for a map."""
    roadmap = Roadmap()
    for problem in earlier:
        plan(problem, name, limit, seed, roadmap=roadmap)
    return roadmap


def _run(name: str, kept: bool, executions: int, case: Case, limit: float, seed: int) -> Outcome:
    problem, earlier = case.problem
    roadmap = _served(name, earlier, limit, seed) if kept else None
    result = plan(problem, name, limit, seed + case.number, roadmap=roadmap)
    extra: dict[str, Any] = {"touch": bool(judge(problem, result))}
    if executions and result.route is not None:
        extra["arrive"] = np.mean([follow(problem, result.route, k)[1] for k in range(executions)])
    return Outcome.of(result, **extra)


def _queries(vehicle: Vehicle, world: Map, seed: int) -> Iterator[VehicleProblem]:
    """Yield queries from rest to rest, with room to face any way at their ends."""
    rng = np.random.default_rng(seed)
    room = max(shape.reach + shape.radius for shape, _ in vehicle.bodies)
    for pair in far_pairs(world, _DOORS, room + 0.2, seed):
        ends = np.column_stack([pair, np.tile(vehicle.at_rest, (2, 1))])
        ends[:, list(vehicle.angles)] = rng.uniform(-np.pi, np.pi, (2, 1))
        yield VehicleProblem(vehicle, world, *ends)


def _summary(runs: list[tuple]) -> Figures:
    solved, contacts, first, ratios = zip(*runs, strict=True)
    return {
        "runs": len(runs),
        "solved": sum(solved),
        "touch": sum(contacts),
        "first_ms": median(first),
        "times_quickest": median(ratios),
    }
