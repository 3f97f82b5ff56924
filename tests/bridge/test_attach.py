import gc
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from ompl import base as ob
from ompl import geometric as og
from ompl import tools as ot

import mlsbmp
from mlsbmp import InputError, ModelError, attach, bridge
from mlsbmp.bridge.spaces import OmplSpace
from mlsbmp.bridge.stock import PLANNERS, box_setup, seeded
from mlsbmp.planners import ClearanceRRT, RRTConnect
from mlsbmp.samplers import DensitySampler
from mlsbmp.testing import bad_models
from scripts import SPACES, Position, Script, Uniform, clearance

CLASSES = {name: getattr(og, name) for name in PLANNERS}
CLASSES |= {"mlsbmp.planners.ClearanceRRT": ClearanceRRT, "mlsbmp.planners.RRTConnect": RRTConnect}
GOOD_PROXY = SimpleNamespace(clearance=lambda q: clearance(q) - 0.01)
ONE_OF_EACH_ROUTE = [
    og.RRTConnect,
    og.RRTstar,
    og.KPIECE1,
    og.BITstar,
    og.AORRTC,
    og.PRM,
    ClearanceRRT,
]


def documented():
    """Return the docs' table: whether a planner takes samples, also in compounds; a proxy."""
    text = (Path(__file__).parents[2] / "docs" / "guide" / "attach.md").read_text()
    rows = re.findall(r"^\| (`.*`) \| (yes|no) \| (yes|no) \| (yes|no) \|$", text, re.MULTILINE)
    return {
        name: [cell == "yes" for cell in cells]
        for names, *cells in rows
        for name in re.findall("`(.*?)`", names)
    }


@pytest.fixture(autouse=True)
def _seeded():
    with seeded(0):
        yield


def test_the_table_lists_every_planner():
    assert documented().keys() == CLASSES.keys()


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize("name", CLASSES)
def test_samples_reach_the_planner_or_attach_says_which_one_they_would(name, space):
    script = Script(space, CLASSES[name])
    sampler = Uniform(script.space)
    if not documented()[name][space == "compound"]:
        with pytest.raises(InputError, match=r"use mlsbmp\.planners\.\w*RRT"):
            attach(script.setup, sampler)
        assert script.setup.getPlanner() is script.planner
        return
    if hasattr(script.planner, "setRange"):
        script.planner.setRange(10.0)  # So that a sample itself is what gets checked.
    if (name, space) == ("KPIECE1", "compound"):  # OMPL has no default projection there.
        script.planner.setProjectionEvaluator(Position(script.si.getStateSpace()))
    attached = attach(script.setup, sampler, uniform_share=0.01)
    script.solve(polls=300)
    drawn = attached.stats.learned_samples
    script.assert_valid()
    assert drawn > 0
    if name.startswith("mlsbmp"):  # They step toward a sample: see the next test.
        return
    assert sampler.given & {x for x, _ in script.seen}


@pytest.mark.parametrize("space", SPACES)
def test_our_planners_check_the_very_samples(space):
    script = Script(space, lambda si: RRTConnect(si, parameters={"lazy": False}))
    start, states = np.array(script.start), script.space
    sampler = Uniform(states)
    sampler.draw = lambda n, rng: np.concatenate(
        [states.interpolate(start, q, [0.01]) for q in states.sample(n, rng)]
    )
    attach(script.setup, sampler)
    script.solve()
    script.assert_valid()
    assert sampler.given & {x for x, _ in script.seen}


@pytest.mark.parametrize("name", CLASSES)
def test_a_proxy_spares_true_checks_or_is_refused(name):
    script = Script(planner=CLASSES[name])
    if not documented()[name][2]:
        with pytest.raises(InputError, match="ClearanceRRT"):
            attach(script.setup, proxy=GOOD_PROXY)
        return
    attached = attach(script.setup, proxy=GOOD_PROXY)
    script.solve()
    assert attached.stats.proxy_checks > 0
    assert attached.stats.exact_checks == len(script.seen)
    script.assert_valid()


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize("planner", [og.RRT, og.PRM, ClearanceRRT])
def test_sampler_and_proxy_together_in_every_space(planner, space):
    script = Script(space, planner)
    attached = attach(script.setup, Uniform(script.space), GOOD_PROXY)
    script.solve()
    assert min(attached.stats.learned_samples, attached.stats.proxy_checks) > 0
    script.assert_valid()


