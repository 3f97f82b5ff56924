"""``Problem.from_ompl``. OMPL's own check of each path, in the script, is the judge."""

import math
import pickle

import numpy as np
import pytest
from ompl import base as ob
from ompl import control as oc
from ompl import geometric as og

import mlsbmp
from mlsbmp import InputError, Problem, Status, bridge, plan
from mlsbmp.bridge.spaces import Layout, OmplSpace, box_space

SQUARE = np.array([[-1.0, 1.0]] * 2)
KINDS = {
    "R2": (lambda: box_space(SQUARE), [], lambda s: (s[0], s[1])),
    "SE2": (ob.SE2StateSpace, [0.5], lambda s: (s.getX(), s.getY())),
    "Dubins": (lambda: ob.DubinsStateSpace(0.1), [0.5], lambda s: (s.getX(), s.getY())),
    "SE3": (ob.SE3StateSpace, [0, 0, 0, 0.6, 0.8], lambda s: (s.getX(), s.getY())),
}


def script(kind="R2", start=(-0.7, 0), goal=(0.7, 0), wall=None):
    """Cross a wall at x = 0 that is open above ``wall["top"]``."""
    make, rest, position = KINDS[kind]
    space, wall = make(), wall or {"top": 0.4}
    if kind != "R2":
        space.setBounds(
            box_space(np.array([[-1.0, 1.0]] * (3 if kind == "SE3" else 2))).getBounds()
        )

    def is_valid(state):
        x, y = position(state)
        return max(abs(x), abs(y)) <= 1 and not (abs(x) < 0.1 and y < wall["top"])

    setup = og.SimpleSetup(space)
    setup.setStateValidityChecker(is_valid)
    setup.getSpaceInformation().setStateValidityCheckingResolution(0.005)
    states = OmplSpace(setup.getSpaceInformation())
    setup.setStartAndGoalStates(*(states.to_state([*end, *rest]) for end in (start, goal)))
    return setup


def assert_solves(result, setup):
    assert result.solved, result.message
    path = OmplSpace(setup.getSpaceInformation()).to_path(result.path)
    assert path.check()
    assert setup.getGoal().isSatisfied(path.getState(path.getStateCount() - 1))
    assert result.cost == pytest.approx(path.length())


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("planner", [None, "rrtstar", "stroll", "ompl:RRTConnect", og.RRTConnect])
def test_any_planner_solves_a_script_in_any_space(kind, planner):
    problem = Problem.from_ompl(setup := script(kind))
    assert problem.start.tolist() == [-0.7, 0, *KINDS[kind][1]]
    assert problem.goal.tolist() == [0.7, 0, *KINDS[kind][1]]
    assert_solves(plan(problem, planner, 60, iterations=3000, target_cost=99), setup)


def airplane(kind):
    (space := kind(0.5)).setBounds(box_space(np.array([[-5.0, 5.0]] * 3)).getBounds())
    return space


def space_time():
    (space := ob.SpaceTimeStateSpace(box_space(5 * SQUARE), 2.0)).setTimeBounds(0, 30)
    return space


@pytest.mark.parametrize(
    ("make", "start", "goal"),
    [
        (lambda: airplane(ob.OwenStateSpace), [-3, 0, 0, 0], [3, 0, 1, 0]),
        (lambda: airplane(ob.VanaStateSpace), [-3, 0, 0, 0, 0], [3, 0, 1, 0, 0]),
        (space_time, [-3, 0, 0], [3, 0, 25]),
    ],
    ids=["Owen", "Vana", "space-time"],
)
def test_airplanes_and_space_time(make, start, goal):
    setup = og.SimpleSetup(make())
    read = Layout(setup.getSpaceInformation()).read
    setup.setStateValidityChecker(lambda state: 1.5 < math.hypot(*read(state)[:2]) < 5)
    setup.setStartAndGoalStates(
        *map(OmplSpace(setup.getSpaceInformation()).to_state, (start, goal))
    )
    assert_solves(plan(Problem.from_ompl(setup), time_limit=60), setup)


def test_a_motion_that_is_too_fast_for_space_time_is_no_solution():
    (setup := og.SimpleSetup(space_time())).setStateValidityChecker(lambda state: True)
    states = OmplSpace(setup.getSpaceInformation())
    setup.setStartAndGoalStates(states.to_state([-3, 0, 0]), states.to_state([3, 0, 1]))
    assert not plan(Problem.from_ompl(setup), time_limit=0.3)


def test_the_script_is_left_as_it_was():
    plan(
        Problem.from_ompl(setup := script()),
        "ompl:RRTConnect",
        sampler=mlsbmp.samplers.DensitySampler(setup),
    )
    assert type(setup) is og.SimpleSetup
    assert not setup.haveSolutionPath()
    setup.solve(10.0)
    assert setup.haveExactSolutionPath()


