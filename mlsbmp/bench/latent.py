"""``l2rrt`` on new scenes of a built-in system, beside planners that are given the true state."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mlsbmp.api import plan
from mlsbmp.bench.dynobench import median, run_stock
from mlsbmp.bench.site import Case, SuiteRunner
from mlsbmp.experiments.outcome import Outcome, group_of
from mlsbmp.latent.model import LatentModel
from mlsbmp.latent.tree import random_controls
from mlsbmp.problem.random_systems import free_state, random_problem
from mlsbmp.problem.vehicle import VehicleProblem
from mlsbmp.testing.judges import judge

ALONE, BACKED, TRUE, STOCK = "l2rrt", "l2rrt with fallback", "kino-rrt", "stock"
THRESHOLDS = 0.0, 0.1, 0.5, 0.8, 0.9, 0.97, 0.99, 0.999
_IMPROVING = 0.1  # Seconds.
FIRST_SCENE = 1_000_000  # Far from the seeds that anyone tunes on.


def run_own(
    problem: VehicleProblem, planner: str | None, limit: float, seed: int, **settings: Any
) -> Outcome:
    result = plan(problem, planner, limit, seed, **settings)
    stats, rejected = result.stats, bool(judge(problem, result))
    at_once = planner == ALONE and result.solved and not (stats.repairs or stats.fallbacks)
    return Outcome.of(result, rejected=rejected, at_once=at_once)


def run_true(problem: VehicleProblem, limit: float, seed: int) -> Outcome:
    """With its optimiser ``kino-rrt`` goes on improving for a while; else it takes its first."""
    if (
        problem.robot.optimised
        and (run := run_own(problem, TRUE, min(_IMPROVING, limit), seed)).solved
    ):
        return run
    return run_own(problem, TRUE, limit, seed, target_cost=math.inf)


def measure(
    name: str,
    model: LatentModel | None,
    count: int,
    swept: int,
    limit: float,
    seed: int,
    site: SuiteRunner,
) -> dict[str, Any]:
    """Return each planner's medians, and a sweep of the threshold on the first ``swept`` scenes.

    The planner with the fallback has twice the time of the others.
    """
    model = model or LatentModel.shipped(name)
    cases = {
        f"{name}/{k}": Case(random_problem(name, FIRST_SCENE + seed + k), k) for k in range(count)
    }
    runners = {
        ALONE: functools.partial(_learned, 1, {"latent": model, "fallback": False}),
        BACKED: functools.partial(_learned, 2, {"latent": model}),
        TRUE: lambda case, limit, _: run_true(case.problem, limit, case.number),
        STOCK: lambda case, limit, _: run_stock(case.problem, limit, case.number),
    }
    runs = _run_as(name, cases, runners, limit, site)
    pairs = list(zip(runs[ALONE], runs[TRUE], strict=True))
    figures: dict[str, Any] = {
        "variants": {planner: summary(own) for planner, own in runs.items()},
        "duration_over_that_with_the_true_state": median(
            a.cost / b.cost for a, b in pairs if b.solved
        ),
    }
    if swept:
        figures["thresholds"] = _sweep(model, cases, swept, limit, site)
    return figures


def summary(runs: Sequence[Outcome]) -> dict[str, Any]:
    return {
        "runs": len(runs),
        "solved": sum(run.solved for run in runs),
        "at_once": sum(run.extra.get("at_once", 0) for run in runs),
        "fell_back": sum(run.stats.fallbacks > 0 for run in runs),
        "rejected": sum(run.extra.get("rejected", 0) for run in runs),
        "median_ms": median(1e3 * run.seconds for run in runs),
        "mean_ms": 1e3 * float(np.mean([run.seconds for run in runs])),
        "true_steps": median(run.stats.exact_checks for run in runs),
        "duration": median(run.cost for run in runs),
    }


def _learned(times: int, settings: dict[str, Any], case: Case, limit: float, _: int) -> Outcome:
    return run_own(case.problem, ALONE, times * limit, case.number, **settings)


def _run_as(
    system: str, cases: dict, runners: dict, limit: float, site: SuiteRunner
) -> dict[str, list[Outcome]]:
    """Each system has its own model, and so its own planners in the results."""
    found = site.run(cases, {f"{system} {name}": run for name, run in runners.items()}, limit, [0])
    return dict(zip(runners, found.values(), strict=True))


def _sweep(
    model: LatentModel, cases: dict[str, Case], swept: int, limit: float, site: SuiteRunner
) -> dict[str, Any]:
    chances, free = np.concatenate(
        [_judged(model, c.problem, c.number) for c in cases.values()], axis=1
    )
    thresholds, rows = sorted({*THRESHOLDS, model.threshold}), {}
    runners = {
        f"{ALONE} at {own}": functools.partial(
            _learned, 1, {"latent": model, "fallback": False, "confidence": own}
        )
        for own in thresholds
    }
    first = dict(list(cases.items())[:swept])
    found = _run_as(group_of(next(iter(first))), first, runners, limit, site)
    for threshold, runs in zip(thresholds, found.values(), strict=True):
        rows[f"{threshold:.4g}"] = {
            "solved": float(np.mean([run.solved for run in runs])),
            "at_once": float(np.mean([run.extra["at_once"] for run in runs])),
            "false_free": float(np.mean(chances[free == 0] >= threshold)),
            "false_blocked": float(np.mean(chances[free == 1] < threshold)),
        }
    return rows


def _judged(model: LatentModel, problem: VehicleProblem, seed: int) -> np.ndarray:
    """Return the classifier's confidence, and the true outcome, for steps of random controls."""
    system: Any = problem.robot
    rng, validator, view, rows = (
        np.random.default_rng(seed),
        problem.validator(),
        model.in_scene(system.scene),
        [],
    )
    for control in random_controls(rng, (16, view.width)):
        state: Any = free_state(system, validator, rng)
        for _ in range(12):
            after = validator.stepped(state, view.true_controls(control).clip(-1, 1))
            rows.append((system.observe(state), control, after is not None))
            if (state := after) is None:
                break
    seen, controls, free = map(np.array, zip(*rows, strict=True))
    codes = view.encode(seen)
    return np.array([view.confidence(codes, view.advance(codes, controls)), free])
