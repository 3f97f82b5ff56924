"""``l2rrt`` on new scenes of a built-in system, beside planners that are given the true state."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mlsbmp.api import plan
from mlsbmp.bench.dynobench import control_rrt, median
from mlsbmp.bench.system_judge import accepts
from mlsbmp.latent.model import LatentModel
from mlsbmp.latent.tree import random_controls
from mlsbmp.problem import VehicleProblem
from mlsbmp.progress import track
from mlsbmp.world_problems import free_state, random_problem

ALONE, BACKED, TRUE, STOCK = "l2rrt", "l2rrt with fallback", "kino-rrt", "stock"
THRESHOLDS = 0.0, 0.1, 0.5, 0.8, 0.9, 0.97, 0.99, 0.999
_IMPROVING = 0.1  # Seconds.
FIRST_SCENE = 1_000_000  # Far from the seeds that anyone tunes on.


class Run(NamedTuple):
    solved: bool
    seconds: float
    steps: int
    duration: float = math.nan
    rejected: bool = False
    at_once: bool = False
    fell_back: bool = False


def run_stock(problem: VehicleProblem, limit: float, seed: int) -> Run:
    """OMPL's control RRT checks each state that it propagates, so its checks count its steps."""
    setup, seconds = control_rrt(problem, limit, seed)
    solved, checker = (
        setup.haveExactSolutionPath(),
        setup.getSpaceInformation().getStateValidityChecker(),
    )
    duration = setup.getSolutionPath().length() if solved else math.inf
    return Run(solved, seconds, checker.checks, duration)


def run_own(
    problem: VehicleProblem, planner: str | None, limit: float, seed: int, **settings: Any
) -> Run:
    result = plan(problem, planner, limit, seed, **settings)
    assert result.controls is not None
    stats, rejected = result.stats, result.solved and not accepts(problem, result.controls)
    at_once = planner == ALONE and result.solved and not (stats.repairs or stats.fallbacks)
    return Run(
        result.solved,
        stats.seconds,
        stats.exact_checks,
        result.cost,
        rejected,
        at_once,
        bool(stats.fallbacks),
    )


def run_true(problem: VehicleProblem, limit: float, seed: int) -> Run:
    """With its optimiser ``kino-rrt`` goes on improving for a while; else it takes its first."""
    if (
        problem.robot.optimised
        and (run := run_own(problem, TRUE, min(_IMPROVING, limit), seed)).solved
    ):
        return run
    return run_own(problem, TRUE, limit, seed, target_cost=math.inf)


def measure(
    name: str, model: LatentModel | None, count: int, swept: int, limit: float, seed: int
) -> dict[str, Any]:
    """Return each planner's medians, and a sweep of the threshold on the first ``swept`` scenes.

    The planner with the fallback has twice the time of the others.
    """
    problems = [random_problem(name, FIRST_SCENE + seed + k) for k in range(count)]
    model, runs = model or LatentModel.shipped(name), defaultdict[str, list[Run]](list)
    for k, problem in enumerate(track(problems, name)):
        runs[ALONE].append(run_own(problem, ALONE, limit, k, latent=model, fallback=False))
        runs[BACKED].append(run_own(problem, ALONE, 2 * limit, k, latent=model))
        runs[TRUE].append(run_true(problem, limit, k))
        runs[STOCK].append(run_stock(problem, limit, k))
    pairs = list(zip(runs[ALONE], runs[TRUE], strict=True))
    figures: dict[str, Any] = {
        "variants": {planner: summary(own) for planner, own in runs.items()},
        "duration_over_that_with_the_true_state": median(
            a.duration / b.duration for a, b in pairs if b.solved
        ),
    }
    if swept:
        figures["thresholds"] = _sweep(model, problems, swept, limit)
    return figures


def summary(runs: Sequence[Run]) -> dict[str, Any]:
    return {
        "runs": len(runs),
        "solved": sum(run.solved for run in runs),
        "at_once": sum(run.at_once for run in runs),
        "fell_back": sum(run.fell_back for run in runs),
        "rejected": sum(run.rejected for run in runs),
        "median_ms": median(1e3 * run.seconds for run in runs),
        "mean_ms": 1e3 * float(np.mean([run.seconds for run in runs])),
        "true_steps": median(run.steps for run in runs),
        "duration": median(run.duration for run in runs),
    }


def _sweep(
    model: LatentModel, problems: Sequence[VehicleProblem], swept: int, limit: float
) -> dict[str, Any]:
    chances, free = np.concatenate(
        [_judged(model, own, k) for k, own in enumerate(problems)], axis=1
    )
    rows = {}
    for threshold in track(sorted({*THRESHOLDS, model.threshold}), "Thresholds"):
        settings = {"latent": model, "fallback": False, "confidence": threshold}
        runs = [run_own(own, ALONE, limit, k, **settings) for k, own in enumerate(problems[:swept])]
        rows[f"{threshold:.4g}"] = {
            "solved": float(np.mean([run.solved for run in runs])),
            "at_once": float(np.mean([run.at_once for run in runs])),
            "false_free": float(np.mean(chances[free == 0] >= threshold)),
            "false_blocked": float(np.mean(chances[free == 1] < threshold)),
        }
    return rows


def _judged(model: LatentModel, problem: VehicleProblem, seed: int) -> np.ndarray:
    """Return the classifier's confidence, and the truth, for steps of random controls."""
    system: Any = problem.robot
    rng, truth, view, rows = (
        np.random.default_rng(seed),
        problem.verifier(),
        model.in_scene(system.scene),
        [],
    )
    for control in random_controls(rng, (16, view.width)):
        state: Any = free_state(system, truth, rng)
        for _ in range(12):
            after = truth.stepped(state, view.true_controls(control).clip(-1, 1))
            rows.append((system.observe(state), control, after is not None))
            if (state := after) is None:
                break
    seen, controls, free = map(np.array, zip(*rows, strict=True))
    codes = view.encode(seen)
    return np.array([view.confidence(codes, view.advance(codes, controls)), free])
