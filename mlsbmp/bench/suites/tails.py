"""The slowest arm queries, with and without the arm sampler."""

import functools
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Option

from mlsbmp.bench.command import MODELS, Data, Effort, Models, chosen, suite
from mlsbmp.bench.mbm_problems import read_problems
from mlsbmp.bench.models import ModelCache
from mlsbmp.bench.runner import (
    Case,
    Figures,
    SuiteRunner,
    Variant,
    milliseconds,
    numbered,
    timed_plan,
)
from mlsbmp.errors import InputError
from mlsbmp.experiments.hard_arms import FAMILIES, HardProblems
from mlsbmp.experiments.outcome import Outcome
from mlsbmp.robots.robot import Robot
from mlsbmp.samplers.arm.network import ArmPathNet
from mlsbmp.testing.arm_judge import FclChecker
from mlsbmp.testing.models import scaled

ROBOTS = ("panda", "ur5", "baxter")
PLAIN, LEARNED = "no model", "with the sampler"
_PARTS = ("families", "public", "others", "wrong")  # Methods of ``TailsSuite``.
_BAXTERS_ARM = ("s0", "s1", "e0", "e1", "w0", "w1", "w2")
_OPENINGS = {"ur5": 0.85}  # Its gripper is slim, so at full size the families are not hard.
_TESTS = 2**40  # A stream of random numbers that no training has.
_JUDGED = 10  # The paths of each row that FCL looks at.
_FEW = 10  # The problems of a family that a stock planner gets.


def baxter_in(data: Path) -> Robot:
    """Return Baxter with both arms planned."""
    files = [next(data.glob(f"urdf/baxter/**/baxter*.{kind}"), None) for kind in ("urdf", "srdf")]
    if files[0] is None:
        raise InputError(f"{data}: has no urdf/baxter; see docs/reference/benchmarks.md")
    joints = [f"{side}_{joint}" for side in ("left", "right") for joint in _BAXTERS_ARM]
    return Robot.from_urdf(files[0], files[1], joints=joints)


def _sampling(model: ArmPathNet) -> Variant:
    return functools.partial(timed_plan, sampler=model)


_unguided = functools.partial(timed_plan, parameters={"guided": False})


def _held_out(
    models: Mapping[int, Any], case: Case, limit: float, seed: int, **rest: Any
) -> Outcome:
    """Plan with the one of several samplers that was not trained on the case."""
    return timed_plan(case, limit, seed, sampler=models[case.number % len(models)], **rest)


