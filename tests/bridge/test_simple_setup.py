"""``bridge.simple_setup`` holds all of a problem, or says what it cannot hold."""

import math

import numpy as np
import pytest
from ompl import base as ob
from ompl import control as oc
from ompl import geometric as og
from ompl import util as ou

import mlsbmp
from mlsbmp import InputError, Map, PoseGoal, Problem, Scene, Straight, Upright, planners
from mlsbmp.bridge import simple_setup
from mlsbmp.bridge.spaces import OmplSpace
from mlsbmp.bridge.stock import seeded, silenced
from mlsbmp.dynamics import Boxes
from mlsbmp.dynamics.catalogue import built_in
from walls import BOX, walled

ASIDE = np.array([1.5, 0.3, 0.3, 0.3, 0.3, 0.3, 0.3])


@pytest.fixture(autouse=True)
def _seeded():
    with seeded(0):
        yield


def is_valid(setup, state):
    si = setup.getSpaceInformation()
    return si.isValid(OmplSpace(si).to_state(state))


def solved(setup, planner=None):
    si = setup.getSpaceInformation()
    if planner:
        setup.setPlanner(planner(si))
    assert setup.solve(60.0) == ob.PlannerStatus.EXACT_SOLUTION
    return OmplSpace(si).from_path(setup.getSolutionPath())


@pytest.mark.parametrize("planner", [planners.RRTConnect, og.RRTConnect, og.RRT, og.PRM])
def test_any_goal_of_a_set_will_do(cube, planner):
    goals = [(0.3, 0), (-0.8, 0.5)]
    setup = simple_setup(Problem.for_arm(cube, Scene(), (0, 0), goals))
    setup.setPlanner(planner(setup.getSpaceInformation()))
    setup.getStateValidityChecker().scene.add_sphere("ball", 0.1, (0.3, 0, 0))
    assert solved(setup)[-1].tolist() == [-0.8, 0.5]


def test_the_whole_set_is_back_once_prm_is_replaced(cube):
    setup = simple_setup(Problem.for_arm(cube, Scene(), (0, 0), [(0.3, 0), (-0.8, 0.5)]))
    assert solved(setup, og.PRM)[-1].tolist() == [0.3, 0]
    setup.setPlanner(og.RRT(setup.getSpaceInformation()))
    assert setup.getGoal().maxSampleCount() == 2


def test_a_goal_that_the_user_sets_is_kept(cube):
    setup = simple_setup(Problem.for_arm(cube, Scene(), (0, 0), [(0.3, 0), (-0.8, 0.5)]))
    setup.setGoalState(OmplSpace(setup.getSpaceInformation()).to_state([0.5, 0.5]))
    assert solved(setup, og.PRM)[-1].tolist() == [0.5, 0.5]


@pytest.fixture
def reach(shelf):
    pose = shelf.robot.link_poses(shelf.start + ASIDE)["hand"]
    return Problem.for_arm(shelf.robot, Scene(), shelf.start, PoseGoal("hand", pose)), pose


def test_a_pose_goal_is_met_by_any_state_that_reaches_it(shelf, reach):
    setup = simple_setup(reach[0])
    space = OmplSpace(setup.getSpaceInformation())
    assert setup.getGoal().isSatisfied(space.to_state(shelf.start + ASIDE))
    assert not setup.getGoal().isSatisfied(space.to_state(shelf.start + ASIDE + 0.01))


@pytest.mark.parametrize("attached", [False, True])
@pytest.mark.parametrize("planner", [planners.ClearanceRRT, og.RRTConnect, og.PRM])
def test_a_pose_is_reached_another_way_when_the_first_is_blocked(shelf, reach, planner, attached):
    (problem, pose), robot = reach, shelf.robot
    setup = simple_setup(problem)
    setup.setPlanner(planner(setup.getSpaceInformation()))
    if attached:
        mlsbmp.attach(setup)
    first, scene = solved(setup)[-1], setup.getStateValidityChecker().scene
    scene.add_sphere("ball", 0.01, robot.link_poses(first)["forearm"][:3, 3])
    assert not is_valid(setup, first)
    if planner.__module__.startswith("ompl") and not attached:
        setup.clear()
    path = solved(setup)
    assert mlsbmp.check(robot, scene, path) is None
    assert math.dist(robot.link_poses(path[-1])["hand"][:3, 3], pose[:3, 3]) <= 1e-3


def test_the_goals_keep_the_margin(cube):
    scene = Scene().add_box("wall", (0.1, 1, 1), (0.42, 0, 0))
    setup = simple_setup(Problem.for_arm(cube, scene, (0, 0), [(0.3, 0), (-0.8, 0.5)]), margin=0.05)
    assert solved(setup, og.RRTConnect)[-1].tolist() == [-0.8, 0.5]