def test_solve_and_simplify_make_far_fewer_true_checks():
    def checks(proxy):
        script = Script()
        if proxy:
            attach(script.setup, proxy=proxy)
        script.solve()
        script.setup.simplifySolution()
        return len(script.seen), script.setup.getSolutionPath().length()

    (before, stock_length), (after, length) = (
        np.mean([checks(proxy) for _ in range(5)], axis=0) for proxy in (None, GOOD_PROXY)
    )
    assert after < before / 5
    assert length < 1.1 * stock_length


def bad(role, name, script):
    return {role: bad_models(role, mlsbmp.Problem.from_ompl(script.setup))[name]}


BAD = [("proxy", name) for name in ("free", "blocked", "NaN", "inverted")]
BAD += [("sampler", name) for name in ("zero", "out of bounds", "NaN", "empty", "cornered")]


@pytest.mark.parametrize(("role", "model"), BAD)
@pytest.mark.parametrize("planner", ONE_OF_EACH_ROUTE)
def test_a_bad_model_costs_only_time(planner, role, model):
    script = Script(planner=planner)
    attached = attach(script.setup, **bad(role, model, script))
    script.solve()
    assert model == "cornered" or attached.stats.fallbacks + attached.stats.repairs > 0
    script.assert_valid()


@pytest.mark.parametrize(("role", "model"), [*BAD[:2], BAD[-1]])
def test_an_optimal_planner_still_converges(role, model):
    script = Script(planner=og.BITstar)
    attach(script.setup, **bad(role, model, script))
    script.solve(polls=60_000)
    shortest = np.hypot(2 * np.hypot(0.25, 0.5) + 0.1, 0.3)
    assert script.setup.getSolutionPath().length() < 1.15 * shortest


def test_settings_objective_goal_and_bounds_are_kept():
    class Low(ob.OptimizationObjective):
        def stateCost(self, state):
            return ob.Cost(0.0)

        def motionCost(self, a, b):
            costed.append(bounds_now())
            return ob.Cost(abs(a[2] + b[2]) * np.linalg.norm(np.subtract(a[0:3], b[0:3])))

    def bounds_now():
        return states.getBounds().low, states.getBounds().high

    script, costed = Script(planner=og.RRTstar), []
    states, goal = script.si.getStateSpace(), script.setup.getGoal()
    script.planner.setRange(0.15)
    script.setup.setOptimizationObjective(Low(script.si))
    attach(script.setup, Uniform(script.space))
    script.solve(polls=1000)
    assert script.setup.getPlanner() is script.planner
    assert script.setup.getGoal() is goal
    assert np.linalg.norm(np.diff(script.path(), axis=0), axis=1).max() <= 0.15 + 1e-9
    assert script.path()[:, 2].min() < 0.15  # The objective drew it below both of its ends.
    assert all(bounds == ([0, 0, 0], [1, 1, 1]) for bounds in [*costed, bounds_now()])
    script.setup.getPlannerData(graph := ob.PlannerData(script.si))
    assert graph.numVertices() > 100


