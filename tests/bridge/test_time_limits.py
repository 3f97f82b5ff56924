"""Stock planners end when they should. Time is simulated, or only guards against a hang."""

import faulthandler
import itertools
import math

import numpy as np
import pytest
from ompl import base as ob
from ompl import geometric as og

import mlsbmp
from doors import SHUT, STOCK, Doors, boxes_around
from mlsbmp import InputError, Map, Problem, Scene, attach, plan
from mlsbmp.bridge import slow_checks, time_limit
from mlsbmp.bridge.attach import stepping_aside, stock_run
from mlsbmp.bridge.stock import seeded
from mlsbmp.bridge.time_limit import TimeLimit
from mlsbmp.planners.core import budget
from mlsbmp.verify import validator
from walls import assert_valid, walled

INFORMED = ["InformedRRTstar", "SORRTstar", "BITstar", "AORRTC"]
FLOOR = Map.from_array(occupied=np.zeros((100, 100), bool), resolution=0.1)
CAR = {"turning_radius": 0.5, "radius": 0.1}
BOX = [(-0.2, -0.2), (0.5, -0.2), (0.5, 0.2), (-0.2, 0.2)]
DIRECT = {
    "disc": lambda cube: Problem.on_map(FLOOR, (5, 5), (6, 6), 0.2),
    "Dubins": lambda cube: Problem.on_map(FLOOR, (5, 5, 0), (6, 5, 0), car="dubins", **CAR),
    "Reeds-Shepp": lambda cube: Problem.on_map(
        FLOOR, (5, 5, 0), (4, 5, 0), car="reeds-shepp", **CAR
    ),
    "turn on the spot": lambda cube: Problem.on_map(FLOOR, (5, 5, 0), (5, 5, 2), footprint=BOX),
    "arm": lambda cube: Problem.for_arm(cube, Scene(), (0, 0), (0.2, 0.1)),
    "goal set": lambda cube: Problem.for_arm(cube, Scene(), (0, 0), [(0.9, 0.9), (0.2, 0.1)]),
}


@pytest.fixture(autouse=True)
def _ends_a_hang():
    """No signal reaches a planner that is stuck inside OMPL."""
    faulthandler.dump_traceback_later(600, exit=True)
    with seeded(0):
        yield
    faulthandler.cancel_dump_traceback_later()


@pytest.fixture
def clock(monkeypatch):
    """A time that passes only when a test adds to its first item."""
    now = [0.0]
    for module in (budget, slow_checks, stepping_aside, stock_run, time_limit, validator):
        monkeypatch.setattr(module, "perf_counter", lambda: now[0])
    return now


@pytest.mark.parametrize("kind", DIRECT)
@pytest.mark.parametrize("name", INFORMED)
def test_a_direct_motion_ends_the_search_and_has_no_waypoints_between(cube, name, kind):
    problem = DIRECT[kind](cube)
    result = mlsbmp.plan(problem, f"ompl:{name}", math.inf if kind != "turn on the spot" else 0.3)
    assert result.cost == pytest.approx(
        math.hypot(0.2, 0.1) if kind == "goal set" else problem.direct
    )
    assert len(result.path) == 2


@pytest.mark.parametrize("name", ["RRTstar", "PRMstar"])
def test_a_path_is_shortened_although_the_search_took_all_the_time(name):
    assert len(mlsbmp.plan(Problem.on_map(FLOOR, (1, 1), (9, 9)), f"ompl:{name}", 0.5).path) == 2


def test_aorrtc_goes_on_after_its_first_path_for_a_dubins_car():
    problem = walled(car="dubins", turning_radius=3.0, radius=0.5)
    result = mlsbmp.plan(problem, "ompl:AORRTC", math.inf, iterations=20_000)
    assert len(result.stats.progress) > 1
    assert_valid(result, problem)


def test_aorrtc_goes_on_after_a_first_path_of_hundreds_of_units():
    blocked = np.zeros((40, 40), bool)
    blocked[:30, 20] = True
    problem = Problem.on_map(
        Map.from_array(occupied=blocked, resolution=10.0), (50, 200), (350, 200)
    )
    result = mlsbmp.plan(problem, "ompl:AORRTC", math.inf, iterations=5_000)
    assert len(result.stats.progress) > 1
    assert_valid(result, problem)