@pytest.mark.parametrize("move", ["retreat", "approach"])
def test_a_straight_move_is_refused_by_name(shelf, move):
    moves = {move: Straight("hand", (0, 0, 0.05))}
    with pytest.raises(InputError, match=move):
        simple_setup(Problem.for_arm(shelf.robot, Scene(), shelf.start, shelf.goal, **moves))


def test_a_constraint_is_kept(cube):
    setup = simple_setup(Problem.for_arm(cube, Scene(), (0, 0), (0.3, 0), lambda q: q[1] < 0.5))
    assert not is_valid(setup, (0, 0.6))


def test_a_constraint_may_be_assigned(shelf):
    setup = simple_setup(Problem.for_arm(shelf.robot, Scene(), shelf.start, shelf.goal))
    down = -shelf.robot.link_poses(shelf.start)["hand"][:3, 2]
    assert is_valid(setup, shelf.start)
    setup.getStateValidityChecker().constraint = Upright("hand", (0, 0, 1), up=down)
    assert not is_valid(setup, shelf.start)


def test_allowed_contacts_are_kept(cube):
    scene = Scene().add_sphere("foam", 0.1).allow("foam")
    assert is_valid(simple_setup(Problem.for_arm(cube, scene, (0.5, 0), (-0.5, 0))), (0, 0))


def test_a_load_is_kept(cube):
    scene = Scene().add_sphere("part", 0.05, (0.3, 0, 0)).add_sphere("post", 0.05, (0.3, 0.5, 0))
    loaded = scene.attach("part", cube, list(cube.link_poses((0, 0)))[-1], (0, 0))
    assert not is_valid(simple_setup(Problem.for_arm(loaded, scene, (0, 0), (-0.5, 0))), (0, 0.5))


@pytest.mark.parametrize(("robot", "x"), [({"radius": 1.0}, 28.5), ({"footprint": BOX}, 29.0)])
def test_a_margin_on_a_map_is_kept(robot, x):
    problem = walled(**robot)
    state = [x, 10, 0][: len(problem.start)]
    assert is_valid(simple_setup(problem), state)
    assert not is_valid(simple_setup(problem, margin=0.6), state)


@pytest.mark.parametrize("car", ["dubins", "reeds-shepp"])
def test_a_cars_curves_are_kept(car):
    problem = walled(car=car, turning_radius=3.0, radius=0.5)
    path = solved(simple_setup(problem), planners.RRTConnect)
    assert mlsbmp.check(problem.robot, problem.map, path) is None


def test_a_vehicles_tolerance_and_limits_are_kept():
    vehicle = built_in("unicycle2_v0")
    ends = [1, 1, 0, 0, 0], [2, 1, 0, 0, 0]
    setup = simple_setup(Problem.for_vehicle(vehicle, Boxes([(0, 3)] * 2), *ends, 0.25))
    controls = setup.getControlSpace().getBounds()
    assert setup.getGoal().getThreshold() == 0.25
    assert np.array_equal(np.transpose([controls.low, controls.high]), vehicle.control_bounds)
    assert not is_valid(setup, [1, 1, 0, 1.01 * vehicle.state_bounds[1, 1], 0])


def test_a_vehicle_does_not_jump_a_thin_wall_between_two_steps():
    point = mlsbmp.Vehicle(lambda x, u: u, [], [(-1, 1)] * 2, dt=0.5, radius=0.01)
    scene = Boxes([(0, 3)] * 2, [(1.5, 1.5)], [(0.01, 4)])
    setup = simple_setup(Problem.for_vehicle(point, scene, (1, 1), (2, 1), 0.4))
    setup.setPlanner(oc.RRT(setup.getSpaceInformation()))
    polls = iter(range(500))
    setup.solve(ob.PlannerTerminationCondition(lambda: next(polls, None) is None))
    assert not setup.haveExactSolutionPath()


def test_a_vehicle_may_turn_through_half_a_turn():
    scene = Boxes([(0, 3)] * 2, [(1.5, 1.2), (1.5, 0.8)], [(3, 0.1)] * 2)  # No room to spin.
    setup = simple_setup(
        Problem.for_vehicle(built_in("unicycle1_v0"), scene, (1, 1, 3.13), (2, 1, 3.13))
    )
    si = setup.getSpaceInformation()
    (control := si.allocControl())[0], control[1] = 0.0, 0.4
    si.setup()
    si.propagate(OmplSpace(si).to_state((1, 1, 3.13)), control, 1, after := si.allocState())
    assert OmplSpace(si).read(after)[2] < 0
    assert si.isValid(after)


@pytest.fixture
def jib(tmp_path):
    """A 1 m arm on a continuous joint."""
    (urdf := tmp_path / "jib.urdf").write_text(
        """<robot name="jib"><link name="base"/><link name="arm"><collision>
        <origin xyz="1 0 0"/><geometry><sphere radius="0.05"/></geometry></collision></link>
        <joint name="turn" type="continuous"><parent link="base"/><child link="arm"/>
        <axis xyz="0 0 1"/></joint></robot>"""
    )
    return mlsbmp.Robot.from_urdf(urdf)


