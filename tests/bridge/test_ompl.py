from types import SimpleNamespace

import numpy as np
import pytest
from ompl import base as ob
from ompl import geometric as og
from ompl import tools as ot

import mlsbmp
from mlsbmp import Problem, Scene, bridge, demo
from mlsbmp.bridge.spaces import OmplSpace
from mlsbmp.bridge.stock import box_setup
from mlsbmp.collision import ArmProxy
from mlsbmp.planners import ClearanceRRT, RRTConnect
from reference import Reference

both = pytest.mark.parametrize("planner", [ClearanceRRT, RRTConnect])


def square(start=(0.1, 0.1), goal=(0.9, 0.1)):
    """The unit square, with a wall up to y = 0.8."""
    setup = box_setup(np.array([[0.0, 1.0], [0.0, 1.0]]), start, goal)
    setup.setStateValidityChecker(lambda s: abs(s[0] - 0.5) > 0.05 or s[1] > 0.8)
    si = setup.getSpaceInformation()
    return setup, si


def solution(setup):
    assert setup.haveExactSolutionPath()
    return OmplSpace(setup.getSpaceInformation()).from_path(setup.getSolutionPath())


@both
def test_any_checker_is_the_truth(planner):
    setup, si = square()
    setup.setPlanner(planner(si))
    for _ in range(10):
        setup.clear()
        assert setup.solve(30.0) == ob.PlannerStatus.EXACT_SOLUTION
        assert setup.getSolutionPath().check()
        assert solution(setup)[[0, -1]].tolist() == [[0.1, 0.1], [0.9, 0.1]]


@pytest.mark.parametrize("value", [1.0, -1.0, np.nan])
def test_a_bad_proxy_beside_a_users_checker(value):
    setup, si = square()
    planner = ClearanceRRT(si, SimpleNamespace(clearance=lambda q: np.full(len(q), value)), seed=0)
    setup.setPlanner(planner)
    setup.solve(30.0)
    assert solution(setup)[:, 1].max() > 0.79
    assert setup.getSolutionPath().check()
    assert planner.stats.fallbacks > 0


def test_our_geometry_gives_the_same_path_as_plan(shelf):
    setup = bridge.simple_setup(shelf)
    setup.setPlanner(ClearanceRRT(setup.getSpaceInformation(), seed=3))
    setup.solve(30.0)
    stepwise = mlsbmp.plan(shelf, seed=3, clearance=0, parameters={"step": 1 / 13})
    assert solution(setup).tolist() == stepwise.path.tolist()
    setup.simplifySolution()
    assert not Reference(demo.URDF, shelf.robot, shelf.scene).path_touches(solution(setup))


def test_a_users_validator_counts_beside_our_checker(cube):
    class ShortSteps(ob.MotionValidator):
        def checkMotion(self, a, b):
            return bool(np.linalg.norm(np.subtract(a[0:2], b[0:2])) < 0.5)

    setup = bridge.simple_setup(Problem.for_arm(cube, Scene(), (-0.9, 0), (0.9, 0)))
    si = setup.getSpaceInformation()
    si.setMotionValidator(ShortSteps(si))
    setup.setPlanner(ClearanceRRT(si, seed=0))
    setup.solve(30.0)
    assert np.linalg.norm(np.diff(solution(setup), axis=0), axis=1).max() < 0.5


@pytest.mark.parametrize("planner", [ClearanceRRT, RRTConnect, og.RRTConnect])
@pytest.mark.parametrize("change", ["own function", "new checker", "edited scene"])
def test_a_wall_that_is_added_later_blocks(cube, planner, change):
    setup = bridge.simple_setup(Problem.for_arm(cube, Scene(), (-0.9, 0), (0.9, 0)))
    si = setup.getSpaceInformation()
    setup.setPlanner(planner(si))
    assert setup.solve(30.0) == ob.PlannerStatus.EXACT_SOLUTION
    setup.clear()
    if change == "own function":
        setup.setStateValidityChecker(lambda s: abs(s[0]) > 0.05)
    elif change == "new checker":
        scene = Scene().add_box("wall", (0.001, 3, 1))
        setup.setStateValidityChecker(bridge.ValidityChecker(si, cube, scene))
    else:
        si.getStateValidityChecker().scene.add_box("wall", (0.001, 3, 1))
    setup.solve(0.1)
    assert not setup.haveExactSolutionPath()


def test_several_goals_of_which_one_is_invalid():
    setup, si = square()
    goals = ob.GoalStates(si)
    for goal in ((0.5, 0.5), (0.9, 0.3)):
        goals.addState(OmplSpace(si).to_state(goal))
    setup.setGoal(goals)
    setup.setPlanner(RRTConnect(si))
    setup.solve(30.0)
    assert solution(setup)[-1].tolist() == [0.9, 0.3]


@both
def test_statuses(planner):
    for ends, status in (
        ({"start": (0.5, 0.5)}, "INVALID_START"),
        ({"goal": (0.5, 0.5)}, "INVALID_GOAL"),
    ):
        setup, si = square(**ends)
        setup.setPlanner(planner(si))
        assert setup.solve(0.5) == getattr(ob.PlannerStatus, status)
    setup, si = square()
    setup.setStateValidityChecker(lambda s: abs(s[0] - 0.5) > 0.05)
    setup.setPlanner(planner(si))
    assert setup.solve(0.05) == ob.PlannerStatus.TIMEOUT
    assert not setup.haveSolutionPath()


def test_what_cannot_work_says_why(shelf):
    setup, si = square()
    with pytest.raises(mlsbmp.InputError, match="2 dimensions"):
        bridge.ValidityChecker(si, shelf.robot, shelf.scene)
    setup.setPlanner(ClearanceRRT(si, ArmProxy(shelf.robot, shelf.scene)))
    with pytest.raises(mlsbmp.ModelError, match="2 dimensions"):
        setup.solve(0.5)


def test_ompls_benchmark_runs_them(shelf, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    setup = bridge.simple_setup(shelf)
    benchmark, si = ot.Benchmark(setup, "shelf"), setup.getSpaceInformation()
    for planner in (ClearanceRRT, RRTConnect):
        benchmark.addPlanner(planner(si))
    request = ot.Request()
    request.maxTime, request.runCount, request.displayProgress = 30.0, 2, False
    benchmark.benchmark(request)
    runs = [
        run for planner in benchmark.getRecordedExperimentData().planners for run in planner.runs
    ]
    assert [(r["solved BOOLEAN"], r["correct solution BOOLEAN"]) for r in runs] == [("1", "1")] * 4
