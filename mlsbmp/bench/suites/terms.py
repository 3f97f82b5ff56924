"""Whether a user's sampler needs the samples that ours needs, when it does the same."""

import functools
from types import SimpleNamespace
from typing import Any

import numpy as np

from mlsbmp import demo
from mlsbmp.bench.command import MODELS, Effort, Models, Queries, suite
from mlsbmp.bench.models import ModelCache
from mlsbmp.bench.runner import Case, Figures, SuiteRunner, milliseconds, numbered, timed_plan
from mlsbmp.experiments.hard_arms import HardProblems
from mlsbmp.experiments.outcome import Outcome

_TESTS = 2**40  # A stream of random numbers that no training has.
_MOST_SAMPLES = 100_000
# The methods of the bound model that a wrapper hands on.
_WRAPPERS = {"extend_toward, in Python": ("sample", "extend_toward"), "sample alone": ("sample",)}


def _run(planner: str, sampler: Any, case: Case, limit: float, seed: int) -> Outcome:
    options = {"iterations": _MOST_SAMPLES, "simplify": False}
    return timed_plan(case, limit, seed, planner=planner, sampler=sampler, **options)


def _uniform(problem: Any) -> Any:
    return SimpleNamespace(sample=problem.space.sample)


def _wrapped(model: Any, methods: tuple[str, ...], problem: Any) -> Any:
    sampler = model.bind(problem)
    return SimpleNamespace(**{method: getattr(sampler, method) for method in methods})


@suite(time_limit=60.0)
def command(
    runner: SuiteRunner, queries: Queries = 300, models: Models = MODELS, effort: Effort = 1.0
) -> Figures:
    """Count the samples for the demo arm in cubbies: with a uniform sampler, and with wrappers."""
    source = HardProblems(demo.shelf_problem().robot, ["cubbies"])
    model = ModelCache(models, effort, runner.seed).model("arm-sampler", "terms", 6000, 500, source)
    streams = (np.random.default_rng([_TESTS, runner.seed, k]) for k in range(queries))
    problems = [source.draw(rng) for rng in streams]
    plain = {"none": None, "uniform": SimpleNamespace(bind=_uniform)}
    learned = {"model": model, "wrapper: bind": SimpleNamespace(bind=model.bind)}
    for name, methods in _WRAPPERS.items():
        bind = functools.partial(_wrapped, model, methods)
        learned[f"wrapper: {name}"] = SimpleNamespace(bind=bind)
    by_planner = {"clearance-rrt": plain | learned, "textbook-rrt-connect": plain}
    variants = {
        f"{planner}, {name}": functools.partial(_run, planner, sampler)
        for planner, samplers in by_planner.items()
        for name, sampler in samplers.items()
    }
    figures = {}
    for name, runs in runner.run(numbered(problems), variants).items():
        samples = np.array([run.stats.iterations for run in runs])
        figures[name] = {
            "solved": sum(run.solved for run in runs),
            "median_samples": float(np.median(samples)),
            "mean_samples": float(samples.mean()),
            "standard_error": float(samples.std() / queries**0.5),
            "median_ms": float(np.median(milliseconds(runs))),
        }
    return {"variants": figures}
