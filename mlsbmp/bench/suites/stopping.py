"""Learned stopping on unseen scenes, live, beside the best fixed time and a hindsight oracle.

Whole curves of the test queries are recorded first. They give the fixed time that is best for those
very queries, and the gap between it and the oracle; both are charged the return of the path. Then
the rule and the fixed time really run, in turns and with the same seed, and pay for the whole call.
A query counts if it has a path in all three runs.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Annotated

import numpy as np
from typer import Option

from mlsbmp.bench import public_problems
from mlsbmp.bench.command import MoreData, QueriesEach, suite
from mlsbmp.bench.runner import Figures, SuiteRunner
from mlsbmp.experiments.experiment import Experiment
from mlsbmp.experiments.generated import mixed_problems
from mlsbmp.experiments.outcome import Outcome
from mlsbmp.protocols import Array
from mlsbmp.selection.stopper import Stopper
from mlsbmp.training.recipes.stopping.curves import Curve, FixedTimes, curves_of
from mlsbmp.training.train import train

PLANNERS = ("informed-rrtstar", "neural-rrtstar", "ompl:RRTstar", "ompl:BITstar", "ompl:AORRTC")
_TRADES = [0.1, 1.0]
_RESAMPLES = 10_000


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
            fixed = Stopper.fixed(FixedTimes(curves, worth).best, {"trade": worth})
            stops = {f"{label}, rule": rule, f"{label}, fixed": fixed}
            planners = {key: {**plain[name], "stop": stop} for key, stop in stops.items()}
            problems = {curve.problem: sets[part][curve.problem] for curve in curves}
            live = runner.results(Experiment(problems, planners, [seed], limit), f"{part}-live")
            ruled, timed = ({run.problem: run.outcome for run in live.runs(key)} for key in stops)
            rows[f"{part}, {label}"] = _row(curves, ruled, timed, rule, fixed.not_before)
    return {"variants": dict(sorted(rows.items(), key=lambda row: row[0].split(",")[0]))}


def _row(
    curves: Sequence[Curve],
    ruled: Mapping[str, Outcome],
    timed: Mapping[str, Outcome],
    rule: Stopper,
    fixed_seconds: float,
) -> Figures:
    """Compare the live runs of a rule with those of a fixed time. Utilities are in percent."""
    curves = [c for c in curves if ruled[c.problem].solved and timed[c.problem].solved]
    trade, pairs = rule.trade, [(ruled[c.problem], timed[c.problem]) for c in curves]
    gains = np.array(
        [math.log(b.cost / a.cost) + trade * (b.seconds - a.seconds) for a, b in pairs]
    )
    gap = float(np.mean([c.oracle(trade) - c.utility(fixed_seconds, trade) for c in curves]))
    return {
        "queries": len(curves),
        "rule": "learned" if rule.fixed_seconds is None else "fixed time",
        "best_fixed_ms": 1e3 * fixed_seconds,
        "fixed_mean_ms": 1e3 * np.mean([run.seconds for _, run in pairs]),
        "rule_mean_ms": 1e3 * np.mean([run.seconds for run, _ in pairs]),
        "gain_percent": 100 * gains.mean(),
        "interval": (100 * _interval(gains, [curve.scene for curve in curves])).tolist(),
        "gap_percent": 100 * gap,
        "gap_closed": gains.mean() / gap if gap > 0 else None,
    }


def _interval(values: Array, scenes: Sequence[str]) -> Array:
    """Return the 95% interval of a mean, by a bootstrap that draws whole scenes."""
    units = np.unique(scenes, return_inverse=True)[1]
    sums, counts = np.bincount(units, values), np.bincount(units)
    drawn = np.random.default_rng(0).integers(len(sums), size=(_RESAMPLES, len(sums)))
    return np.percentile(sums[drawn].sum(axis=1) / counts[drawn].sum(axis=1), [2.5, 97.5])
