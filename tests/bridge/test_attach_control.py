"""``attach`` on a script for ``ompl.control``."""

import math
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from ompl import base as ob
from ompl import control as oc

import mlsbmp
from mlsbmp import attach, planners
from mlsbmp.bridge.spaces import OmplSpace, box_space
from mlsbmp.bridge.stock import seeded
from mlsbmp.errors import InputError, ModelError

ROOT = Path(__file__).parents[2]
START, NEAR, GOAL = [0.5, 1.0, 0.0], [2.9, 1.0, 0.0], [3.5, 1.0, 0.0]


def euler(x, y, yaw, u, seconds):
    step = seconds * u[0]
    return x + step * math.cos(yaw), y + step * math.sin(yaw), yaw + seconds * u[1]


def midpoint(x, y, yaw, u, seconds):
    return *euler(x, y, yaw + seconds * u[1] / 2, u, seconds)[:2], yaw + seconds * u[1]


class Grid(oc.GridDecomposition):
    def project(self, state, coordinates):
        coordinates[:] = state.getX(), state.getY()

    def sampleFullState(self, sampler, coordinates, state):
        sampler.sampleUniform(state)
        state.setXY(*coordinates)


class Unicycle:
    """A user's script: Dynobench's first-order unicycle, which has to get around a wall."""

    def __init__(self, planner="RRT", threshold=0.5, seed=0, step=euler, start=START):
        self.world = world = SimpleNamespace(wall=2.5, checks=0, step=step)

        def propagate(start, u, seconds, out):
            x, y, yaw = world.step(start.getX(), start.getY(), start.getYaw(), u, seconds)
            out.setXY(x, y)
            out.setYaw((yaw + math.pi) % (2 * math.pi) - math.pi)

        def is_free(x, y):
            return 0 < x < 4 and 0 < y < 4 and (abs(x - 2) > 0.3 or y > world.wall)

        def is_valid(state):
            world.checks += 1
            return is_free(state.getX(), state.getY())

        self.propagate, self.is_free, self.start = propagate, is_free, start
        with seeded(seed):
            space, area = ob.SE2StateSpace(), box_space(np.array([[0.0, 4.0]] * 2))
            space.setBounds(area.getBounds())
            controls = oc.RealVectorControlSpace(space, 2)
            controls.setBounds(box_space(np.array([[-0.5, 0.5]] * 2)).getBounds())
            self.setup = setup = oc.SimpleSetup(controls)
            self.si = si = setup.getSpaceInformation()
            setup.setStatePropagator(propagate)
            setup.setStateValidityChecker(is_valid)
            si.setPropagationStepSize(0.1)
            si.setMinMaxControlDuration(1, 10)
            self.state, self.threshold = OmplSpace(si).to_state, threshold
            setup.setStartAndGoalStates(self.state(start), self.state(GOAL), threshold)
            if planner and planner.startswith("Syclop"):
                self.grid = Grid(4, 2, area.getBounds())
                setup.setPlanner(getattr(oc, planner)(si, self.grid))
            elif planner:
                setup.setPlanner((getattr(oc, planner, None) or getattr(planners, planner))(si))

    def solve(self, iterations=100_000):
        polls = iter(range(iterations, -(10**9), -1))
        return self.setup.solve(ob.PlannerTerminationCondition(lambda: next(polls) <= 0))

    def drives_home(self):
        """Replay the solution without OMPL."""
        if not self.setup.haveExactSolutionPath():
            return False
        path, (x, y, yaw) = self.setup.getSolutionPath(), self.start
        for k in range(path.getControlCount()):
            u = [path.getControl(k)[i] for i in range(2)]
            for _ in range(round(path.getControlDuration(k) / 0.1)):
                x, y, yaw = self.world.step(x, y, yaw, u, 0.1)
                if not self.is_free(x, y) or max(map(abs, u)) > 0.5:
                    return False
        turn = abs(math.remainder(yaw - GOAL[2], 2 * math.pi))
        return math.dist((x, y), GOAL[:2]) + turn / 2 < self.threshold

    def vertices(self):
        self.setup.getPlannerData(data := ob.PlannerData(self.si))
        return data.numVertices()


def shipped(method="steering", vehicle="unicycle1_v0"):
    return mlsbmp.shipped_model(method, mlsbmp.dynamics.built_in(vehicle))


def proxy(clearance):
    return SimpleNamespace(clearance=clearance)


