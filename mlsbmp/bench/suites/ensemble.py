"""``ensemble`` beside each planner of its pool, and an oracle that knows each problem's best.

Each has one core. A run counts as solved only if the whole call, with features, choice and proof,
has returned within the limit. All take turns on each problem.
"""

import math
from typing import Annotated, Any

import numpy as np
from typer import Option

from mlsbmp._support.values import instance
from mlsbmp.bench import public_problems
from mlsbmp.bench.command import MoreData, QueriesEach, Weights, suite
from mlsbmp.bench.runner import Figures, SuiteRunner
from mlsbmp.errors import InputError
from mlsbmp.experiments.experiment import Experiment
from mlsbmp.experiments.generated import mixed_problems
from mlsbmp.models.model import load_model
from mlsbmp.selection.selector import Selector
from mlsbmp.testing.models import inverted

DEFAULTS, ENSEMBLE = "default for each kind", "ensemble"
_LIMITS = [0.003, 0.01, 0.03]


def without_features(selector: Selector) -> Selector:
    """Return a selector with one leaf for all problems of a kind, and so with one schedule."""
    arrays = dict(selector.arrays)
    for kind in selector.runs_by_kind:
        count = len(arrays[f"{kind}.spans"]) - 1
        leaf = {"nodes": [[-1] * 3], "cuts": [0.0], "roots": [0], "firsts": [0, count]}
        arrays |= {f"{kind}.{key}": np.array(value) for key, value in leaf.items()}
        arrays[f"{kind}.members"] = np.arange(count)
    known = selector.details.get("policies", {})
    limits = {kind: known.get(kind, {}).get("limit", 0.0) for kind in selector.runs_by_kind}
    policies = {kind: {"width": 0, "limit": limit} for kind, limit in limits.items()}
    return Selector(arrays, selector.details | {"policies": policies}, "")


@suite()
def command(
    runner: SuiteRunner,
    data: MoreData = None,
    weights: Weights = None,
    scenes: Annotated[int, Option(min=1, help="Times three generated problems of each kind.")] = 70,
    queries: QueriesEach = 24,
    seeds: Annotated[int, Option(min=1, help="Runs of each problem.")] = 2,
    time_limit: Annotated[list[float], Option(help="Seconds. Repeatable.")] = _LIMITS,
) -> Figures:
    """Run the ensemble on arms, discs and cars, beside each planner of its pool."""
    model = load_model(weights) if weights else Selector.shipped()
    if None in instance(model, Selector, "--weights").planners.values():
        cure = "compare it in an experiment of yours"
        raise InputError(f"{weights}: has planners of your own; {cure}")
    sets = {"generated": mixed_problems(scenes, public_problems.UNSEEN_SEED + runner.seed)}
    if data:
        sets["public"] = public_problems.mixed(data, queries, runner.seed)
    return {part: _measure(part, sets[part], model, time_limit, seeds, runner) for part in sets}


def _measure(
    part: str, problems: dict, selector: Any, limits: list[float], seeds: int, runner: SuiteRunner
) -> Figures:
    """Return the shares solved within each limit: of all problems, and of each kind."""
    first = {"target_cost": math.inf, "simplify": False}
    pool = {name: {**options, **first} for name, options in selector.planners.items()}
    selectors = {ENSEMBLE: selector, "without features": without_features(selector)}
    others = {DEFAULTS: {"planner": "default", **first}}
    for name, model in (selectors | {"inverted": inverted(selector)}).items():
        others[name] = {"planner": ENSEMBLE, "selector": model, "simplify": False}
    kinds, rows, choosing = np.array([name.split("/")[0] for name in problems]), {}, []
    for limit in limits:
        found = runner.outcomes(Experiment(problems, pool | others, seeds, limit), part)
        choosing += [1e3 * run.stats.stages["choose"] for run in found[ENSEMBLE]]
        seconds = {n: [r.seconds if r.solved else math.inf for r in found[n]] for n in found}
        times = {name: np.reshape(row, (-1, seeds)) for name, row in seconds.items()}
        for kind in ("all", *dict.fromkeys(kinds.tolist())):
            among = (kinds == kind) | (kind == "all")
            chances = {name: (times[name][among] <= limit).mean(axis=1) for name in times}
            rows[f"{1e3 * limit:g} ms, {kind}"] = _row(chances, [*pool], [*others])
    medians = {name: 1e3 * float(np.median(times[name])) for name in (DEFAULTS, ENSEMBLE)}
    quantiles = np.quantile(choosing, [0.5, 0.99, 1]).tolist()
    choosing_ms = dict(zip(("median", "p99", "most"), quantiles, strict=True))
    return {"variants": rows, "median_ms_to_a_path": medians, "choosing_ms": choosing_ms}


def _row(chances: dict[str, np.ndarray], pool: list[str], others: list[str]) -> Figures:
    """The oracle takes each problem's best planner by these very runs, so it has their luck too."""
    best = max(pool, key=lambda name: chances[name].mean())
    oracle = float(np.max([chances[name] for name in pool], axis=0).mean())
    single, ours = float(chances[best].mean()), float(chances[ENSEMBLE].mean())
    row = {"problems": len(chances[best]), "best_single": best, "it_solves": single}
    row["oracle"] = oracle
    row |= {name.replace(" ", "_"): float(chances[name].mean()) for name in others}
    return row | {"gap_closed": (ours - single) / (oracle - single) if oracle > single else None}
