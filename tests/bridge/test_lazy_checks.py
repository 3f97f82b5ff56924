"""``attach(setup)`` with no component. The script's own count and ``check()`` are the judges."""

import itertools
import time

import numpy as np
import pytest
from ompl import base as ob
from ompl import geometric as og

import mlsbmp
from doors import SHUT, STOCK, Doors, Fence, boxes_around
from mlsbmp import InputError, attach
from mlsbmp.bridge import slow_checks
from mlsbmp.bridge.attach import stepping_aside, stock_run
from mlsbmp.bridge.interceptor import CheckerInterceptor
from mlsbmp.bridge.stock import box_setup, seeded
from mlsbmp.planners.core import budget
from mlsbmp.verify import validator
from scripts import SPACES, Script, clearance


@pytest.fixture(autouse=True)
def _seeded():
    with seeded(0):
        yield


def checks(space, planner=og.RRTConnect, **options):
    """Return the median checks of solving and simplifying; with no options, of the stock script."""
    counts = []
    for seed in range(5):
        with seeded(seed):
            script = Script(space, planner)
            if options:
                attach(script.setup, **options)
            script.solve()
            script.setup.simplifySolution()
            counts.append(len(script.seen))
            if options:
                script.assert_valid()
    return np.median(counts)


@pytest.mark.parametrize("space", SPACES)
def test_a_first_query_needs_far_fewer_checks(space):
    most = checks(space) / (1.3 if space == "Dubins" else 3)  # OMPL hardly simplifies for Dubins.
    assert checks(space, lazy=True) < most
    assert checks(space, None, lazy=True) < most


@pytest.mark.parametrize("name", STOCK)
def test_each_stock_planner_is_kept_and_returns_a_valid_path(name):
    script = Script(planner=STOCK[name])
    attached = attach(script.setup, lazy=True)
    script.solve()
    script.assert_valid()
    assert script.setup.getPlanner() is script.planner
    assert attached.stats.proxy_checks > 0


def test_the_count_is_the_scripts_own():
    script = Script()
    attached = attach(script.setup, lazy=True)
    script.solve()
    assert attached.stats.exact_checks == len(script.seen)
    assert f"it checked lazily, and made {len(script.seen):,} checks" in attached.summary


def test_with_no_planner_ours_is_used_and_named():
    script = Script(planner=None)
    attached = attach(script.setup, lazy=True)
    script.solve()
    assert attached.summary.startswith("No planner was set, so attach chose mlsbmp-rrt-connect")


@pytest.mark.parametrize("planner", [og.RRTConnect, None, og.RRTstar, mlsbmp.planners.RRTstar])
@pytest.mark.parametrize("seed", range(4))
def test_a_wall_that_coarse_checks_step_over_is_never_crossed(planner, seed):
    """It is hardly thicker than one step of the script's resolution."""
    with seeded(seed):
        setup = box_setup(np.array([[0.0, 1.0]] * 3), (0.1, 0.1, 0.1), (0.9, 0.1, 0.1))
        setup.setStateValidityChecker(lambda s: abs(s[0] - 0.5) > 0.002 or min(s[1], s[2]) > 0.8)
        (si := setup.getSpaceInformation()).setStateValidityCheckingResolution(0.002)
        (objective := ob.PathLengthOptimizationObjective(si)).setCostThreshold(ob.Cost(3.0))
        setup.setOptimizationObjective(objective)
        if planner:
            setup.setPlanner(planner(si))
        attach(setup, lazy=True)
        assert setup.solve(60.0) == ob.PlannerStatus.EXACT_SOLUTION
    assert setup.getSolutionPath().check()
    assert setup.getSolutionPath().length() > 2.1


def test_a_motion_validator_of_the_script_has_the_last_word():
    script = Doors()
    script.boxes = [*script.boxes, ((0.4, 0.5), (0.05, 0.9))]  # The checker does not know this one.
    script.si.setMotionValidator(Fence(script.si, script.boxes))
    attach(script.setup, lazy=True)
    script.solve_until_found()
    script.setup.simplifySolution()
    script.assert_nothing_wrong()


@pytest.mark.parametrize("name", ["RRTConnect", "RRTstar"])
def test_a_condition_that_waits_for_a_solution_gets_a_valid_one(name):
    script = Script(planner=STOCK[name])
    attach(script.setup, lazy=True)
    script.setup.solve(ob.exactSolnPlannerTerminationCondition(script.setup.getProblemDefinition()))
    script.assert_valid()


