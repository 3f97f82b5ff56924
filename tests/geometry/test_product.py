"""Compiled distances and motions in products of spaces. OMPL's own are the reference."""

import numpy as np
import pytest

import mlsbmp
from mlsbmp.bridge.spaces import Motions
from mlsbmp.geometry.space import BLEND, DISTANCE, EMBED
from mlsbmp.native.calls import MotionCheck, run_check
from mlsbmp.native.kernels import load
from scripts import SPACES, Script

CURVED = [name for name in SPACES if name != "R^n"]


def asked(space, request, a, b, fraction=0.0):
    load(run_check)
    reply = np.zeros(max(space.search_width, space.dimension))
    run_check(MotionCheck.of(*space.compiled, 1), np.array([request, fraction, *a, *b]), reply)
    return reply


@pytest.mark.parametrize("name", CURVED)
def test_distances_and_motions_are_ompls(name):
    space, rng = Script(name).space, np.random.default_rng(0)
    for a, b, fraction in zip(
        space.sample(200, rng), space.sample(200, rng), rng.random(200), strict=True
    ):
        assert asked(space, DISTANCE, a, b)[0] == pytest.approx(space.distance(a, b))
        between = asked(space, BLEND, a, b, fraction)[: space.dimension]
        assert between == pytest.approx(space.interpolate(a, b, [fraction])[0], abs=1e-6)


def test_near_rotations_are_as_far_apart_in_the_embedding():
    space, rng = Script("SE3").space, np.random.default_rng(0)
    for a, b in zip(space.sample(50, rng), space.sample(50, rng), strict=True):
        b[:3] = a[:3]
        near = space.interpolate(a, b, [0.01])[0] * [1, 1, 1, -1, -1, -1, -1]
        gap = np.linalg.norm(asked(space, EMBED, a, a) - asked(space, EMBED, near, near))
        assert gap == pytest.approx(space.distance(a, near), rel=1e-3)


@pytest.mark.parametrize("name", ["SE2", "SE3", "compound"])
def test_a_search_asks_python_for_no_distance_and_no_sample(name, monkeypatch):
    calls = []
    for method in ("distance", "embedded", "sample"):
        real = getattr(Motions, method)
        monkeypatch.setattr(
            Motions, method, lambda *given, real=real: calls.append(1) or real(*given)
        )
    (script := Script(name)).setup.setStateValidityChecker(
        lambda state, read=script.space.ompl_space.getValueAddressAtIndex: (
            abs(read(state, 0) - 0.5) > 0.1
        )
    )
    result = mlsbmp.plan(mlsbmp.Problem.from_ompl(script.setup), time_limit=60, iterations=300)
    assert result.stats.iterations == 300
    assert len(calls) < 10