def steering(control):
    return SimpleNamespace(control=control)


def turn_and_drive(states, targets):
    dx, dy = (targets - states)[0, :2]
    turn = math.remainder(math.atan2(dy, dx) - states[0, 2], 2 * math.pi)
    return [[math.cos(turn), 3 * turn]]  # Beyond the limits.


def over_the_wall(n, rng):
    x = rng.uniform(0.5, 3.5, n)
    return np.column_stack([x, 3 - abs(x - 2) * 4 / 3, np.sign(2 - x)]) + rng.normal(0, 0.2, (n, 3))


WALL = proxy(lambda q: np.maximum(abs(q[:, 0] - 2) - 0.3, q[:, 1] - 2.5))
COMPONENTS = {
    "sampler": SimpleNamespace(sample=over_the_wall),
    "cost_to_go": SimpleNamespace(estimate=lambda q, goal: np.hypot(*(q - goal)[:, :2].T)),
    "proxy": WALL,
    "steering": steering(turn_and_drive),
}


def documented_cells():
    page = (ROOT / "docs/guide/attach-control.md").read_text()
    head, _, *rows = re.search(r"^\| Planner .*?\n\n", page, re.M | re.S)[0].strip().splitlines()
    for row in rows:
        names, *cells = row.strip("| ").split(" | ")
        for name in re.findall(r"`(?:[\w.]+\.)?(\w+)`", names):
            for role, cell in zip(re.findall(r"`(\w+)`", head), cells, strict=True):
                yield name, role, cell


@pytest.mark.parametrize(("planner", "role", "cell"), list(documented_cells()))
def test_the_table_of_what_works_where(planner, role, cell):
    script = Unicycle(planner, start=NEAR)
    if cell == "no":
        with pytest.raises(InputError, match=r"use (ompl\.control\.RRT|mlsbmp\.planners)"):
            attach(script.setup, **{role: COMPONENTS[role]})
        return
    calls, ((name, method),) = [], vars(COMPONENTS[role]).items()
    component = SimpleNamespace(**{name: lambda *given: calls.append(1) or method(*given)})
    if role == "steering" and planner not in vars(oc):  # Ours aim at headings too.
        component.control = lambda *given: calls.append(1) or shipped().control(*given)
    attached = attach(script.setup, **{role: component})
    if planner in ("PRMRL", "RoGuE"):  # Building a roadmap takes seconds; it is enough to begin.
        script.setup.solve(ob.PlannerTerminationCondition(lambda: bool(calls)))
    elif planner.startswith("Syclop"):  # The bindings put every state in its first region.
        script.solve(100)
        assert not script.setup.haveSolutionPath() or script.setup.getSolutionPath().check()
    else:
        script.solve()
        assert script.drives_home()
    assert calls
    assert attached.planner is script.setup.getPlanner()


@pytest.mark.parametrize("name", ["SST", "PDST"])
def test_the_planners_that_the_table_lacks_cannot_be_made(name):
    with pytest.raises(TypeError):
        getattr(oc, name)(Unicycle(None).si)


def median_checks(threshold, **components):
    counts = []
    for seed in range(3):
        script = Unicycle(threshold=threshold, seed=seed)
        attached = attach(script.setup, **components)
        script.solve(10_000)
        assert attached.stats.exact_checks == script.world.checks
        assert script.drives_home() or not components
        counts.append(script.world.checks)
    return np.median(counts)


def test_the_shipped_controller_saves_most_checks():
    assert 10 * median_checks(0.1, steering=shipped()) < median_checks(0.1)


def test_a_proxy_saves_most_checks():
    assert 3 * median_checks(0.5, proxy=WALL) < median_checks(0.5)


def test_the_tree_grows_toward_the_samplers_states():
    def reach(corner):
        script, seen = Unicycle(threshold=1e-6), []
        script.setup.setStateValidityChecker(lambda s: seen.append(s.getY()) or True)
        samples = SimpleNamespace(sample=lambda n, rng: rng.normal(corner, 0.1, (n, 3)))
        attach(script.setup, sampler=samples, uniform_share=0.01)
        script.solve(200)
        return np.median(seen)

    assert reach([2, 0.4, 0]) + 1 < reach([2, 3.6, 1])


