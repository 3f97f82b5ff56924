"""Only a path that was offered, and found valid, becomes a solved result."""

import numpy as np
import pytest

import mlsbmp
from mlsbmp.verify.verifier import Verifier

STRAIGHT = np.array([[-0.5, 0.0], [0.5, 0.0]])
AROUND = np.array([[-0.5, 0.0], [0.0, 0.6], [0.5, 0.0]])


@pytest.fixture
def plan_with(cube):
    """Plan past a post with a planner whose loop is a given function."""
    scene = mlsbmp.Scene().add_box("post", (0.1, 0.1, 1.0))

    def plan(loop):
        class Mine(mlsbmp.Planner):
            def solve(self, query):
                return loop(query)

        return mlsbmp.plan(mlsbmp.Problem.for_arm(cube, scene, *STRAIGHT), Mine)

    return plan


def test_a_path_that_is_returned_but_not_offered_is_no_solution(plan_with):
    with pytest.raises(mlsbmp.InputError, match=r"query\.offer"):
        plan_with(lambda query: STRAIGHT)


@pytest.mark.parametrize(
    "path",
    [STRAIGHT, AROUND[:2], AROUND[1:], AROUND[::-1], AROUND[:0], AROUND * [[1], [np.nan], [1]]],
    ids=["collides", "stops short", "starts late", "runs backward", "is empty", "is not finite"],
)
def test_an_invalid_offer_is_no_solution(plan_with, path):
    assert not plan_with(lambda query: query.offer(path))


def test_an_invalid_offer_leaves_the_valid_one_before_it(plan_with):
    result = plan_with(lambda query: [query.offer(AROUND), query.offer(STRAIGHT)])
    assert result.path.tolist() == AROUND.tolist()


def test_a_path_cannot_be_changed_after_its_proof(plan_with):
    def meddle(query):
        query.offer(path := AROUND.copy())
        path[1] = query.solution.fields()["path"][1] = 0.0

    assert plan_with(meddle).path.tolist() == AROUND.tolist()


def test_the_result_is_proven_once_with_its_straight_moves(cube, monkeypatch):
    proven, prove = [], Verifier.fault
    monkeypatch.setattr(
        Verifier, "fault", lambda self, path: proven.append(len(path)) or prove(self, path)
    )
    link = cube.skeleton.bodies[-1].name
    approach = mlsbmp.Straight(link, (0.1, 0, 0))
    result = mlsbmp.plan(mlsbmp.Problem.for_arm(cube, mlsbmp.Scene(), *STRAIGHT, approach=approach))
    ((first, last, _),) = result.lines
    assert [count for count in proven if count > 1] == [last - first + 1, len(result.path)]
