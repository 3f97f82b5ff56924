"""``neural-astar`` on the clock: whole calls of ``plan`` on the public maps, beside ``astar``."""

import functools
from pathlib import Path
from typing import Any

import numpy as np

from mlsbmp.api import plan
from mlsbmp.bench.map_queries import ROS_DISC, families_in, long_queries
from mlsbmp.bench.site import Case, SuiteRunner
from mlsbmp.bench.trained import Noise
from mlsbmp.experiments.outcome import Outcome

BOUND = 1.05


def _run(options: dict[str, Any], case: Case, limit: float, seed: int) -> Outcome:
    result = plan(case.problem.again(), time_limit=limit, simplify=False, **options)
    return Outcome(result.status, result.stats.seconds, cost=result.cost, stats=result.stats)


def measure(data: Path, count: int, seed: int, site: SuiteRunner) -> dict[str, Any]:
    """Return medians of each long query's ratio to plain A*; under a bound, the worst cost."""
    ours, rows = {"planner": "neural-astar"}, {}
    options: dict[str, dict] = {"astar": {"planner": "astar"}, "neural-astar": ours}
    options["bounded"] = ours | {"suboptimality": BOUND}
    options["random"] = options["bounded"] | {"heuristic": Noise()}
    runners = {name: functools.partial(_run, own) for name, own in options.items()}
    for family in (name for name in families_in(data) if name != ROS_DISC):
        queries = long_queries(data, family, count, seed)
        cases = {f"{family}/{k}": Case(own) for k, own in enumerate(queries)}
        plain, learned, bounded, random = (
            np.array([(own.stats.iterations, own.cost, own.seconds) for own in outcomes]).T
            for outcomes in site.run(cases, runners, 10.0, [0], "clock").values()
        )
        expansions, cost, time = np.median(learned / plain, axis=1).tolist()
        rows[family] = {
            "astar_ms": 1e3 * float(np.median(plain[2])),
            "ms": 1e3 * float(np.median(learned[2])),
            "times_sooner": 1 / time,
            "expansions": expansions,
            "cost": cost,
            "worst_cost": float((learned[1] / plain[1]).max()),
            "bounded_times_sooner": float(np.median(plain[2] / bounded[2])),
            "bounded_worst_cost": float((bounded[1] / plain[1]).max()),
            "random_model_worst_cost": float((random[1] / plain[1]).max()),
        }
    return {"variants": rows, "bound": BOUND}
