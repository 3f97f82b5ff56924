"""Stock RRTConnect with its range tuned for one family of problems, beside its defaults.

Each family is an experiment with ``tune``, which searches on some scenes and runs on the others. A
run ends with its first path, and one that has none counts as twice the time limit.
"""

import collections
import math
from typing import Annotated

import numpy as np
from typer import Option

from mlsbmp.bench import selection_sets
from mlsbmp.bench.command import MoreData, chosen, suite
from mlsbmp.bench.runner import Figures, SuiteRunner
from mlsbmp.experiments import scores
from mlsbmp.experiments.experiment import Experiment
from mlsbmp.experiments.generated import first_path
from mlsbmp.experiments.outcome import group_of
from mlsbmp.experiments.tuning.record import variant_name
from mlsbmp.problem.base import Problem

_STOCK = "stock"


@suite(time_limit=0.5)
def command(
    runner: SuiteRunner,
    data: MoreData = None,
    family: Annotated[list[str] | None, Option(help="A family to run. Repeatable.")] = None,
    scenes: Annotated[int, Option(min=2, max=30, help="Scenes of each family.")] = 30,
    trials: Annotated[int, Option(min=1, help="Ranges to try.")] = 12,
    seeds: Annotated[int, Option(min=1, help="Test runs of each problem.")] = 2,
) -> Figures:
    """Tune RRTConnect for rigid bodies and for the Panda, each behind a black-box checker."""
    count = math.ceil(scenes / 2)
    halves = [*selection_sets.bodies(count, runner.seed + 1)]
    halves += selection_sets.arms(data, ["panda"], count) if data else []
    families = collections.defaultdict[str, dict[str, Problem]](dict)
    for half in halves:
        for name, problem in half.items():
            families[group_of(name)][name] = problem
    names = chosen("family", family, families)
    return {"variants": {k: _row(k, families[k], trials, seeds, runner) for k in names}}


def _row(name: str, problems: dict, trials: int, seeds: int, runner: SuiteRunner) -> Figures:
    planners, limit = {_STOCK: first_path("ompl:RRTConnect", tune=["range"])}, runner.time_limit
    experiment = Experiment(problems, planners, seeds, limit, tuning_trials=trials)
    results, tuned = runner.results(experiment, name.replace("/", "-")), variant_name(_STOCK, 0)
    before, after = (
        scores.penalised(np.array([run.outcome.first_seconds for run in results.runs(key)]), limit)
        for key in (_STOCK, tuned)
    )
    paired = results.compare(_STOCK, tuned)
    return {
        "problems": paired["problems"],
        "range": results.planners[tuned].get("parameters", {}).get("range"),
        "stock_ms": 1e3 * float(before.mean()),
        "tuned_ms": 1e3 * float(after.mean()),
        "gain_mean": float(before.mean() / after.mean()),
        "gain_median": float(np.median(before) / np.median(after)),
        "gain_paired": paired["time_ratio"],
        "interval": paired["time_ratio_interval"],
    }
