"""The slowest arm queries, with and without the arm sampler."""

import functools
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mlsbmp.bench.mbm import read_problems
from mlsbmp.bench.race import planned
from mlsbmp.bench.site import Case, Runner, SuiteRunner
from mlsbmp.bench.trained import ModelCache
from mlsbmp.errors import InputError
from mlsbmp.experiments.hard_arms import FAMILIES, HardProblems
from mlsbmp.experiments.outcome import Outcome
from mlsbmp.robots.robot import Robot
from mlsbmp.samplers.arm.network import ArmPathNet
from mlsbmp.testing.arm_judge import FclChecker

ROBOTS = ("panda", "ur5", "baxter")
PLAIN, LEARNED = "clearance-rrt", "with the sampler"
_BAXTERS_JOINTS = [
    f"{side}_{j}" for side in ("left", "right") for j in ["s0", "s1", "e0", "e1", "w0", "w1", "w2"]
]
_OPENINGS = {"ur5": 0.85}  # Its gripper is slim, so at full size the families are not hard.
_TESTS = 2**40  # A stream of random numbers that no training has.
_JUDGED, _JUDGE_STEP = 10, 0.01  # The paths of each row that FCL looks at.
_FEW = 10  # The problems of a family that a stock planner gets.


def baxter_in(data: Path) -> Robot:
    """Return Baxter with both arms planned."""
    files = [next(data.glob(f"urdf/baxter/**/baxter*.{kind}"), None) for kind in ("urdf", "srdf")]
    if files[0] is None:
        raise InputError(f"{data}: has no urdf/baxter; see docs/reference/benchmarks.md")
    return Robot.from_urdf(files[0], files[1], joints=_BAXTERS_JOINTS)


def altered(model: ArmPathNet, factor: float) -> ArmPathNet:
    """Return a model whose last layer is scaled: by 0 it knows nothing, and by -1 the opposite."""
    last = max(name[-1] for name in model.arrays if name[-1].isdigit())
    arrays = {
        name: own * (factor if name.removesuffix("_bias").endswith(last) else 1)
        for name, own in model.arrays.items()
    }
    return ArmPathNet(arrays, model.details, model.command)


def _with_own(
    models: Mapping[int, Any], case: Case, limit: float, seed: int, **rest: Any
) -> Outcome:
    return planned(case, limit, seed, sampler=models[case.number % len(models)], **rest)