@pytest.mark.parametrize("planner", [planners.RRTConnect, og.RRTConnect, og.PRM])
@pytest.mark.parametrize("pose", [False, True])
@pytest.mark.parametrize(("post", "end"), [((1, 0, 0), 2 * math.pi - 3), ((-1, 0, 0), -3)])
def test_a_continuous_joint_goes_the_long_way_only_if_it_must(jib, post, end, pose, planner):
    goal = PoseGoal("arm", jib.link_poses([-3.0])["arm"]) if pose else [-3.0]
    problem = Problem.for_arm(jib, Scene().add_sphere("post", 0.02, post), [3.0], goal)
    assert solved(simple_setup(problem), planner)[-1, 0] == pytest.approx(end, abs=0.011)


@pytest.mark.parametrize("through", ["attach", "plan"])
def test_a_model_for_the_hard_limits_serves_narrower_ones(cube, through):
    sampler = mlsbmp.samplers.DensitySampler(cube.bounds)
    narrowed = cube.using(limits={cube.joint_names[0]: (-0.5, 0.5)})
    problem = Problem.for_arm(narrowed, Scene(), (0, 0), (0.3, 0))
    if through == "plan":
        assert mlsbmp.plan(problem, "ompl:RRT", 60, sampler=sampler)
    else:
        mlsbmp.attach(setup := simple_setup(problem), sampler)
        assert solved(setup)[-1].tolist() == [0.3, 0]


def test_a_control_is_held_for_the_least_duration_that_the_space_states():
    point = mlsbmp.Vehicle(lambda x, u: u, [], [(-1, 1)] * 2, dt=0.1, radius=0.01)
    scene = Boxes([(0, 3)] * 2, [(1.5, 1)], [(0.01, 1)])
    problem = Problem.for_vehicle(point, scene, (1, 1), (2, 1), 0.2)
    si = (setup := simple_setup(problem)).getSpaceInformation()
    si.setMinMaxControlDuration(4, 10)
    setup.setPlanner(planners.KinoRRT(si, seed=0))
    assert setup.solve(60.0) == ob.PlannerStatus.EXACT_SOLUTION
    path = setup.getSolutionPath()
    controls = [[path.getControl(k)[i] for i in range(2)] for k in range(path.getControlCount())]
    assert path.getControlDurations() == pytest.approx([0.4] * len(controls))
    assert problem.replay(np.repeat(controls, 4, axis=0))[1] is None


@pytest.mark.parametrize(
    "make",
    [
        planners.RRTConnect,
        planners.StrOLL,
        planners.KinoRRT,
        lambda si: mlsbmp.bridge.MapChecker(si, walled().map),
        lambda si: mlsbmp.bridge.ValidityChecker(si, None, None),
        lambda si: mlsbmp.pieces.ProxyChecker(si, None),
        lambda si: mlsbmp.pieces.ProxyMotionValidator(si, None),
        lambda si: mlsbmp.pieces.ValidStateSampler(si, None),
    ],
)
def test_what_is_no_space_information_is_refused(make):
    with pytest.raises(InputError, match="SpaceInformation"):
        make(ob.RealVectorStateSpace(2))


@pytest.mark.parametrize("kind", ["map", "vehicle"])
def test_a_stock_planners_path_outlives_the_solve_that_drops_it(kind):
    floor, ends = Map.from_array(occupied=np.zeros((6, 6), bool)), [(2, 3, 0), (3, 3, 0)]
    if kind == "map":
        setup = simple_setup(Problem.on_map(floor, ends[0][:2], ends[1][:2]))
        stock, ours = og.RRTConnect, planners.RRTConnect
    else:
        setup = simple_setup(Problem.for_vehicle(built_in("unicycle1_v0"), floor, *ends, 0.5))
        stock, ours = oc.RRT, planners.KinoRRT
    setup.setPlanner(stock(si := setup.getSpaceInformation()))
    setup.solve(30.0)
    length = (path := setup.getSolutionPath()).length()
    setup.getStateValidityChecker().scene = Map.from_array(free=np.eye(6, k=5))
    setup.setPlanner(ours(si))
    assert not setup.solve(1.0)
    assert path.length() == length
    with pytest.raises(RuntimeError, match="No solution"):
        setup.getSolutionPath()


def test_ompl_logs_again_after_overlapping_plans_of_two_threads():
    level, first, second = ou.getLogLevel(), silenced(), silenced()
    ou.setLogLevel(ou.LOG_ERROR)
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        meanwhile = ou.getLogLevel()
    afterwards = ou.getLogLevel()
    ou.setLogLevel(level)
    assert (meanwhile, afterwards) == (ou.LOG_NONE, ou.LOG_ERROR)