@pytest.mark.parametrize("space", ["R^n", "SE2"])
@pytest.mark.parametrize("kind", ["states", "region", "bare"])
@pytest.mark.parametrize("proxy", [None, GOOD_PROXY])
def test_other_goals(space, kind, proxy):
    script = Script(space, og.RRTConnect if (space, kind) == ("R^n", "states") else og.RRT)
    value = script.si.getStateSpace().getValueAddressAtIndex

    class Region(ob.GoalRegion):
        def distanceGoal(self, state):
            return max(0.9 - value(state, 0), 0.0)

    class Bare(ob.Goal):
        def isSatisfied(self, state):
            return value(state, 0) >= 0.9

    goal = {"states": ob.GoalStates, "region": Region, "bare": Bare}[kind](script.si)
    if kind == "states":
        for x in (0.5, 0.95):
            goal.addState(script.space.to_state([x, 0.2, 0.5]))
    script.setup.setGoal(goal)
    attach(script.setup, Uniform(script.space), proxy)
    assert script.solve() == ob.PlannerStatus.EXACT_SOLUTION
    script.setup.simplifySolution()
    assert (script.path()[-1, 0] >= 0.9, script.setup.getSolutionPath().check()) == (True, True)
    assert getattr(script.planner, "getGoalBias", lambda: 0.05)() == 0.05


def test_what_is_set_after_attach_is_not_ignored():
    script = Script(planner=None)
    attached = attach(script.setup, sampler := Uniform(script.space))
    script.solve()
    assert attached.stats.learned_samples > 0
    with pytest.raises(InputError, match="cannot reach"):
        script.setup.setPlanner(og.LBKPIECE1(script.si))
    script.setup.setPlanner(og.PRM(script.si))
    script.setup.setStateValidityChecker(lambda s: abs(s[0] - 0.5) > 0.05 or s[2] > 0.9)
    script.setup.clear()
    script.setup.solve(60.0)
    assert script.path()[:, 2].max() > 0.89
    assert attached.stats.learned_samples > 0
    assert sampler.given & set(script.path()[:, 0].tolist())


@pytest.mark.parametrize("through", ["setup", "si", "both", "object"])
@pytest.mark.parametrize("planner", [og.RRTConnect, ClearanceRRT])
def test_checkers_may_return_numpy_bool(planner, through):
    class Checker(ob.StateValidityChecker):
        def isValid(self, state):
            return clearance(state[0:2]) > 0

    def wall(shift):
        return lambda state: clearance(state[0:2]) + shift > 0

    script = Script(planner=planner, answer=np.bool_)
    if through == "both":  # The same code, but not the function in use.
        script.setup.setStateValidityChecker(wall(1.0))
    if through != "setup":
        script.si.setStateValidityChecker(Checker(script.si) if through == "object" else wall(0.0))
    attach(script.setup, Uniform(script.space))
    script.solve()
    script.assert_valid()


@pytest.mark.parametrize(
    ("where", "on_proxy"),
    [("checker", False), ("checker", True), ("sampler", False), ("proxy", True)],
)
@pytest.mark.parametrize("planner", ONE_OF_EACH_ROUTE)
def test_an_exception_arrives_as_itself(planner, where, on_proxy):
    class Mine(Exception):
        pass

    def failing(name, function, after):
        def call(*arguments):
            calls[name] += 1
            if name == where and calls[name] == after:
                raise Mine
            return function(*arguments)

        return call

    calls = dict.fromkeys(["checker", "sampler", "proxy"], 0)
    script = Script(planner=planner, answer=failing("checker", bool, 20))
    sampler = SimpleNamespace(sample=failing("sampler", script.space.sample, 1))
    proxy = SimpleNamespace(clearance=failing("proxy", clearance, 3)) if on_proxy else None
    attach(script.setup, sampler, proxy)
    with pytest.raises(Mine):
        script.solve()
    assert script.si.getStateSpace().getBounds().high == [1, 1, 1]
    assert not script.setup.haveExactSolutionPath()
    script.setup.clear()
    script.solve()
    script.assert_valid()