@dataclass(frozen=True)
class TailsSuite:
    """One robot's tables. ``count`` is that of each generated family's problems."""

    data: Path
    name: str
    shelf: ModelCache
    site: SuiteRunner
    count: int
    seeds: int
    limit: float

    @functools.cached_property
    def _public(self) -> dict[str, Any]:
        return {} if self.name == "baxter" else read_problems(self.data, self.name)

    @functools.cached_property
    def _robot(self) -> Robot:
        return next(iter(self._public.values())).robot if self._public else baxter_in(self.data)

    def _generator(self, *families: str) -> HardProblems:
        return HardProblems(self._robot, families, _OPENINGS.get(self.name, 1.0))

    def _scenario(self, name: str) -> list[Any]:
        return [own for key, own in self._public.items() if key.startswith(f"{name}/")]

    def _model(self, label: str, source: Any, steps: int, scenes: int) -> ArmPathNet:
        return self.shelf.model(ArmPathNet.name, f"arm {self.name} {label}", steps, scenes, source)

    @functools.cached_property
    def general(self) -> ArmPathNet:
        return self._model(
            "generated", self._generator(*FAMILIES), 20_000, 1600 if self._public else 1000
        )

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
        streams = ([_TESTS, self.shelf.seed, k, *name.encode()] for k in range(self.count))
        return [source.draw(np.random.default_rng(own)) for own in streams]

    def _run(
        self,
        part: str,
        problems: list[Any],
        runners: Mapping[str, Runner],
        limit: float,
        seeds: int,
    ) -> dict[str, list[Outcome]]:
        cases = {f"{self.name}/{part}/{k}": Case(own, k) for k, own in enumerate(problems)}
        apart = [1000 * k + self.shelf.seed for k in range(seeds)]
        return self.site.run(
            cases, runners, limit, apart, f"{self.name}-{re.sub('[ :]', '-', part)}"
        )

    def _table(
        self, part: str, problems: list[Any], runners: Mapping[str, Runner], seeds: int
    ) -> dict[str, Any]:
        """A problem that no run solves may have no path, so it is counted, and has no time."""
        found, body = self._run(part, problems, runners, self.limit, seeds), self._robot
        solved = np.array([[own.solved for own in row] for row in found.values()])
        known = np.repeat(solved.reshape(len(found), -1, seeds).any(axis=(0, 2)), seeds)
        rows, tails = {}, []
        for name, row in found.items():
            times = 1e3 * np.array([own.seconds for own in row])[known if known.any() else ...]
            tails.append(float(np.percentile(times, 95)))
            rows[name] = {
                "solved": sum(own.solved for own in row),
                "median_ms": float(np.median(times)),
                "p95_ms": tails[-1],
                "p95_speed-up": tails[0] / tails[-1],
                "mean_length": float(
                    np.mean([row[k].cost for k in np.flatnonzero(solved.all(0))] or [0])
                ),
                "collide": sum(
                    not FclChecker(body, problem.scene).path_free(own.path, _JUDGE_STEP)
                    for problem, own in zip(problems[:_JUDGED], row[::seeds], strict=False)
                ),
            }
        return {
            "variants": rows,
            "runs": len(known),
            "of problems that none solved": int((~known).sum()),
        }

    def families(self) -> dict[str, Any]:
        runners: dict[str, Runner] = {
            PLAIN: planned,
            LEARNED: functools.partial(planned, sampler=self.general),
        }
        runners["with a model that knows nothing"] = functools.partial(
            planned, sampler=altered(self.general, 0)
        )
        tables = {
            name: self._table(name, self._family(name), runners, self.seeds) for name in FAMILIES
        }
        tables[[*tables][-1]]["training"] = self.general.report
        return tables

    def public(self) -> dict[str, Any]:
        if not self._public:
            return {}
        general = functools.partial(planned, sampler=self.general)
        runners: dict[str, Runner] = {PLAIN: planned, "trained on generated problems": general}
        runners["trained on the other cages"] = functools.partial(_with_own, self.for_cages)
        cage = self._table("cage only", self._scenario("cage"), runners, 8 * self.seeds)
        return {
            "MotionBenchMaker, cage": {**cage, "training": self.for_cages[0].report},
            "MotionBenchMaker, all": self._table(
                "all", [*self._public.values()], runners, 3 * self.seeds
            ),
        }

    def others(self) -> dict[str, Any]:
        """The same sampler in other planners, until their first path."""
        problems = self._scenario("cage") or self._family("cubbies")[:_FEW]
        models, tables = self.for_cages if self._public else {0: self.general}, {}
        for name in ("ompl:RRTConnect", "informed-rrtstar"):
            first: dict[str, Any] = {"planner": name, "target_cost": math.inf, "simplify": False}
            runners = {
                name: functools.partial(planned, **first),
                f"{name} {LEARNED}": functools.partial(_with_own, models, **first),
            }
            tables[name] = self._table(f"in {name}", problems, runners, 1)
        return tables

    def wrong(self) -> dict[str, Any]:
        """The budget is the plain planner's 75th percentile, so that many only just make it."""
        problems = [own for name in ("cubbies", "windows") for own in self._family(name)]
        first = self._run("budget", problems, {PLAIN: planned}, self.limit / 10, 1)[PLAIN]
        budget = float(np.percentile([own.seconds for own in first], 75))
        made = [
            own
            for own, run in zip(problems, first, strict=True)
            if run.solved and run.seconds <= budget
        ]
        numbers = [k for k, run in enumerate(first) if run.solved and run.seconds <= budget]
        models = {"trained on other scenes": self.misplaced, "inverted": altered(self.general, -1)}
        models["NaN"] = altered(self.general, math.nan)
        cases = {
            f"{self.name}/wrong/{k}": Case(own, k) for k, own in zip(numbers, made, strict=True)
        }
        runners = {name: functools.partial(planned, sampler=own) for name, own in models.items()}
        rows = {
            name: {
                "solved": sum(own.solved for own in row),
                "most_budgets": max(own.seconds for own in row) / budget,
            }
            for name, row in self.site.run(
                cases, runners, 3 * budget, [self.shelf.seed], f"{self.name}-wrong"
            ).items()
        }
        return {
            "wrong models": {
                "variants": rows,
                "the plain planner solved": len(made),
                "within ms": 1e3 * budget,
            }
        }
