"""After any change, a second solve leaves a path that is right for the new problem, or none."""

import contextlib
import itertools
import threading

import numpy as np
import pytest
from ompl import base as ob
from ompl import geometric as og

import mlsbmp
from doors import FAR, NEAR, SHUT, STOCK, Doors, Fence, boxes_around
from mlsbmp import InputError, Problem, Scene, attach, bridge, planners
from mlsbmp.bridge.adapter import OmplPlanner
from mlsbmp.bridge.attach.anytime import ANYTIME
from mlsbmp.bridge.attach.injection import INJECTIONS
from mlsbmp.bridge.spaces import OmplSpace, box_space
from mlsbmp.bridge.stock import seeded
from mlsbmp.demo import random_problem
from mlsbmp.dynamics import Boxes
from mlsbmp.dynamics.catalogue import built_in
from mlsbmp.registry import PLANNERS as METHODS

CLASSES = {name: getattr(planners, name) for name in planners.__all__}
OURS = {name: kind for name, kind in CLASSES.items() if not METHODS[kind._name].kinodynamic}
CONTROL = sorted(CLASSES.keys() - OURS.keys())


def roles_of(kind):
    if issubclass(kind, OmplPlanner):
        return [
            r for r in ("sampler", "cost_to_go", "stop", "proxy") if r in METHODS[kind._name].roles
        ]
    return (
        ["proxy"]
        + ["sampler", "cost_to_go"] * (kind in INJECTIONS)
        + ["stop"] * issubclass(kind, ANYTIME)
    )


# A planner, how it is used, and the kind of checker.
USES = [
    *((name, use, "function") for name, kind in OURS.items() for use in ("bare", *roles_of(kind))),
    *((name, "setup", checker) for name in OURS for checker in ("function", "scene", "map")),
    *((name, "kept roadmap", "function") for name in ("LazyPRM", "StrOLL")),
    *((f"og.{name}", use, "function") for name, kind in STOCK.items() for use in roles_of(kind)),
    *((f"og.{name}", "attached", checker) for name in STOCK for checker in ("function", "map")),
    ("og.RRTConnect", "line", "function"),
    *((f"og.{name}", "lazy", "function") for name in STOCK),
    *((f"og.{name}", "proxy", "scene") for name in ("RRTConnect", "RRTstar", "PRM")),
]


@pytest.fixture(autouse=True)
def _seeded():
    with seeded(0):
        yield


def script_for(name, use="attached", checker="function"):
    script = Doors(checker)
    kind = STOCK[name[3:]] if name.startswith("og.") else OURS[name]
    options = {"roadmap": mlsbmp.LazyRoadmap()} if use == "kept roadmap" else {}
    script.planner = planner = kind(script.si, **options)
    if use == "bare":
        planner.setProblemDefinition(script.definition)
        script.solver = planner
        return script
    script.setup.setPlanner(planner)
    if use not in ("setup", "kept roadmap"):
        plain = {"attached": {"lazy": False}, "lazy": {"lazy": True}, "line": {}}
        attach(script.setup, **(plain[use] if use in plain else script.components(use)))
    return script


def new_validator(script):
    script.boxes = [*script.boxes, ((0.4, 0.5), (0.05, 0.9))]  # The checker keeps the old list.
    script.si.setMotionValidator(Fence(script.si, script.boxes))


def new_start(script):
    script.start = [-0.9, -0.9]
    script.definition.clearStartStates()
    script.definition.addStartState(script.space.to_state(script.start))


def new_goal(script):
    script.goal = [0.95, -0.95]
    script.definition.setGoalState(script.space.to_state(script.goal))


def goal_moved_in_place(script):
    script.goal = [0.95, -0.95]
    script.definition.getGoal().setState(script.space.to_state(script.goal))


def new_goal_and_world(script):
    """This call clears OMPL's paths, so that only a kept graph remembers the old door."""
    script.edit_world(boxes_around(FAR))
    script.goal = [0.7, 0.5]
    script.setup.setStartAndGoalStates(*map(script.space.to_state, (script.start, script.goal)))


# After each of these the old path is shorter than any right one, so OMPL would rank it first.
CHANGES = {
    "world": lambda script: script.edit_world(boxes_around(FAR)),
    "checker": lambda script: script.replace_checker(boxes_around(FAR)),
    "validator": new_validator,
    "start": new_start,
    "goal": new_goal,
    "goal in place": goal_moved_in_place,
    "goal and world": new_goal_and_world,
}
DEAD_ENDS = {
    "door shut": boxes_around(SHUT),
    "start blocked": [*boxes_around(NEAR), ((-0.7, 0.0), (0.1, 0.1))],
    "goal blocked": [*boxes_around(NEAR), ((0.7, 0.0), (0.1, 0.1))],
}