@dataclass(frozen=True)
class TailsSuite:
    """One robot's tables. ``count`` is that of each generated family's problems."""

    data: Path
    name: str
    models: ModelCache
    runner: SuiteRunner
    count: int
    seeds: int

    @functools.cached_property
    def _public(self) -> dict[str, Any]:
        return {} if self.name == "baxter" else read_problems(self.data, self.name)

    @functools.cached_property
    def _robot(self) -> Robot:
        return next(iter(self._public.values())).robot if self._public else baxter_in(self.data)

    def _generator(self, *families: str) -> HardProblems:
        return HardProblems(self._robot, families, _OPENINGS.get(self.name, 1.0))

    def _scenario(self, name: str) -> list[Any]:
        return [problem for key, problem in self._public.items() if key.startswith(f"{name}/")]

    def _model(self, label: str, source: Any, steps: int, scenes: int) -> ArmPathNet:
        return self.models.model(ArmPathNet.name, f"arm {self.name} {label}", steps, scenes, source)

    @functools.cached_property
    def general(self) -> ArmPathNet:
        scenes = 1600 if self._public else 1000
        return self._model("generated", self._generator(*FAMILIES), 20_000, scenes)

    @functools.cached_property
    def for_cages(self) -> dict[int, ArmPathNet]:
        """For the even problems a model of the odd ones, and the other way round."""
        cages = self._scenario("cage")
        return {k: self._model(f"cage {k}", cages[1 - k :: 2], 20_000, 1600) for k in (0, 1)}

    @functools.cached_property
    def misplaced(self) -> ArmPathNet:
        source = self._scenario("table_pick") or self._generator("cage")
        return self._model("misplaced", source, 2000, 60)

    def _family(self, name: str) -> list[Any]:
        source = self._generator(name)
        streams = ([_TESTS, self.models.seed, k, *name.encode()] for k in range(self.count))
        return [source.draw(np.random.default_rng(stream)) for stream in streams]

    def _run(
        self, part: str, problems: list, variants: Mapping[str, Variant], seeds: int, **limit: Any
    ) -> dict[str, list[Outcome]]:
        cases = numbered(problems, f"{self.name}/{part}")
        apart = [1000 * k + self.runner.seed for k in range(seeds)]
        folder = f"{self.name}-{re.sub('[ :]', '-', part)}"
        return self.runner.run(cases, variants, folder, seeds=apart, **limit)

    def _table(self, part: str, problems: list, variants: Mapping[str, Any], seeds: int) -> Figures:
        """Compare variants. A problem that no run solves may have no path, so it is not timed."""
        found = self._run(part, problems, variants, seeds)
        solved = np.array([[run.solved for run in runs] for runs in found.values()])
        known = np.repeat(solved.reshape(len(found), -1, seeds).any(axis=(0, 2)), seeds)
        rows, tails = {}, []
        for name, runs in found.items():
            times = milliseconds(runs)[known if known.any() else ...]
            tails.append(float(np.percentile(times, 95)))
            lengths = [runs[k].cost for k in np.flatnonzero(solved.all(0))]
            judges = (FclChecker(self._robot, problem.scene) for problem in problems[:_JUDGED])
            judged = zip(judges, runs[::seeds], strict=False)
            rows[name] = {
                "solved": sum(run.solved for run in runs),
                "median_ms": float(np.median(times)),
                "p95_ms": tails[-1],
                "p95_speed-up": tails[0] / tails[-1],
                "mean_length": float(np.mean(lengths or [0])),
                "collide": sum(not judge.path_free(run.path) for judge, run in judged),
            }
        unsolved = int((~known).sum())
        return {"variants": rows, "runs": len(known), "of problems that none solved": unsolved}

    def families(self) -> Figures:
        """Return a table for each family of generated problems."""
        variants: dict[str, Variant] = {PLAIN: _unguided, LEARNED: _sampling(self.general)}
        variants["with a model that knows nothing"] = _sampling(scaled(self.general, 0))
        tables = {n: self._table(n, self._family(n), variants, self.seeds) for n in FAMILIES}
        tables[[*tables][-1]]["training"] = self.general.report
        return tables

    def public(self) -> Figures:
        """Return tables for MotionBenchMaker's cages, and for all of its problems."""
        if not self._public:
            return {}
        variants: dict[str, Variant] = {PLAIN: _unguided}
        variants["trained on generated problems"] = _sampling(self.general)
        variants["trained on the other cages"] = functools.partial(_held_out, self.for_cages)
        cage = self._table("cage only", self._scenario("cage"), variants, 8 * self.seeds)
        cage["training"] = self.for_cages[0].report
        every = self._table("all", [*self._public.values()], variants, 3 * self.seeds)
        return {"MotionBenchMaker, cage": cage, "MotionBenchMaker, all": every}

    def others(self) -> Figures:
        """Return tables for the sampler in other planners, until their first path."""
        problems = self._scenario("cage") or self._family("cubbies")[:_FEW]
        models, tables = self.for_cages if self._public else {0: self.general}, {}
        for name in ("ompl:RRTConnect", "informed-rrtstar"):
            first: dict[str, Any] = {"planner": name, "target_cost": math.inf, "simplify": False}
            variants = {name: functools.partial(timed_plan, **first)}
            variants[f"{name} {LEARNED}"] = functools.partial(_held_out, models, **first)
            tables[name] = self._table(f"in {name}", problems, variants, 1)
        return tables

    def wrong(self) -> Figures:
        """Give wrong models thrice the plain planner's 75th percentile, on what it solved in it."""
        problems = [*self._family("cubbies"), *self._family("windows")]
        briefly = self.runner.time_limit / 10
        first = self._run("budget", problems, {PLAIN: _unguided}, 1, limit=briefly)[PLAIN]
        budget = float(np.percentile([run.seconds for run in first], 75))
        every = zip(numbered(problems, f"{self.name}/wrong").items(), first, strict=True)
        cases = dict(named for named, run in every if run.solved and run.seconds <= budget)
        models = {"trained on other scenes": self.misplaced, "inverted": scaled(self.general, -1)}
        models["NaN"] = scaled(self.general, math.nan)
        variants, rows = {name: _sampling(model) for name, model in models.items()}, {}
        found = self.runner.run(cases, variants, f"{self.name}-wrong", limit=3 * budget)
        for name, runs in found.items():
            slowest = max(run.seconds for run in runs) / budget
            rows[name] = {"solved": sum(run.solved for run in runs), "most_budgets": slowest}
        figures = {"the plain planner solved": len(cases), "within ms": 1e3 * budget}
        return {"wrong models": {"variants": rows, **figures}}


@suite(time_limit=2.0)
def command(
    runner: SuiteRunner,
    data: Data,
    robot: Annotated[list[str] | None, Option(help=f"Of {', '.join(ROBOTS)}. Repeatable.")] = None,
    part: Annotated[list[str] | None, Option(help=f"Of {', '.join(_PARTS)}. Repeatable.")] = None,
    models: Models = MODELS,
    queries: Annotated[int, Option(min=1, help="For each generated family.")] = 100,
    seeds: Annotated[int, Option(min=1, help="For each of those; public ones get more.")] = 1,
    effort: Effort = 1.0,
) -> Figures:
    """Time the slowest arm queries, with and without the arm sampler."""
    robots, parts = chosen("robot", robot, ROBOTS), chosen("part", part, _PARTS)
    cache, figures = ModelCache(models, effort, runner.seed), Figures()
    for name in robots:
        tails = TailsSuite(data, name, cache, runner, queries, seeds)
        for method in parts:
            figures |= {f"{name}, {key}": table for key, table in getattr(tails, method)().items()}
    return figures
