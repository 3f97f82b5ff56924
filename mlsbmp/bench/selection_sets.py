"""Problems of one kind at a time, in a training half and a test half with no scene in both."""

from collections.abc import Mapping
from pathlib import Path

from mlsbmp.bench import mbm_problems
from mlsbmp.bench.arm_scripts import MujocoArm, arm_queries
from mlsbmp.bench.body_scripts import random_body_queries
from mlsbmp.bench.public_problems import UNSEEN_SEED
from mlsbmp.bench.scripts import ScriptQuery
from mlsbmp.experiments.generated import mixed_problems
from mlsbmp.problem.base import Problem

Halves = tuple[dict[str, Problem], dict[str, Problem]]

_TO_TRAIN = 15  # Of each of MotionBenchMaker's scenarios. The later ones test.


def _as_problems(queries: Mapping[str, ScriptQuery]) -> dict[str, Problem]:
    return {name: Problem.from_ompl(query.setup) for name, query in queries.items()}


def arms(data: Path, robots: list[str], count: int) -> Halves:
    """Return MotionBenchMaker's problems behind a MuJoCo checker: ``count`` of each scenario."""
    halves: Halves = {}, {}
    for robot in robots:
        read = mbm_problems.read_problems(data, robot, limit=_TO_TRAIN + count)
        for half, first in zip(halves, (0, _TO_TRAIN), strict=True):
            numbers = range(first + 1, first + 1 + min(count, _TO_TRAIN))
            part = {f"{robot}/{k}": p for k, p in read.items() if int(k.split("/")[1]) in numbers}
            half |= _as_problems(arm_queries(part, MujocoArm))
    return halves


def bodies(count: int, seed: int) -> Halves:
    """Return ``count`` problems of each family for a rigid body, behind an FCL checker."""
    training, test = (random_body_queries(count, seed + far) for far in (0, UNSEEN_SEED))
    return _as_problems(training), _as_problems(test)


def discs(count: int, seed: int) -> Halves:
    """Return three queries on each of ``count`` generated maps."""
    return mixed_problems(count, seed, ("map",)), mixed_problems(
        count, seed + UNSEEN_SEED, ("map",)
    )