def test_an_approximate_solution_is_valid_too():
    script = Doors()
    script.edit_world(boxes_around(SHUT))
    script.setup.setPlanner(og.RRT(script.si))
    attach(script.setup, lazy=True)
    assert script.solve(polls=300) == ob.PlannerStatus.APPROXIMATE_SOLUTION
    assert script.setup.getSolutionPath().check()


@pytest.mark.parametrize("kind", [og.RRTstar, og.BITstar, mlsbmp.planners.InformedRRTstar])
def test_an_optimal_planner_converges(kind):
    script = Script(planner=kind)
    shortest = np.hypot(2 * np.hypot(0.25, 0.5) + 0.1, 0.3)
    (objective := ob.PathLengthOptimizationObjective(script.si)).setCostThreshold(
        ob.Cost(1.02 * shortest)
    )
    script.setup.setOptimizationObjective(objective)
    attached = attach(script.setup, lazy=True)
    script.setup.solve(60.0)
    script.assert_valid()
    assert script.setup.getSolutionPath().length() <= 1.02 * shortest
    assert attached.stats.progress[-1].cost == pytest.approx(
        script.setup.getSolutionPath().length()
    )


def test_planner_data_holds_nothing_that_was_only_checked_lazily():
    script = Script(planner=og.RRTstar)
    attach(script.setup, lazy=True)
    script.solve(polls=1000)
    script.setup.getPlannerData(data := ob.PlannerData(script.si))
    states = [data.getVertex(k).getState() for k in range(data.numVertices())]
    edges = [(a, states[b]) for k, a in enumerate(states) for b in data.getEdges(k)]
    assert len(edges) > 20
    assert all(itertools.starmap(script.si.checkMotion, edges))


@pytest.fixture
def every_checker_is_quick(monkeypatch):
    monkeypatch.setattr("mlsbmp.bridge.attach.planner.seconds_of_a_check", lambda *_: (1e-7, 0))


@pytest.mark.usefixtures("every_checker_is_quick")
def test_a_quick_checker_is_left_alone():
    script = Script()
    attached = attach(script.setup)
    script.solve()
    script.assert_valid()
    assert attached.interceptor is None
    assert "stepped aside" in attached.summary


@pytest.mark.usefixtures("every_checker_is_quick")
def test_a_quick_checker_may_return_numpys_bool():
    script = Script(answer=np.bool_)
    attach(script.setup)
    script.solve()
    script.assert_valid()


def test_a_slow_checker_is_timed_as_slow():
    script = Script()
    script.setup.setStateValidityChecker(lambda state: time.sleep(0.001) is None)
    assert (
        stepping_aside.seconds_of_a_check(script.si, script.setup.getProblemDefinition())[0]
        >= 0.001
    )


def test_a_space_that_is_no_row_of_numbers_is_left_alone():
    setup = og.SimpleSetup(space := ob.DiscreteStateSpace(0, 9))
    setup.setStateValidityChecker(lambda state: time.sleep(1e-4) is None)
    start, goal = space.allocState(), space.allocState()
    start.value, goal.value = 0, 9
    setup.setStartAndGoalStates(start, goal)
    attached = attach(setup)
    assert setup.solve(60.0) == ob.PlannerStatus.EXACT_SOLUTION
    assert "DiscreteStateSpace" in attached.summary


def test_an_exception_in_the_checker_reaches_the_script():
    script, calls = Script(), itertools.count()
    script.setup.setStateValidityChecker(lambda state: 1 / (20 - next(calls)) != 0)
    attach(script.setup, lazy=True)
    with pytest.raises(ZeroDivisionError):
        script.solve()


@pytest.mark.parametrize("planner", ["rrt-connect", "informed-rrtstar"])
@pytest.mark.parametrize("space", ["R^n", "SE3"])
def test_plan_checks_a_script_lazily_and_repeatably(space, planner):
    def planned(lazy):
        problem = mlsbmp.Problem.from_ompl((script := Script(space)).setup)
        result = mlsbmp.plan(problem, planner, 60, iterations=500, parameters={"lazy": lazy})
        count = len(script.seen)
        assert script.space.to_path(result.path).check()
        return count, result.path.tolist()

    assert planned(True) == planned(True)
    assert planned(True)[0] < planned(False)[0] / 2


