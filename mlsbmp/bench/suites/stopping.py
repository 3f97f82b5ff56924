"""Learned stopping on unseen scenes, beside the best fixed time and the hindsight oracle.

All three are read off the same recorded curves, and the rule is charged the time that its answers
take. The fixed time is the best for the very problems that it is tested on. The rule also runs
live, with the same seeds; that figure has the noise of a second timing, and the time that returning
takes. Problems without a path by the time limit are the same to all three, and are left out.
"""

import itertools
import math
import time
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from typer import Option

from mlsbmp.bench import public_problems
from mlsbmp.bench.command import MoreData, QueriesEach, suite
from mlsbmp.bench.runner import Figures, SuiteRunner
from mlsbmp.experiments.experiment import Experiment
from mlsbmp.experiments.generated import mixed_problems
from mlsbmp.training.recipes.stopping.curves import compared, curves_of
from mlsbmp.training.train import train

PLANNERS = ("informed-rrtstar", "neural-rrtstar", "ompl:RRTstar", "ompl:BITstar", "ompl:AORRTC")
_TRADES = [0.1, 1.0]


@suite(time_limit=0.5)
def command(
    runner: SuiteRunner,
    data: MoreData = None,
    planner: Annotated[list[str] | None, Option(help="An optimal planner. Repeatable.")] = None,
    trade: Annotated[
        list[float], Option(help="The share of the cost that a second is worth. Repeatable.")
    ] = _TRADES,
    scenes: Annotated[int, Option(min=8, help="Maps to train on; half as many test.")] = 150,
    queries: QueriesEach = 24,
) -> Figures:
    """Learn when to stop on generated maps, and test that on others."""
    seed, limit = runner.seed, runner.time_limit
    sets = {"training": mixed_problems(scenes, seed, ("map",))}
    sets["generated"] = mixed_problems(scenes // 2, public_problems.UNSEEN_SEED + seed, ("map",))
    if data:
        sets["public"] = public_problems.on_maps(data, queries, seed)
    plain, rows = {name: {"planner": name, "simplify": False} for name in planner or PLANNERS}, {}
    experiments = {part: Experiment(sets[part], plain, [seed], limit) for part in sets}
    recorded = {part: runner.results(experiments[part], part) for part in sets}
    learned_from = recorded.pop("training")
    for name, worth in itertools.product(plain, trade):
        rule = train("stopping", learned_from, seed, planners=name, trade=worth)
        label = f"{name}, trade {worth:g}"
        for part, results in recorded.items():
            curves = curves_of(results, name, (limit, None))
            problems = {curve.problem: sets[part][curve.problem] for curve in curves}
            # With time to spare, so that no first path is missed by a hair. _row cuts it off.
            live = Experiment(problems, {label: {**plain[name], "stop": rule}}, [seed], 2 * limit)
            rows[f"{part}, {label}"] = _row(curves, runner.outcomes(live, part)[label], rule, limit)
    return {"variants": dict(sorted(rows.items(), key=lambda row: row[0].split(",")[0]))}


def _row(curves: Sequence[Any], live: Sequence[Any], rule: Any, limit: float) -> Figures:
    pairs = [(curve, run) for curve, run in zip(curves, live, strict=True) if run.solved]
    began = time.perf_counter()
    at = np.array([curve.stopped_by(rule) for curve in curves])
    asking = (time.perf_counter() - began) / len(curves)
    excess = [curve.excess(when) for curve, when in zip(curves, at, strict=True)]
    figures = compared(curves, at + asking, excess, rule.trade)
    seconds, excess = [], []
    for curve, run in pairs:
        steps = [s for k, s in enumerate(run.stats.progress) if not k or s.seconds <= limit]
        seconds.append(max(min(run.seconds, limit), steps[0].seconds))
        excess.append(math.log(steps[-1].cost / curve.costs[-1]))
    again = compared([curve for curve, _ in pairs], seconds, excess, rule.trade)
    return {
        "runs": len(curves),
        "best_fixed_ms": 1e3 * figures["best_fixed_seconds"],
        **{f"{key}_utility": value for key, value in figures["utility"].items()},
        "gap_closed": figures["gap_closed"],
        "live": again["gap_closed"],
        "mean_ms": 1e3 * figures["mean_seconds"],
        "time_saved_at_equal_cost": figures["time_saved_at_equal_cost"],
    }
