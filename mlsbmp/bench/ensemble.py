"""``ensemble`` beside each planner of its pool, and an oracle that knows each problem's best.

Each has one core. A run counts as solved only if the whole call, with features, choice and proof,
has returned within the limit. All take turns on each problem.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mlsbmp.bench.site import SuiteRunner
from mlsbmp.experiments.experiment import Experiment
from mlsbmp.experiments.outcome import Outcome
from mlsbmp.problem.base import Problem
from mlsbmp.selection.schedule import EDGES
from mlsbmp.selection.selector import Selector

DEFAULTS, ENSEMBLE = "default for each kind", "ensemble"


def without_features(selector: Selector) -> Selector:
    """Return it with one leaf for all problems of a kind, and so with one schedule."""
    arrays = dict(selector.arrays)
    for kind in selector.runs_by_kind:
        count = len(arrays[f"{kind}.spans"]) - 1
        own = {"nodes": [[-1] * 3], "cuts": [0.0], "roots": [0], "firsts": [0, count]}
        arrays |= {f"{kind}.{key}": np.array(value) for key, value in own.items()}
        arrays[f"{kind}.members"] = np.arange(count)
    return Selector(arrays, selector.details, "")


def inverted(selector: Selector) -> Selector:
    """Return it with each training problem's slowest planner recorded as its quickest."""
    arrays = dict(selector.arrays)
    for kind in selector.runs_by_kind:
        bins = arrays[f"{kind}.bins"].astype(int)
        ranks = bins.argsort(axis=1, kind="stable").argsort(axis=1)
        arrays[f"{kind}.bins"] = np.take_along_axis(np.sort(bins)[:, ::-1], ranks, 1).clip(
            0, len(EDGES)
        )
    return Selector(arrays, selector.details, "")


def _seconds(outcomes: Sequence[Outcome], seeds: int) -> np.ndarray:
    return np.array([own.seconds if own.solved else math.inf for own in outcomes]).reshape(
        -1, seeds
    )


def measure(
    problems: Mapping[str, Problem],
    selector: Selector,
    limits: Sequence[float],
    seeds: int,
    site: SuiteRunner,
    part: str,
) -> dict[str, Any]:
    """Return the shares solved within each limit: of all problems, and of each kind."""
    first = {"target_cost": math.inf, "simplify": False}
    pool = {name: {**own, **first} for name, own in selector.planners.items()}
    selectors = {ENSEMBLE: selector, "without features": without_features(selector)}
    others = {DEFAULTS: {"planner": "default", **first}}
    for name, own in (selectors | {"inverted": inverted(selector)}).items():
        others[name] = {"planner": ENSEMBLE, "selector": own, "simplify": False}
    kinds, figures, choosing = np.array([name.split("/")[0] for name in problems]), {}, []
    for limit in limits:
        found = site.outcomes(Experiment(problems, pool | others, seeds, limit), part)
        choosing += [1e3 * own.stats.stages["choose"] for own in found[ENSEMBLE]]
        times = {name: _seconds(own, seeds) for name, own in found.items()}
        chances = {name: (own <= limit).mean(axis=1) for name, own in times.items()}
        for kind in ("all", *dict.fromkeys(kinds.tolist())):
            among = (kinds == kind) | (kind == "all")
            kept = {name: chance[among] for name, chance in chances.items()}
            figures[f"{1e3 * limit:g} ms, {kind}"] = _row(kept, [*pool], [*others])
    return {
        "variants": figures,
        "median_ms_to_a_path": {
            name: 1e3 * float(np.median(times[name])) for name in (DEFAULTS, ENSEMBLE)
        },
        "choosing_ms": dict(
            zip(
                ("median", "p99", "most"),
                np.quantile(choosing, [0.5, 0.99, 1]).tolist(),
                strict=True,
            )
        ),
    }


def _row(chances: dict[str, np.ndarray], pool: list[str], others: list[str]) -> dict[str, Any]:
    """The oracle takes each problem's best planner by these very runs, so it has their luck too."""
    best = max(pool, key=lambda name: chances[name].mean())
    oracle = float(np.max([chances[name] for name in pool], axis=0).mean())
    single, ours = float(chances[best].mean()), float(chances[ENSEMBLE].mean())
    row = {
        "problems": len(chances[best]),
        "best_single": best,
        "it_solves": single,
        "oracle": oracle,
    }
    row |= {name.replace(" ", "_"): float(chances[name].mean()) for name in others}
    return row | {"gap_closed": (ours - single) / (oracle - single) if oracle > single else None}