def test_the_same_seed_gives_the_same_path():
    first, second = (plan(Problem.from_ompl(script), seed=4) for _ in range(2))
    assert first.path.tolist() == second.path.tolist()


def test_each_query_asks_the_checker_anew():
    problem = Problem.from_ompl(script(wall=(wall := {"top": 0.4})))
    assert plan(problem).path[:, 1].max() < 0.8
    wall["top"] = 0.8
    assert plan(problem).path[:, 1].max() >= 0.8


@pytest.mark.parametrize("end", ["start", "goal"])
def test_a_blocked_end_is_a_status(end):
    problem = Problem.from_ompl(setup := script(wall=(wall := {"top": 0.4}), **{end: (0, 0)}))
    assert getattr(problem, end).tolist() == [0, 0]
    assert plan(problem).status == f"invalid_{end}"
    wall["top"] = -0.5
    assert_solves(plan(problem), setup)


class RightEdge(ob.GoalRegion):
    def distanceGoal(self, state):
        return math.hypot(state[0] - 0.9, state[1] + 0.5)


class RightHalf(ob.Goal):
    def isSatisfied(self, state):
        return state[0] > 0.8


def test_a_goal_region_that_cannot_be_sampled_is_searched():
    (goal := RightEdge((setup := script()).getSpaceInformation())).setThreshold(1e-3)
    setup.setGoal(goal)
    assert_solves(plan(Problem.from_ompl(setup)), setup)


def test_a_goal_that_is_only_a_test_is_searched():
    (setup := script()).setGoal(RightHalf(setup.getSpaceInformation()))
    assert_solves(plan(Problem.from_ompl(setup)), setup)


def test_any_start_and_any_goal_will_do():
    states = OmplSpace(si := (setup := script(start=(0, 0))).getSpaceInformation())
    setup.addStartState(states.to_state([0.5, 0.5]))
    setup.setGoal(goals := ob.GoalStates(si))
    for goal in ([0, -0.5], [0.5, -0.5]):
        goals.addState(states.to_state(goal))
    assert plan(Problem.from_ompl(setup)).path.tolist() == [[0.5, 0.5], [0.5, -0.5]]


@pytest.mark.parametrize("planner", [None, "ompl:RRTConnect"])
def test_the_scripts_motion_validator_counts(planner):
    class ShortSteps(ob.MotionValidator):
        def checkMotion(self, a, b):
            return math.dist(a[0:2], b[0:2]) < 0.6

    si = (setup := script(wall={"top": -9})).getSpaceInformation()
    si.setMotionValidator(ShortSteps(si))
    path = plan(Problem.from_ompl(setup), planner).path
    assert np.linalg.norm(np.diff(path, axis=0), axis=1).max() < 0.6


def test_another_objective_is_for_ompls_planners():
    setup = script()
    setup.setOptimizationObjective(ob.StateCostIntegralObjective(setup.getSpaceInformation(), True))
    with pytest.raises(InputError, match="minimises length"):
        plan(problem := Problem.from_ompl(setup), "rrtstar")
    assert_solves(plan(problem, "ompl:RRTstar", 60, iterations=500), setup)


def test_our_checker_keeps_its_proof_and_its_proxy(shelf):
    result = plan(Problem.from_ompl(bridge.simple_setup(shelf)))
    assert result.stats.proxy_checks > 0
    assert result.joint_names == shelf.robot.joint_names
    assert mlsbmp.check(shelf.robot, shelf.scene, result.path) is None


def test_a_constrained_space_is_followed():
    class Sphere(ob.Constraint):
        def function(self, x, out):
            out[0] = np.linalg.norm(x) - 1

    space = ob.ProjectedStateSpace(box_space(np.array([[-2.0, 2.0]] * 3)), Sphere(3, 1))
    setup = og.SimpleSetup(si := ob.ConstrainedSpaceInformation(space))
    setup.setStateValidityChecker(lambda state: True)
    (start := si.allocState()).copy([0.0, 0, -1])
    (goal := si.allocState()).copy([0.0, 1, 0])
    setup.setStartAndGoalStates(start, goal)
    result = plan(Problem.from_ompl(setup), time_limit=60)
    assert np.linalg.norm(result.path, axis=1) == pytest.approx(1, abs=1e-3)
    assert result.cost == pytest.approx(math.pi / 2, rel=0.2)


def test_a_function_may_return_ompls_path():
    def with_ompl(problem, time_limit, seed):
        (setup := bridge.simple_setup(problem)).solve(time_limit)
        return setup.getSolutionPath()

    assert_solves(plan(Problem.from_ompl(setup := script("SE3")), with_ompl), setup)