def test_a_proxy_does_not_go_with_lazy_checks():
    with pytest.raises(InputError, match=r"Experience\(proxy\)"):
        attach(Script().setup, proxy=object(), lazy=True)


@pytest.mark.parametrize("registered", [False, True])
def test_the_projection_of_a_space_that_is_set_up_is_kept(registered):
    script = Script(planner=og.KPIECE1)
    script.si.setup()
    states = script.setup.getStateSpace()
    if registered:
        states.registerDefaultProjection(ob.RealVectorOrthogonalProjectionEvaluator(states, [0, 1]))
    projection = states.getDefaultProjection()
    attach(script.setup, lazy=True)
    script.solve()
    assert states.getDefaultProjection() is projection


@pytest.mark.parametrize("planner", [og.RRTConnect, og.RRTstar, None])
def test_solves_that_are_too_short_for_a_proof_add_up(planner, monkeypatch):
    now, script = [0.0], Script(planner=planner)
    for module in (budget, slow_checks, stock_run, validator):
        monkeypatch.setattr(module, "perf_counter", lambda: now[0])

    def slow(state):
        now[0] += 0.001
        return bool(clearance(state[0:2]) > 0)

    script.setup.setStateValidityChecker(slow)
    attach(script.setup, lazy=True)
    assert any(script.setup.solve(0.03) == ob.PlannerStatus.EXACT_SOLUTION for _ in range(40))
    script.assert_valid()


@pytest.mark.parametrize("name", ["FMT", "BFMT"])
def test_a_planner_that_cannot_be_resumed_is_never_stopped_to_step_aside(name, monkeypatch):
    monkeypatch.setattr("mlsbmp.bridge.attach.planner.seconds_of_a_check", lambda *_: (1.0, 0))
    monkeypatch.setattr(CheckerInterceptor, "seconds_a_check", 0.0)
    script = Script(planner=STOCK[name])
    attach(script.setup)
    script.solve()
    script.assert_valid()


def test_lazy_checks_that_do_not_pay_are_given_up_during_the_search(monkeypatch):
    monkeypatch.setattr("mlsbmp.bridge.attach.planner.seconds_of_a_check", lambda *_: (1.0, 0))
    monkeypatch.setattr(CheckerInterceptor, "seconds_a_check", 0.0)
    script = Script()
    script.planner.setRange(0.01)
    attached = attach(script.setup)
    script.solve()
    script.assert_valid()
    assert "stepped aside" in attached.summary
    assert attached.stats.proxy_checks < attached.stats.exact_checks


@pytest.mark.parametrize("planner", [og.RRTConnect, og.RRT, None])
def test_a_path_ends_where_it_enters_a_goal_region(planner):
    class Beyond(ob.GoalSampleableRegion):
        def distanceGoal(self, state):
            return max(0.6 - state[0], 0.0)

        def sampleGoal(self, state):
            state[0:3] = rng.uniform((0.6, 0, 0), 1).tolist()

        def maxSampleCount(self):
            return 100

    script, rng = Script(planner=planner), np.random.default_rng(0)
    script.setup.setGoal(Beyond(script.si))
    attach(script.setup, lazy=True)
    script.solve()
    assert script.setup.getSolutionPath().check()
    assert 0.6 <= script.path()[-1, 0] < 0.63


@pytest.mark.parametrize("space", ["R^n", "SE3"])
def test_a_seeded_script_that_is_left_alone_finds_the_path_that_it_did(space, monkeypatch):
    monkeypatch.setattr("mlsbmp.bridge.attach.wiring.QUICK_CHECK", np.inf)
    paths = []
    for is_attached in (False, True):
        with seeded(1):
            script = Script(space)
            if is_attached:
                attach(script.setup)
            script.solve()
            paths.append(script.path().tolist())
    assert paths[0] == paths[1]


def test_a_checker_that_is_quick_only_to_reject_is_not_quick():
    script = Script()
    script.setup.setStateValidityChecker(lambda s: abs(s[0] - 0.5) > 0.2 and not time.sleep(1e-3))
    assert (
        stepping_aside.seconds_of_a_check(script.si, script.setup.getProblemDefinition())[0] > 1e-4
    )