@pytest.mark.parametrize(
    "components",
    [
        {"steering": steering(lambda states, targets: [[math.nan, 0.0]])},
        {"steering": steering(lambda states, targets: [[0.0, 0.0]])},
        {"steering": steering(lambda *given: -np.array(turn_and_drive(*given)))},
        {"sampler": SimpleNamespace(sample=lambda n, rng: np.full((n, 3), math.nan))},
        {"proxy": proxy(lambda q: np.ones(len(q)))},
    ],
)
def test_a_bad_model_costs_only_time(components):
    script = Unicycle()
    attached = attach(script.setup, **components)
    script.solve()
    assert script.drives_home()
    assert attached.stats.fallbacks


def test_a_proxy_that_blocks_everything_costs_only_time():
    script = Unicycle()
    attach(script.setup, proxy=proxy(lambda q: np.full(len(q), math.nan)))
    script.solve()
    assert script.drives_home()


def test_all_components_together_leave_the_scripts_settings_as_they_were():
    script = Unicycle()
    goal, planner, si = script.setup.getGoal(), script.setup.getPlanner(), script.si
    planner.setIntermediateStates(True)
    attach(script.setup, **COMPONENTS | {"steering": shipped()})
    script.solve()
    assert script.drives_home()
    assert script.setup.getGoal() is goal
    assert planner.getGoalBias() == 0.05
    assert (si.getMinControlDuration(), si.getMaxControlDuration()) == (1, 10)


def test_a_policy_steers_by_its_range_readings():
    script, seen = Unicycle(start=NEAR), []

    def control(states, targets, ranges):
        seen.append(ranges[0])
        return policy.control(states, targets, ranges)

    policy = shipped("policy")
    wrapper = SimpleNamespace(control=control, senses=True, signature=policy.signature)
    attach(script.setup, steering=wrapper)
    script.solve()
    assert script.drives_home()
    ahead, left, behind = seen[0][[0, 8, 16]]
    assert behind <= 0.6 < ahead <= 1.1 < left


def test_a_model_for_another_vehicle_is_refused_with_the_reason():
    with pytest.raises(ModelError, match="another vehicle: one with 4 states"):
        attach(Unicycle().setup, steering=shipped(vehicle="car1_v0"))
    faster = Unicycle(step=lambda x, y, yaw, u, seconds: euler(x, y, yaw, u, 2 * seconds))
    with pytest.raises(ModelError, match="other equations"):
        attach(faster.setup, steering=shipped())


def test_a_better_integrator_and_longer_controls_are_the_same_vehicle():
    script = Unicycle(step=midpoint)
    script.si.setMinMaxControlDuration(3, 10)
    attach(script.setup, steering=shipped())
    script.solve()
    assert script.drives_home()
    path = script.setup.getSolutionPath()
    assert min(map(path.getControlDuration, range(path.getControlCount()))) > 0.29


def test_bad_input_is_refused():
    script = Unicycle()
    with pytest.raises(ModelError, match="method control"):
        attach(script.setup, steering=WALL)
    with pytest.raises(InputError, match="nothing to stop"):
        attach(script.setup, stop=SimpleNamespace(should_stop=bool))
    bare = oc.SimpleSetup(script.si.getControlSpace())
    bare.setStateValidityChecker(lambda state: True)
    with pytest.raises(InputError, match="propagator"):
        attach(bare)
    attach(script.setup, steering=steering(lambda states, targets: [0.0]))
    with pytest.raises(ModelError, match=r"shape \(1, 2\)"):
        script.solve()


@pytest.mark.parametrize("role", COMPONENTS)
def test_an_exception_reaches_the_script_which_can_go_on(role):
    script, ((name, method),) = Unicycle(), vars(COMPONENTS[role]).items()

    def fails_once(*given):
        if script.world.checks > 3 and not failed:
            failed.append(1)
            raise KeyError("mine")
        return method(*given)

    failed = []
    attach(script.setup, **{role: SimpleNamespace(**{name: fails_once})})
    script.world.checks = 4
    with pytest.raises(KeyError, match="mine"):
        script.solve()
    assert script.si.getMaxControlDuration() == 10
    script.solve()
    assert script.drives_home()


def test_solving_again_continues_and_never_gets_worse():
    script = Unicycle()
    attach(script.setup, steering=shipped())
    script.solve()
    first, vertices = script.setup.getSolutionPath(), script.vertices()
    length = first.length()
    script.solve(20)
    assert script.drives_home()
    assert script.setup.getSolutionPath().length() <= length == first.length()
    assert script.vertices() > vertices


