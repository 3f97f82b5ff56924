"""What an experiment's folder keeps of a problem, for the models that learn from its results."""

import contextlib
import json
from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np

from mlsbmp.experiments.black_boxes import obstacles
from mlsbmp.experiments.identity import fingerprint
from mlsbmp.native.kernels import load
from mlsbmp.problem.base import Problem
from mlsbmp.problem.probing import PROBES, probe
from mlsbmp.problem.user_features import user_features

_LONGEST = 10.0  # Seconds. With a checker so slow, a problem is not probed to the end.


def facts_of(name: str, problem: Any) -> tuple:
    """Return the columns that follow a problem's name and definition; see ``StoredProblem``."""
    if not isinstance(problem, Problem):
        return name, None, None, None, "null"
    scene, features = scene_of(name, problem), _features(problem)
    return scene, problem.kind, problem.direct, problem.expected_cost, json.dumps(features)


def scene_of(name: str, problem: Problem) -> str:
    """Return a text that problems with the same obstacles share.

    A black box is known by what it says about some fixed states. Two scenes that differ little can
    so pass for one, which only keeps them on the same side of a split.
    """
    if problem.scene is not None:
        return fingerprint(problem.scene)
    return name if problem.kinodynamic else obstacles(_prepared(problem))


def with_user_features(stored: str, function: Callable[[Problem], Any], problem: Problem) -> str:
    """Return a problem's stored features, with a user's in place of any earlier ones."""
    known, began = json.loads(stored), perf_counter()
    numbers = user_features(function, problem)
    known = known if isinstance(known, dict) else {"problem": [known, 0.0]}
    return json.dumps(known | {"user": [numbers, perf_counter() - began]})


def _features(problem: Problem) -> dict[str, tuple[list[float], float]]:
    """Return the features from each source, with the seconds that a query would pay for them."""
    _prepared(problem).features()  # Any work of first use is not paid for again.
    fresh, began = problem.for_trial(0.0), perf_counter()
    features = {"problem": (np.ravel(fresh.features()).tolist(), perf_counter() - began)}
    with contextlib.suppress(Exception):  # A checker that fails does so in the runs, which say why.
        for length in PROBES:
            if probed := probe(problem, length, None, lambda: perf_counter() > began + _LONGEST):
                features[length] = probed
    return features


def _prepared(problem: Problem) -> Problem:
    load(*problem.kernels)
    problem.prepare()
    return problem
