"""Problems of one kind at a time, in a training half and a test half with no scene in both."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mlsbmp.bench import mbm_problems
from mlsbmp.bench.arm_scripts import MujocoArm, arm_queries
from mlsbmp.bench.body_scripts import random_body_queries
from mlsbmp.bench.public_problems import UNSEEN_SEED
from mlsbmp.bench.scripts import ScriptQuery
from mlsbmp.experiments.generated import mixed_problems

Halves = tuple[dict[str, Any], dict[str, Any]]

_TO_TRAIN = 15  # Of each of MotionBenchMaker's scenarios. The later ones test.


def _setups(queries: Mapping[str, ScriptQuery]) -> dict[str, Any]:
    return {name: query.setup for name, query in queries.items()}


def arms(data: Path, robots: list[str], count: int) -> Halves:
    """Return MotionBenchMaker's problems behind a MuJoCo checker: ``count`` of each scenario."""
    halves: Halves = {}, {}
    for robot in robots:
        read = mbm_problems.read_problems(data, robot, limit=_TO_TRAIN + count)
        for half, first in zip(halves, (0, _TO_TRAIN), strict=True):
            numbers = range(first + 1, first + 1 + min(count, _TO_TRAIN))
            part = {f"{robot}/{k}": p for k, p in read.items() if int(k.split("/")[1]) in numbers}
            half |= _setups(arm_queries(part, MujocoArm))
    return halves


def bodies(count: int, seed: int) -> Halves:
    """Return ``count`` problems of each family for a rigid body, behind an FCL checker."""
    training, test = (random_body_queries(count, seed + far) for far in (0, UNSEEN_SEED))
    return _setups(training), _setups(test)


def discs(count: int, seed: int) -> Halves:
    """Return three queries on each of ``count`` generated maps."""
    training, test = (mixed_problems(count, seed + far, ("map",)) for far in (0, UNSEEN_SEED))
    return training, test