@pytest.mark.parametrize("planner", [og.RRTConnect, og.PRM, ClearanceRRT])
@pytest.mark.parametrize("proxy", [None, GOOD_PROXY])
def test_failures_keep_their_status(planner, proxy):
    for ends, status in (([0.5, 0.8], "INVALID_START"), ([0.2, 0.5], "INVALID_GOAL")):
        script = Script(planner=planner)
        script.setup.setStartAndGoalStates(*(script.space.to_state([x, 0.2, 0.2]) for x in ends))
        attach(script.setup, Uniform(script.space), proxy)
        assert script.setup.solve(0.2) == getattr(ob.PlannerStatus, status)
    script = Script(planner=planner)
    script.setup.setStateValidityChecker(lambda s: abs(s[0] - 0.5) > 0.05)
    attach(script.setup, Uniform(script.space), proxy)
    script.setup.solve(0.2)
    assert not script.setup.haveExactSolutionPath()


@pytest.mark.parametrize("grown", ["before", "after"])
def test_a_roadmap_is_kept_and_still_gets_the_samples(grown):
    script = Script(
        planner=og.PRM, answer=lambda free: bool(free and (opened or script.seen[-1][0] < 0.4))
    )
    sampler, opened = Uniform(script.space), False
    if grown == "after":
        attach(script.setup, sampler)
    script.setup.setup()
    enough = ob.PlannerTerminationCondition(lambda: script.planner.milestoneCount() > 1)
    script.planner.growRoadmapPtc(enough)
    opened = True  # So far all milestones are on the start's side, and cannot solve it.
    size, attached = script.planner.milestoneCount(), attach(script.setup, sampler)
    script.solve()
    assert script.planner.milestoneCount() > size > 0
    assert attached.stats.learned_samples > 0
    assert sampler.given & {x for x, _ in script.seen}
    script.assert_valid()


@pytest.mark.parametrize("change", ["query", "obstacle"])
@pytest.mark.parametrize("planner", [og.RRT, og.RRTstar, og.BITstar, og.AORRTC, og.PRM])
def test_solving_again_after_a_change_without_clear(planner, change):
    script, door = Script(planner=planner), [0.8]
    script.setup.setStateValidityChecker(
        lambda s: abs(s[0] - 0.5) > 0.05 or abs(s[1] - door[0]) < 0.15
    )
    attach(script.setup, Uniform(script.space))
    script.solve()
    if change == "query":
        script.start[1] = script.goal[1] = 0.9
        script.setup.setStartAndGoalStates(*map(script.space.to_state, (script.start, script.goal)))
    else:
        door[0] = 0.3
    assert script.solve() == ob.PlannerStatus.EXACT_SOLUTION
    assert (script.path()[0].tolist(), script.setup.getSolutionPath().check()) == (
        script.start,
        True,
    )


def test_the_default_planner_suits_a_goal_that_is_set_later():
    class Region(ob.GoalRegion):
        def distanceGoal(self, state):
            return max(0.9 - state[0], 0.0)

    script = Script(planner=None)
    attach(script.setup, Uniform(script.space))
    script.setup.setGoal(Region(script.si))
    assert script.solve() == ob.PlannerStatus.EXACT_SOLUTION


def test_what_cannot_work_is_refused_at_attach():
    script = Script(planner=og.PRM)
    with pytest.raises(InputError, match="sample"):
        attach(script.setup, sampler=GOOD_PROXY)
    with pytest.raises(InputError, match="uniform_share"):
        attach(script.setup, Uniform(script.space), uniform_share=0)
    with pytest.raises(ModelError, match="bounds"):
        attach(script.setup, DensitySampler([(0, 2)] * 3))
    with pytest.raises(InputError, match=r"control\.SimpleSetup"):
        attach(script.setup, steering=GOOD_PROXY)
    with pytest.raises(InputError, match="validity checker"):
        attach(og.SimpleSetup(script.si.getStateSpace()), proxy=GOOD_PROXY)
    with pytest.raises(InputError, match="DiscreteStateSpace is not supported"):
        attach(og.SimpleSetup(ob.DiscreteStateSpace(0, 3)), proxy=GOOD_PROXY)
    script.setup.setGoal(goals := ob.GoalStates(script.si))
    for _ in range(2):
        goals.addState(script.space.to_state(script.goal))
    with pytest.raises(InputError, match="PRM hangs"):
        attach(script.setup, Uniform(script.space))