def cases():
    """Give each planner every change, and each further use of it the next three in turn."""
    changes = [*CHANGES, *DEAD_ENDS]
    in_turn = itertools.cycle(changes)
    for name, use, checker in USES:
        plain = use in ("setup", "attached", "lazy", "line") and checker == "function"
        for change in changes if plain else itertools.islice(in_turn, 3):
            yield name, use, checker, change


@pytest.mark.parametrize(("name", "use", "checker", "change"), list(cases()))
def test_a_second_solve_answers_the_problem_as_it_is(name, use, checker, change):
    script = script_for(name, use, checker)
    script.solve_until_found()
    if change in DEAD_ENDS:
        script.edit_world(DEAD_ENDS[change])
        script.assert_nothing_wrong(script.solve(polls=10))
        assert not script.definition.hasExactSolution()
        script.edit_world(boxes_around(FAR))  # Nor may the failure be remembered.
    else:
        CHANGES[change](script)
    script.solve_until_found()
    if use != "bare":
        script.setup.simplifySolution()
        script.assert_nothing_wrong()


@pytest.mark.parametrize("dead_end", DEAD_ENDS)
@pytest.mark.parametrize("name", STOCK)
def test_a_first_failure_is_not_remembered(name, dead_end):
    script = script_for(f"og.{name}")
    script.edit_world(DEAD_ENDS[dead_end])
    script.solve(polls=10)
    script.edit_world(boxes_around(FAR))
    script.solve_until_found()


@pytest.mark.parametrize("name", ["og.RRT", "og.RRTConnect", "og.PRM"])
def test_a_lazy_path_that_is_rejected_as_the_time_ends_is_no_solution(name):
    for polls in range(1, 80, 3):
        script = script_for(name, "lazy")
        script.edit_world([((0.03, 0.0), (0.03, 2.0))])
        assert script.solve(polls) != ob.PlannerStatus.EXACT_SOLUTION


@pytest.mark.parametrize("name", ["og.RRT", "og.RRTstar", "og.KPIECE1", "og.PRM"])
def test_an_approximate_path_does_not_go_through_a_new_obstacle(name):
    script, cage = script_for(name), [((0.5, 0.0), (0.05, 2.0))]
    script.edit_world(cage)
    script.solve(polls=1000)
    script.edit_world([*cage, *boxes_around(SHUT)])
    script.assert_nothing_wrong(script.solve(polls=1000))


@pytest.mark.parametrize("name", ["og.RRTstar", "og.BITstar"])
def test_an_optimal_planner_does_not_spend_its_time_on_an_old_graph(name):
    script = script_for(name)
    script.solve_until_found()
    script.definition.clearSolutionPaths()
    script.edit_world(boxes_around(FAR))
    assert script.solve(polls=6000) == ob.PlannerStatus.EXACT_SOLUTION
    assert script.space.length(script.path()) < 1.15 * (2 * np.hypot(0.6, 0.4) + 0.2)


OPTIMAL = [name for name, kind in OURS.items() if issubclass(kind, planners.RRTstar)]
OPTIMAL += ["og.PRMstar", *(f"og.{n}" for n, kind in STOCK.items() if issubclass(kind, ANYTIME))]


@pytest.mark.parametrize(
    ("name", "use"),
    [
        (name, use)
        for name in OPTIMAL
        for use in (("attached", "lazy", "proxy") if "." in name else ("setup",))
    ],
)
def test_resuming_never_gives_a_worse_path(name, use):
    script = script_for(name, use)
    script.solve_until_found()
    lengths = []
    for polls in (0, 300, 1, 300):
        script.setup.simplifySolution()
        lengths.append(script.space.length(script.path()))
        assert script.solve(polls) == ob.PlannerStatus.EXACT_SOLUTION
        lengths.append(script.space.length(script.path()))
    assert all(after <= before for before, after in zip(lengths[::2], lengths[1::2], strict=True))


@pytest.mark.parametrize("name", ["og.RRTstar", "og.BITstar"])
def test_resuming_goes_on_with_the_same_tree(name):
    script = script_for(name)
    script.solve_until_found()
    iterations, length = script.planner.numIterations(), script.space.length(script.path())
    for _ in range(5):
        script.solve(polls=400)
    assert script.planner.numIterations() >= iterations + 1900
    assert script.space.length(script.path()) < length


def test_short_solves_add_up_when_the_goal_has_no_distance():
    class Beyond(ob.Goal):
        def isSatisfied(self, state):
            return state[0] > 0.5

    script = script_for("og.RRT")
    script.setup.setGoal(Beyond(script.si))
    script.edit_world(boxes_around(SHUT))
    for _ in range(10):
        script.solve(polls=100)
    script.setup.getPlannerData(graph := ob.PlannerData(script.si))
    assert graph.numVertices() > 200


