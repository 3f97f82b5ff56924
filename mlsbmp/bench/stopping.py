"""Learned stopping on unseen scenes, beside the best fixed time and the hindsight oracle.

All three are read off the same recorded curves, and the rule is charged the time that its answers
take. The fixed time is the best for the very problems that it is tested on. The rule also runs
live, with the same seeds; that figure has the noise of a second timing, and the time that returning
takes. Problems without a path by the time limit are the same to all three, and are left out.
"""

import math
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mlsbmp.bench.site import SuiteRunner
from mlsbmp.experiments.experiment import Experiment
from mlsbmp.problem.base import Problem
from mlsbmp.training.recipes.stopping.curves import compared, curves_of
from mlsbmp.training.train import train

PLANNERS = ("informed-rrtstar", "neural-rrtstar", "ompl:RRTstar", "ompl:BITstar", "ompl:AORRTC")


def measure(
    sets: Mapping[str, Mapping[str, Problem]],
    planners: Sequence[str],
    trades: Sequence[float],
    limit: float,
    seed: int,
    site: SuiteRunner,
) -> dict[str, Any]:
    """Train on the first set of problems, and test on each of the others."""
    plain, rows = {name: {"planner": name, "simplify": False} for name in planners}, {}
    recorded = {
        part: site.results(Experiment(problems, plain, [seed], limit), part)
        for part, problems in sets.items()
    }
    learned_from = recorded.pop(next(iter(sets)))
    for name in planners:
        for trade in trades:
            rule = train("stopping", learned_from, seed, planners=name, trade=trade)
            for part, results in recorded.items():
                curves = curves_of(results, name, (limit, None))
                problems = {own.problem: sets[part][own.problem] for own in curves}
                ruled = {f"{name}, trade {trade:g}": {**plain[name], "stop": rule}}
                # With time to spare, so that no first path is missed by a hair. _row cuts it off.
                (live,) = site.outcomes(
                    Experiment(problems, ruled, [seed], 2 * limit), part
                ).values()
                rows[f"{part}, {name}, trade {trade:g}"] = _row(curves, live, rule, limit)
    return {"variants": dict(sorted(rows.items(), key=lambda row: row[0].split(",")[0]))}


def _row(curves: Sequence[Any], live: Sequence[Any], rule: Any, limit: float) -> dict[str, Any]:
    pairs = [(curve, run) for curve, run in zip(curves, live, strict=True) if run.solved]
    began = time.perf_counter()
    at = np.array([curve.stopped_by(rule) for curve in curves])
    asking = (time.perf_counter() - began) / len(curves)
    excess = [curve.excess(own) for curve, own in zip(curves, at, strict=True)]
    figures = compared(curves, at + asking, excess, rule.trade)
    seconds, excess = [], []
    for curve, run in pairs:
        steps = [own for k, own in enumerate(run.stats.progress) if not k or own.seconds <= limit]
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