@pytest.mark.parametrize("change", ["wall", "propagator", "start"])
def test_solving_again_after_a_change(change):
    script = Unicycle()
    if change == "start":
        script.setup.setStartState(script.state([3.0, 3.0, 0.0]))
    attach(script.setup, steering=shipped())
    script.solve()
    if change == "wall":
        script.world.wall = 3.5
    elif change == "start":
        script.setup.setStartState(script.state(START))
    else:
        script.world.step = midpoint
        script.si.setStatePropagator(lambda *given: script.propagate(*given))
    script.solve()
    assert script.drives_home()
    assert script.world.checks < 10_000


def test_a_propagator_whose_function_is_out_of_reach_is_steered_too():
    script = Unicycle(threshold=0.1)
    script.si.setStatePropagator(script.si.getStatePropagator())
    del script.setup._prop
    attach(script.setup, steering=shipped())
    script.solve(3000)
    assert script.drives_home()


def test_attaching_again_replaces_the_components_and_a_later_planner_gets_them():
    script = Unicycle(None)
    first = attach(script.setup)
    assert isinstance(first.planner, oc.KPIECE1)
    assert attach(script.setup, sampler=COMPONENTS["sampler"]) is first
    assert isinstance(first.planner, oc.RRT)
    attach(script.setup, proxy=WALL)
    script.setup.setPlanner(oc.EST(script.si))
    script.solve(50)
    assert first.stats.proxy_checks
    assert not first.stats.learned_samples


def test_what_only_a_proxy_has_passed_is_not_handed_out():
    script = Unicycle()
    script.world.wall = 4.0
    attach(script.setup, proxy=proxy(lambda q: np.ones(len(q))), steering=shipped())
    script.solve(100)
    assert not script.setup.haveSolutionPath()
    assert script.vertices() == 0


def test_a_time_limit_gives_an_approximate_solution():
    script = Unicycle()
    script.world.wall = 4.0
    attach(script.setup, steering=shipped())
    assert script.setup.solve(0.1).getStatus() == ob.PlannerStatus.APPROXIMATE_SOLUTION
    assert script.setup.getSolutionPath().check()


def test_a_setup_with_our_checker_takes_a_stock_planner_and_then_ours():
    setup = mlsbmp.bridge.simple_setup(problem := mlsbmp.Problem.from_dynobench(mlsbmp.demo.YARD))
    attach(setup, steering=mlsbmp.shipped_model("steering", problem.robot))
    setup.solve(0.05)
    assert setup.getSolutionPath().check()
    setup.setPlanner(planners.KinoRRTstar(setup.getSpaceInformation(), seed=0))
    setup.solve(60.0)
    assert setup.haveExactSolutionPath()


def test_the_pages_script_ends_without_leaks():
    page = (ROOT / "docs/guide/attach-control.md").read_text()
    script = re.search(r"```python\n(.*?)```", page, re.S)[1]
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, "leaked" in done.stderr) == (0, False)


def test_a_checker_class_and_a_goal_that_cannot_be_sampled():
    class Checker(ob.StateValidityChecker):
        def isValid(self, state):
            return np.bool_(is_free(state.getX(), state.getY()))

    class Beyond(ob.GoalRegion):
        def distanceGoal(self, state):
            return max(3 - state.getX(), 0.0)

    script = Unicycle()
    is_free = script.is_free
    script.setup.setStateValidityChecker(Checker(script.si))
    script.setup.setGoal(Beyond(script.si))
    attach(script.setup, steering=shipped(), proxy=WALL, sampler=COMPONENTS["sampler"])
    script.solve()
    assert script.setup.haveExactSolutionPath()
    assert script.setup.getSolutionPath().check()


def test_a_planner_in_python_takes_a_proxy_and_no_steering():
    class Delegating(ob.Planner):
        def solve(self, until):
            self.inner.setProblemDefinition(self.getProblemDefinition())
            return self.inner.solve(until)

        def clear(self):
            self.inner.clear()

    script = Unicycle(None, start=NEAR)
    (planner := Delegating(script.si, "mine")).inner = oc.RRT(script.si)
    script.setup.setPlanner(planner)
    with pytest.raises(InputError, match="cannot reach Delegating"):
        attach(script.setup, steering=shipped())
    attached = attach(script.setup, proxy=WALL)
    script.solve()
    assert script.drives_home()
    assert attached.stats.proxy_checks
