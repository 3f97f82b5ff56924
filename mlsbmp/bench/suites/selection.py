"""A selector within one kind of problem, live on unseen scenes, beside each planner of its pool.

It is trained as a user would: an experiment on the training half tunes stock RRTConnect and runs
all planners. On the test half, they and the selectors take turns. A run's time is that of the whole
call, with features and proof, and one that has no path within the limit counts as twice the limit.
The best single planner is the best on the test runs themselves.
"""

import math
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from typer import Option

from mlsbmp.bench import selection_sets
from mlsbmp.bench.command import MoreData, chosen, suite
from mlsbmp.bench.runner import Figures, SuiteRunner
from mlsbmp.bench.suites.ensemble import without_features
from mlsbmp.errors import InputError
from mlsbmp.experiments import scores
from mlsbmp.experiments.experiment import Experiment
from mlsbmp.experiments.generated import first_path
from mlsbmp.experiments.results import Results
from mlsbmp.protocols import Array
from mlsbmp.training.train import train

_TUNED, _RESAMPLES = "ompl:RRTConnect", 2000


class _Kind(NamedTuple):
    """A time limit; a number of scenes; and the planners that each pool adds to the last one."""

    limit: float
    scenes: int
    pools: dict[str, list[str]]


def _for_scripts(*stock: str) -> dict[str, list[str]]:
    pools = {"stock": [_TUNED, *stock], "and tuned, attached": ["attached:RRTConnect"]}
    return pools | {"and ours": ["rrt-connect"]}


_ON_MAPS = ["astar", "rrt-connect", "neural-rrtstar", "learned-informed-rrtstar"]
_KINDS = {
    "arms": _Kind(0.5, 15, _for_scripts("ompl:LBKPIECE1", "ompl:BKPIECE1")),
    "bodies": _Kind(0.3, 30, _for_scripts("ompl:BITstar")),
    "discs": _Kind(0.03, 150, {"ours": _ON_MAPS}),
}


@suite()
def command(
    runner: SuiteRunner,
    data: MoreData = None,
    part: Annotated[list[str] | None, Option(help="arms, bodies or discs. Repeatable.")] = None,
    share: Annotated[float, Option(min=0.01, max=1, help="Use this share of the problems.")] = 1.0,
    seeds: Annotated[int, Option(min=2, help="Test runs of each problem; one less trains.")] = 4,
) -> Figures:
    """Train selectors on black-box arms, on rigid bodies and on discs, and run them."""
    parts = chosen("part", part or [*_KINDS][data is None :], _KINDS)
    return {
        name: _measure(name, _halves(name, data, share, runner.seed), seeds, runner)
        for name in parts
    }


def _halves(name: str, data: Path | None, share: float, seed: int) -> selection_sets.Halves:
    count = math.ceil(share * _KINDS[name].scenes)
    if name != "arms":
        return getattr(selection_sets, name)(count, seed)
    if data is None:
        raise InputError("the arms are MotionBenchMaker's; give --data")
    return selection_sets.arms(data, ["panda", "ur5"], count)


def _measure(name: str, halves: selection_sets.Halves, seeds: int, runner: SuiteRunner) -> Figures:
    limit, _, additions = _KINDS[name]
    planners = {key: first_path(key) for added in additions.values() for key in added}
    if _TUNED in planners:
        planners[_TUNED]["tune"] = ["range"]
    training = Experiment(halves[0], planners, seeds - 1, limit, tuning_trials=12, tuning_share=0.2)
    recorded = runner.results(training, f"{name}-training")
    singles, pools, pool = recorded.planners, {}, list[str]()
    for place, (label, added) in enumerate(additions.items()):
        tuned = [key for key in singles if key not in planners] * (place == 1)
        pools[label] = pool = [*pool, *tuned, *added]
    selectors = {k: train("ensemble", recorded, runner.seed, planners=pools[k]) for k in pools}
    models = selectors | {f"{k}, no features": without_features(selectors[k]) for k in [*pools][:2]}
    live = {k: {"planner": "ensemble", "selector": models[k], "simplify": False} for k in models}
    found = runner.outcomes(Experiment(halves[1], singles | live, seeds, limit), f"{name}-test")
    times = {
        key: np.reshape([r.seconds if r.solved else math.inf for r in runs], (-1, seeds))
        for key, runs in found.items()
    }
    times = {key: np.where(rows <= limit, rows, math.inf) for key, rows in times.items()}
    scenes = [problem.scene for problem in Results(runner.folder / f"{name}-test").problems()]
    means = {key: _single(times[key], limit) for key in times}
    rows = {k: _row(times, pools[k], k, limit, scenes, selectors[k]) for k in pools}
    tuned_to = {key: str(singles[key]["parameters"]) for key in singles if key not in planners}
    selection = {"variants": rows, "problems": len(scenes), "tuned": tuned_to}
    return {"planners": {"variants": means}, "selectors": selection}


def _single(times: Array, limit: float) -> Figures:
    mean, median = scores.penalised(times, limit).mean(), min(np.median(times), 2 * limit)
    solved = float(np.isfinite(times).mean())
    return {"mean_ms": 1e3 * float(mean), "median_ms": 1e3 * float(median), "solved": solved}


def _row(
    times: dict[str, Array], pool: list[str], name: str, limit: float, scenes: list, selector: Any
) -> Figures:
    """The intervals are 95% bootstrap intervals over the scenes."""
    losses = scores.penalised(np.stack([times[key] for key in pool], axis=2), limit)
    singles = losses.mean(axis=1)
    best = int(singles.mean(axis=0).argmin())
    ours = scores.penalised(times[name], limit).mean(axis=1)
    columns = np.column_stack([singles[:, best], [*map(scores.oracle, losses)], ours])
    units = np.unique(scenes, return_inverse=True)[1]
    draws = np.random.default_rng(0).integers(count := units.max() + 1, size=(_RESAMPLES, count))
    weights = np.array([np.bincount(draw, minlength=count)[units] for draw in draws])
    (single, oracle, selected), resampled = columns.mean(axis=0).tolist(), (weights @ columns).T
    (policy,) = selector.details["policies"].values()
    probes = f"{policy.get('probe', 'none')}, after {1e3 * policy.get('probe_after', 0):.1f} ms"

    def interval(values: Array) -> list[float]:
        return np.quantile(values, (0.025, 0.975)).tolist()

    return {
        "best_single": pool[best],
        "its_wins": float(np.mean(singles.argmin(axis=1) == best)),
        "its_ms": 1e3 * single,
        "oracle_ms": 1e3 * oracle,
        "selector_ms": 1e3 * selected,
        "gap_closed": (single - selected) / (single - oracle) if oracle < single else None,
        "oracle_saves": interval(1 - resampled[1] / resampled[0]),
        "selector_saves": interval(1 - resampled[2] / resampled[0]),
        "probe": "falls back" if "single" in policy else probes,
    }