def test_an_experiment_runs_scripts_and_notices_another_checker(tmp_path):
    def run(top):
        problems = {"wall": Problem.from_ompl(script(wall={"top": top}))}
        experiment = mlsbmp.Experiment(problems, ["default", "ompl:RRTConnect"])
        return [run.outcome.status for run in experiment.run(tmp_path, 1, export=False).runs()]

    assert run(0.4) == run(0.4) == [Status.SOLVED] * 2
    with pytest.raises(InputError, match="wall"):
        run(0.5)


def test_only_a_functions_problem_can_be_sent_elsewhere():
    assert plan(pickle.loads(pickle.dumps(Problem.from_ompl(script)))).solved
    with pytest.raises(InputError, match="a function that returns the setup"):
        pickle.dumps(Problem.from_ompl(script()))


def without_ends():
    (setup := og.SimpleSetup(box_space(SQUARE))).setStateValidityChecker(lambda state: True)
    return setup


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: 3, "got a builtins.int"),
        (lambda: lambda x: x, "no arguments"),
        (lambda: oc.SimpleSetup(oc.RealVectorControlSpace(box_space(SQUARE), 1)), "geometric"),
        (lambda: og.SimpleSetup(box_space(SQUARE)), "validity checker"),
        (without_ends, "start and its goal"),
        (lambda: script(start=(5, 0)), "outside the bounds"),
    ],
)
def test_what_is_no_whole_script_is_refused(make, words):
    with pytest.raises(InputError, match=words):
        Problem.from_ompl(make())


def test_a_margin_is_refused():
    with pytest.raises(InputError, match="no margin"):
        plan(Problem.from_ompl(script), margin=0.1)


def test_the_cost_is_that_of_the_scripts_objective():
    class Tripled(ob.OptimizationObjective):
        def stateCost(self, state):
            return ob.Cost(1.0)

        def motionCost(self, a, b):
            return ob.Cost(3 * math.dist(a[0:2], b[0:2]))

    setup = script()
    setup.setOptimizationObjective(Tripled(setup.getSpaceInformation()))
    result = plan(Problem.from_ompl(setup))
    assert result.cost == pytest.approx(
        3 * np.linalg.norm(np.diff(result.path, axis=0), axis=1).sum()
    )


@pytest.mark.parametrize("planner", ["ompl:RRTConnect", og.RRTConnect])
def test_ompls_planners_are_refused_in_a_constrained_space(planner):
    class Sphere(ob.Constraint):
        def function(self, x, out):
            out[0] = np.linalg.norm(x) - 1

    space = ob.ProjectedStateSpace(box_space(np.array([[-2.0, 2.0]] * 3)), Sphere(3, 1))
    setup = og.SimpleSetup(ob.ConstrainedSpaceInformation(space))
    setup.setStateValidityChecker(lambda state: True)
    start, goal = space.allocState(), space.allocState()
    start.copy([0, 0, -1.0])
    goal.copy([0, 1.0, 0])
    setup.setStartAndGoalStates(start, goal)
    with pytest.raises(InputError, match="use rrt-connect"):
        plan(Problem.from_ompl(setup), planner)


def free_script(space, start, goal):
    setup = og.SimpleSetup(space)
    setup.setStateValidityChecker(lambda state: True)
    setup.setStartAndGoalStates(
        *map(OmplSpace(setup.getSpaceInformation()).to_state, (start, goal))
    )
    return setup


def test_a_stock_planner_plans_a_rotation():
    setup = free_script(ob.SO3StateSpace(), (0, 0, 0, 1), (0, 0, 0.6, 0.8))
    assert_solves(plan(Problem.from_ompl(setup), "ompl:RRTConnect"), setup)


@pytest.mark.parametrize(("planner", "lack"), [("KPIECE1", "projection"), ("BITstar", "informed")])
def test_a_stock_planner_says_what_it_lacks_in_a_compound_space(planner, lack):
    space = ob.CompoundStateSpace()
    space.addSubspace(box_space(SQUARE), 1.0)
    space.addSubspace(ob.SO2StateSpace(), 0.3)
    with pytest.raises(InputError, match=lack):
        plan(Problem.from_ompl(free_script(space, (0, 0, 0), (1, 1, 1))), f"ompl:{planner}")


def test_a_roadmap_draws_from_the_scripts_sampler():
    drawn, rng = [], np.random.default_rng(0)

    class Above(ob.ValidStateSampler):
        def sample(self, state):
            drawn.append(rng.uniform((-1, 0.5), 1).tolist())
            state[0:2] = drawn[-1]
            return True

    setup = script()
    setup.getSpaceInformation().setValidStateSamplerAllocator(Above)
    result = plan(Problem.from_ompl(setup), "ompl:PRM", 60, simplify=False)
    assert any(waypoint in drawn for waypoint in result.path.tolist())


def test_a_checker_that_returns_numpys_bool_is_named():
    setup = script()
    setup.setStateValidityChecker(lambda state: np.True_)
    with pytest.raises(InputError, match=r"bool\(\)"):
        Problem.from_ompl(setup)
