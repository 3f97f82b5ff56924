"""``l2rrt`` on new scenes of a built-in system, beside planners that are given the true state."""

import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Option

from mlsbmp.api import plan
from mlsbmp.bench.command import Weights, suite
from mlsbmp.bench.public_problems import UNSEEN_SEED
from mlsbmp.bench.runner import Case, Figures, SuiteRunner, Variant, numbered
from mlsbmp.bench.suites.dynobench import median, run_stock
from mlsbmp.bench.tables import print_figures
from mlsbmp.dynamics.worlds import WORLDS
from mlsbmp.errors import InputError
from mlsbmp.experiments.outcome import Outcome
from mlsbmp.latent.model import LatentModel
from mlsbmp.latent.tree import random_controls
from mlsbmp.models.model import load_model
from mlsbmp.problem.random_systems import free_state, random_problem
from mlsbmp.problem.vehicle import VehicleProblem
from mlsbmp.testing.judges import judge
from mlsbmp.viz.latent_picture import draw_thresholds
from mlsbmp.viz.saving import picture_format

ALONE, BACKED, TRUE, STOCK = "l2rrt", "l2rrt with fallback", "kino-rrt", "stock"
THRESHOLDS = 0.0, 0.1, 0.5, 0.8, 0.9, 0.97, 0.99, 0.999
_IMPROVING = 0.1  # Seconds.


def run_judged(
    problem: VehicleProblem, planner: str, limit: float, seed: int, **settings: Any
) -> Outcome:
    """Plan, and note whether the judge rejects the controls, and whether they needed no repair."""
    result = plan(problem, planner, limit, seed, **settings)
    helped = result.stats.repairs or result.stats.fallbacks
    at_once = planner == ALONE and result.solved and not helped
    return Outcome.of(result, rejected=bool(judge(problem, result)), at_once=at_once)


def _run_true(case: Case, limit: float, _: int) -> Outcome:
    """With its optimiser ``kino-rrt`` goes on improving for a while; else it takes its first."""
    problem, briefly = case.problem, min(_IMPROVING, limit)
    if problem.robot.optimised and (run := run_judged(problem, TRUE, briefly, case.number)).solved:
        return run
    return run_judged(problem, TRUE, limit, case.number, target_cost=math.inf)


def _show(figures: Figures) -> None:
    for name, part in figures.items():
        sweep = part.pop("thresholds", None)
        print_figures({name: part} | ({"thresholds": {"variants": sweep}} if sweep else {}))


@suite(time_limit=2.0, show=_show)
def command(
    runner: SuiteRunner,
    system: Annotated[list[str] | None, Option(help="pictures or snake. Repeatable.")] = None,
    scenes: Annotated[int, Option(min=1, help="For each system.")] = 200,
    swept: Annotated[int, Option(min=0, help="Of those, how many to try thresholds on.")] = 40,
    weights: Weights = None,
    plot: Annotated[Path | None, Option(help="Draw the thresholds to this file.")] = None,
) -> Figures:
    """Run l2rrt on new scenes, beside planners that are given the true state."""
    model = load_model(weights) if weights else None
    if plot and picture_format(plot) and not swept:
        raise InputError("--plot needs --swept above 0")
    models = {name: model or LatentModel.shipped(name) for name in system or WORLDS}
    figures = {name: _measure(name, models[name], scenes, swept, runner) for name in models}
    if plot:
        draw_thresholds({name: part["thresholds"] for name, part in figures.items()}, plot)
    return figures


def _measure(name: str, model: LatentModel, count: int, swept: int, runner: SuiteRunner) -> Figures:
    """Return each planner's medians, and a sweep of the threshold on the first ``swept`` scenes.

    The planner with the fallback has twice the time of the others.
    """
    scenes = range(UNSEEN_SEED + runner.seed, UNSEEN_SEED + runner.seed + count)
    cases = numbered((random_problem(name, scene) for scene in scenes), name)
    variants: dict[str, Variant] = {
        ALONE: functools.partial(_learned, 1, latent=model, fallback=False),
        BACKED: functools.partial(_learned, 2, latent=model),
        TRUE: _run_true,
        STOCK: lambda case, limit, _: run_stock(case.problem, limit, case.number),
    }
    runs = runner.run(cases, variants, seeds=[0], prefix=f"{name} ")
    ratios = (a.cost / b.cost for a, b in zip(runs[ALONE], runs[TRUE], strict=True) if b.solved)
    rows = {planner: summary(row) for planner, row in runs.items()}
    sweep = {"thresholds": _sweep(name, model, cases, swept, runner)} if swept else {}
    return {"variants": rows, "duration_over_that_with_the_true_state": median(ratios), **sweep}


def summary(runs: Sequence[Outcome]) -> Figures:
    """Return one planner's row of the table."""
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


def _learned(times: int, case: Case, limit: float, _: int, **settings: Any) -> Outcome:
    return run_judged(case.problem, ALONE, times * limit, case.number, **settings)


def _sweep(name: str, model: LatentModel, cases: dict, swept: int, runner: SuiteRunner) -> Figures:
    """Return, for each threshold of the collision classifier, its errors and the share solved."""
    chances, free = np.hstack([_classified(model, case) for case in cases.values()])
    thresholds, rows = sorted({*THRESHOLDS, model.threshold}), {}
    alone = functools.partial(_learned, 1, latent=model, fallback=False)
    variants = {f"{ALONE} at {at}": functools.partial(alone, confidence=at) for at in thresholds}
    found = runner.run(dict([*cases.items()][:swept]), variants, seeds=[0], prefix=f"{name} ")
    for threshold, runs in zip(thresholds, found.values(), strict=True):
        rows[f"{threshold:.4g}"] = {
            "solved": float(np.mean([run.solved for run in runs])),
            "at_once": float(np.mean([run.extra["at_once"] for run in runs])),
            "false_free": float(np.mean(chances[free == 0] >= threshold)),
            "false_blocked": float(np.mean(chances[free == 1] < threshold)),
        }
    return rows


def _classified(model: LatentModel, case: Case) -> np.ndarray:
    """Return the classifier's confidence, and the true outcome, for steps of random controls."""
    system, validator = case.problem.robot, case.problem.validator()
    rng, view, rows = np.random.default_rng(case.number), model.in_scene(system.scene), []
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