def test_an_experiments_stock_class_returns_from_a_direct_motion(cube):
    assert plan(DIRECT["disc"](cube), og.SORRTstar, 1e6).cost == pytest.approx(math.sqrt(2))


@pytest.mark.parametrize("goal", [(-0.7, 0.0), (-0.5, 0.1)], ids=["at the start", "in sight"])
@pytest.mark.parametrize("threshold", [1e-9, 0.05])
@pytest.mark.parametrize("name", INFORMED)
def test_an_attached_informed_planner_returns(name, threshold, goal):
    script = Doors()
    script.setup.setGoalState(script.space.to_state(goal), threshold)
    script.setup.setPlanner(STOCK[name](script.si))
    attach(script.setup)
    assert script.setup.solve(0.2) == ob.PlannerStatus.EXACT_SOLUTION
    assert script.space.length(script.path()) <= 1.01 * math.dist(script.start, goal)


class Point(ob.GoalSampleableRegion):
    at, count = (-0.5, 0.1), 1

    def distanceGoal(self, state):
        return math.dist(state[0:2], self.at)

    def sampleGoal(self, state):
        state[0:2] = self.at

    def maxSampleCount(self):
        return self.count


def test_ordered_sampling_is_stopped_on_a_goal_of_the_users():
    script = Doors()
    script.setup.setGoal(goal := Point(script.si))
    script.setup.setPlanner(og.SORRTstar(script.si))
    attach(script.setup)
    assert script.setup.solve(0.3) == ob.PlannerStatus.EXACT_SOLUTION
    assert script.path()[-1].tolist() == list(goal.at)
    assert script.setup.getGoal() is goal


@pytest.mark.parametrize("name", INFORMED)
def test_a_goal_of_endless_samples_is_refused(name):
    script = Doors()
    script.setup.setGoal(goal := Point(script.si))
    goal.count = 2**32 - 1
    script.setup.setPlanner(STOCK[name](script.si))
    with pytest.raises(InputError, match="maxSampleCount"):
        attach(script.setup)


def slow_script(name, clock, seconds=0.002, lazy=True):
    script = Doors()

    def slow(state):
        clock[0] += seconds
        return quick(state)

    quick = script.checker
    script.setup.setStateValidityChecker(slow)
    script.setup.setPlanner(STOCK[name](script.si))
    attach(script.setup, lazy=lazy)
    return script


# Lazy checks soon know all of the plane, and this clock then stands still.
@pytest.mark.parametrize(
    ("limit", "lazy"), [(0.5, False), (3.0, False), (20.0, False), (0.5, True), (3.0, True)]
)
@pytest.mark.parametrize("name", STOCK)
def test_a_slow_checker_is_not_asked_long_after_the_limit(clock, name, limit, lazy):
    script = slow_script(name, clock, lazy=lazy)
    status = script.setup.solve(limit)
    # AORRTC is stopped while it simplifies, so its path has states that are yet to be checked.
    assert clock[0] < limit + (0.3 if name == "AORRTC" else 0.1)
    script.assert_nothing_wrong(status)


@pytest.mark.parametrize(("limit", "lazy"), [(20.0, False), (3.0, True)])
@pytest.mark.parametrize("name", ["RRTstar", "BITstar", "AORRTC", "PRMstar"])
def test_a_path_survives_the_end_of_the_time_in_the_middle_of_an_iteration(
    clock, name, limit, lazy
):
    script = slow_script(name, clock, lazy=lazy)
    assert script.setup.solve(limit) == ob.PlannerStatus.EXACT_SOLUTION


def test_a_limit_shorter_than_two_checks_does_not_lose_the_goal(clock):
    script = slow_script("RRTConnect", clock, seconds=0.05)
    script.setup.solve(0.22)
    assert script.setup.solve(1e6) == ob.PlannerStatus.EXACT_SOLUTION


def test_time_is_left_to_free_a_large_graph(clock):
    script, polls = Doors(), itertools.count()
    script.edit_world(boxes_around(SHUT))
    script.setup.setPlanner(og.LBKPIECE1(script.si))
    attach(script.setup, lazy=False).limit = limit = TimeLimit.after(0.1, frees_graph=True)

    def should_stop():
        clock[0] = next(polls) * 3e-6
        return limit.is_reached()

    script.setup.solve(ob.PlannerTerminationCondition(should_stop))
    assert 0.05 < clock[0] < 0.09