def test_a_roadmap_outlives_a_new_goal():
    script = script_for("og.PRMstar")
    script.solve(polls=5000)
    milestones = script.planner.milestoneCount()
    new_goal(script)
    script.solve(polls=10)
    assert script.planner.milestoneCount() > milestones


@pytest.mark.parametrize(("name", "use"), [("RRTConnect", "setup"), ("og.RRTConnect", "attached")])
def test_a_path_that_the_user_holds_outlives_the_solve_that_drops_it(name, use):
    script = script_for(name, use)
    script.solve_until_found()
    held, waypoints = script.setup.getSolutionPath(), script.path()
    script.edit_world(boxes_around(FAR))
    script.solve_until_found()
    assert np.array_equal(script.space.from_path(held), waypoints)


@pytest.mark.parametrize(("name", "use"), [("RRTConnect", "setup"), ("og.RRTConnect", "attached")])
def test_a_solve_that_raises_leaves_no_old_path(name, use):
    script = script_for(name, use)
    script.solve_until_found()
    script.setup.setStateValidityChecker(lambda state: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        script.solve()
    assert not script.definition.hasSolution()


@pytest.mark.parametrize("checker", ["scene", "map"])
@pytest.mark.parametrize(("name", "use"), [("RRTstar", "setup"), ("og.RRTstar", "attached")])
def test_an_edit_during_a_solve_is_not_missed(name, use, checker):
    script, asked = script_for(name, use, checker), itertools.count()

    def edit_at_the_end():
        if (count := next(asked)) == 300:
            script.edit_world(boxes_around(FAR))
        return count >= 300

    script.assert_nothing_wrong(script.setup.solve(ob.PlannerTerminationCondition(edit_at_the_end)))


def test_a_new_checker_of_ours_proves_the_motions_of_an_attached_planner(cube):
    script = script_for("og.RRTConnect", "proxy", "scene")
    script.solve_until_found()
    foil = Scene().add_box("foil", (1e-4, 3, 1))
    script.setup.setStateValidityChecker(checker := bridge.ValidityChecker(script.si, cube, foil))
    script.si.setStateValidityCheckingResolution(0.9)  # Sampling would see nothing.
    script.solve()
    assert not script.definition.hasExactSolution()
    checker.scene = Scene()
    assert script.solve() == ob.PlannerStatus.EXACT_SOLUTION
    assert script.si.checkMotion(*map(script.space.to_state, (script.start, script.goal)))


def test_the_checker_sees_each_finished_edit_while_other_threads_check(cube):
    setup = bridge.simple_setup(Problem.for_arm(cube, Scene(), (-0.9, 0), (0.9, 0)))
    checker, done = setup.getStateValidityChecker(), threading.Event()
    middle = OmplSpace(setup.getSpaceInformation()).to_state([0, 0])

    def keep_checking():
        while not done.is_set():
            checker.isValid(middle)

    with contextlib.ExitStack() as stack:
        (thread := threading.Thread(target=keep_checking)).start()
        stack.callback(thread.join)
        stack.callback(done.set)
        for _ in range(1000):
            checker.scene.add_sphere("ball", 0.1)
            assert not checker.isValid(middle)
            checker.scene.remove("ball")
            assert checker.isValid(middle)


def test_aorrtc_leaves_the_objective_as_it_was():
    script = script_for("og.AORRTC")
    script.solve(polls=2000)
    assert script.setup.getOptimizationObjective().getCostThreshold().value() == 0


def test_a_goal_of_the_users_may_move():
    class Target(ob.GoalSampleableRegion):
        def distanceGoal(self, state):
            return float(np.hypot(*np.subtract(state[0:2], self.at)))

        def sampleGoal(self, state):
            state[0:2] = self.at

        def maxSampleCount(self):
            return 1

    script = script_for("og.RRTConnect")
    script.setup.setGoal(target := Target(script.si))
    script.edit_world(boxes_around(SHUT))
    target.at = script.goal
    script.solve()
    target.at = script.goal = [-0.5, 0.5]
    assert script.solve() == ob.PlannerStatus.EXACT_SOLUTION
    script.assert_nothing_wrong()


def test_a_map_checker_refuses_what_is_no_map():
    with pytest.raises(InputError, match="map"):
        Doors("map").checker.scene = Scene()


def test_a_stock_planners_old_path_is_dropped_too():
    script = Doors()
    script.setup.setPlanner(og.RRTstar(script.si))
    script.solve_until_found()
    script.edit_world(boxes_around(FAR))
    script.setup.setPlanner(planners.RRTConnect(script.si))
    script.solve_until_found()


@pytest.mark.parametrize("name", ["og.FMT", "og.BFMT"])
def test_a_marching_tree_is_not_run_without_a_valid_goal(name):
    """FMT would go on with the goal of the last solve, which it has freed."""
    script = script_for(name)
    script.solve_until_found()
    script.edit_world(DEAD_ENDS["goal blocked"])
    assert script.solve(polls=20_000) == ob.PlannerStatus.INVALID_GOAL


@pytest.mark.parametrize("blocked", [0, 1])
@pytest.mark.parametrize("name", ["og.FMT", "og.BFMT"])
def test_a_marching_tree_reaches_the_goal_of_a_set_that_is_still_free(name, blocked):
    script, places = script_for(name), [[0.7, 0.0], [0.7, 0.6]]
    script.setup.setGoal(goals := ob.GoalStates(script.si))
    for place in places:
        goals.addState(script.space.to_state(place))
    script.edit_world([*boxes_around(NEAR), (places.pop(blocked), (0.1, 0.1))])
    (script.goal,) = places
    script.assert_nothing_wrong(script.solve(polls=20_000))
    assert script.definition.hasExactSolution()
    assert script.definition.getGoal() is goals


def yard(*blocks):
    """A 6 m square with boxes, each a middle and a size."""
    return Boxes([(0, 6), (0, 6)], [at for at, _ in blocks], [size for _, size in blocks])


@pytest.mark.parametrize(
    "change", ["scene", "start", "goal", "start blocked", "goal blocked", "shut"]
)
@pytest.mark.parametrize("name", [name for name in CONTROL if name != "L2RRT"])
def test_a_second_solve_of_a_vehicle_answers_the_problem_as_it_is(name, change):
    vehicle, scene, start, goal = built_in("unicycle1_v0"), yard(), [2, 3, 0], [4, 3, 0]
    setup = bridge.simple_setup(Problem.for_vehicle(vehicle, scene, start, goal, 0.1))
    space, definition = OmplSpace(setup.getSpaceInformation()), setup.getProblemDefinition()
    setup.setPlanner(CLASSES[name](space.si, seed=0))
    assert setup.solve(60.0) == ob.PlannerStatus.EXACT_SOLUTION
    blocks = {
        "scene": ((3, 3), (0.3, 1.5)),
        "start blocked": ((2, 3), (0.3, 0.3)),
        "goal blocked": ((4, 3), (0.3, 0.3)),
        "shut": ((3, 3), (0.3, 7)),
    }
    if change == "start":
        definition.clearStartStates()
        definition.addStartState(space.to_state(start := [1, 1, 0]))
    elif change == "goal":
        setup.setGoalState(space.to_state(goal := [5, 5, 0]), 0.1)
    else:
        setup.getStateValidityChecker().scene = scene = yard(blocks[change])
    if change not in ("scene", "start", "goal"):
        assert not setup.solve(0.05)
        assert not setup.haveSolutionPath()
        return
    assert setup.solve(60.0) == ob.PlannerStatus.EXACT_SOLUTION
    path = setup.getSolutionPath()
    controls = [[path.getControl(k)[i] for i in range(2)] for k in range(path.getControlCount())]
    assert Problem.for_vehicle(vehicle, scene, start, goal, 0.1).replay(controls)[1] is None


def test_a_second_solve_keeps_to_narrower_limits_of_the_controls():
    problem = Problem.for_vehicle(built_in("unicycle1_v0"), yard(), [2, 3, 0], [3, 3, 0], 0.1)
    setup = bridge.simple_setup(problem)
    setup.setPlanner(planners.KinoRRT(setup.getSpaceInformation(), seed=0))
    setup.solve(60.0)
    setup.getControlSpace().setBounds(box_space(np.array([[-0.25, 0.25]] * 2)).getBounds())
    assert setup.solve(60.0) == ob.PlannerStatus.EXACT_SOLUTION
    path = setup.getSolutionPath()
    assert max(abs(path.getControl(k)[0]) for k in range(path.getControlCount())) <= 0.25 + 1e-9


def test_a_second_solve_of_a_system_ends_at_the_new_goal():
    setup = bridge.simple_setup(problem := random_problem("pictures", 1))
    space = OmplSpace(setup.getSpaceInformation())
    setup.setPlanner(planners.L2RRT(space.si, seed=0))
    assert setup.solve(60.0) == ob.PlannerStatus.EXACT_SOLUTION
    setup.getProblemDefinition().setStartAndGoalStates(
        *map(space.to_state, (problem.goal, problem.start)), problem.tolerance
    )
    assert not setup.solve(ob.plannerAlwaysTerminatingCondition())
    assert not setup.haveSolutionPath()