def test_the_seed_decides_the_path():
    def path(seed):
        with seeded(seed):
            script = Script()
            attach(script.setup, Uniform(script.space), GOOD_PROXY)
            script.solve()
            return script.path().tolist()

    assert path(1) == path(1) != path(2)


def test_our_own_geometry_stays_compiled(shelf):
    setup = bridge.simple_setup(shelf)
    setup.setPlanner(ClearanceRRT(setup.getSpaceInformation()))
    attached = attach(setup, Uniform(shelf.space))
    setup.solve(60.0)
    assert attached.stats.learned_samples > 0
    assert attached.stats.exact_checks < attached.stats.proxy_checks
    assert mlsbmp.check(shelf.robot, shelf.scene, attached.shortened) is None


def test_ompls_benchmark_takes_the_attached_planner(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = Script()
    attached, benchmark = attach(script.setup, proxy=GOOD_PROXY), ot.Benchmark(script.setup, "door")
    benchmark.addPlanner(attached)
    request = ot.Request()
    request.maxTime, request.runCount, request.displayProgress = 30.0, 2, False
    benchmark.benchmark(request)
    runs = benchmark.getRecordedExperimentData().planners[0].runs
    assert [run["solved BOOLEAN"] for run in runs] == ["1", "1"]
    assert attached.stats.proxy_checks > 0


def test_a_setup_that_its_checker_refers_to_is_freed():
    class Marker:
        pass

    def cycle():
        script, marker = Script(), Marker()
        setup = script.setup
        setup.setStateValidityChecker(lambda s: bool(marker and setup and clearance(s[0:2]) > 0))
        attach(setup, proxy=GOOD_PROXY)
        script.solve()

    cycle()
    gc.collect()
    assert not any(type(item) is Marker for item in gc.get_objects())


def test_thousands_of_cycles_leave_nothing_behind():
    script = Path(__file__).parents[1] / "helpers" / "many_cycles.py"
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=600)
    assert (done.returncode, "leak" in done.stderr) == (0, False), done.stderr
    early, late = map(int, done.stdout.split())
    assert late - early < 2 * 2**20  # A kilobyte a cycle.


def test_a_learning_sampler_hears_of_a_goal_that_its_planner_never_checked_only_at_the_end():
    class Recording:
        def __init__(self):
            self.seen = []

        def sample(self, n, rng):
            return rng.random((n, 2)) / 4

        def observe(self, q, free):
            self.seen += q.tolist()

    setup = box_setup(np.array([[0.0, 1.0]] * 2), [0.1, 0.1], [0.9, 0.9])
    setup.setStateValidityChecker(lambda state: True)
    setup.setPlanner(planner := og.RRT(setup.getSpaceInformation()))
    planner.setRange(0.01)
    mlsbmp.attach(setup, sampler := Recording())
    polls = iter([False] * 20)
    setup.solve(ob.PlannerTerminationCondition(lambda: next(polls, True)))
    assert sampler.seen.index([0.9, 0.9]) == len(sampler.seen) - 1


def test_a_proxy_may_ask_the_scripts_own_checker():
    setup = mlsbmp.bridge.stock.box_setup(np.array([[0.0, 1.0]] * 2), (0.1, 0.1), (0.9, 0.1))
    setup.setStateValidityChecker(lambda s: abs(s[0] - 0.5) > 0.05 or s[1] > 0.8)
    space = OmplSpace(si := setup.getSpaceInformation())
    setup.setPlanner(og.RRTConnect(si))

    class Exact:
        def clearance(self, q):
            return [1.0 if si.isValid(space.to_state(state)) else -1.0 for state in q]

    attach(setup, proxy=Exact())
    setup.solve(60.0)
    assert setup.haveExactSolutionPath()
    attach(setup)  # The proxy holds the space, which would otherwise never be freed.
