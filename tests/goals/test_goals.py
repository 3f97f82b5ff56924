"""Pose goals, goal sets and straight moves."""

import math
import pickle

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import mlsbmp
from mlsbmp import InputError, PoseGoal, Problem, Robot, Scene, Straight, Upright, demo
from mlsbmp.experiments.identity import fingerprint
from moveit_edits import ATTACHED, BALL, moveit
from reference import Reference, clutter, free_states


def errors(pose, wanted):
    turn = Rotation.from_matrix(wanted[:3, :3].T @ pose[:3, :3])
    return math.dist(pose[:3, 3], wanted[:3, 3]), turn.magnitude()


@pytest.fixture(scope="module")
def judge(shelf):
    return Reference(demo.URDF, shelf.robot, shelf.scene)


@pytest.fixture(scope="module")
def grasp(shelf, judge):
    return judge.link_poses(shelf.goal)["hand"]


def reaching(shelf, goal, *rest, **lines):
    return Problem.for_arm(shelf.robot, shelf.scene, shelf.start, goal, *rest, **lines)


@pytest.mark.parametrize(
    "planner",
    [
        None,
        "rrt-connect",
        "chomp",
        "lazy-prm",
        "ensemble",
        "rrtstar",
        "ompl:RRTConnect",
        "ompl:BITstar",
        "ompl:PRM",
    ],
)
def test_planners_reach_a_pose(shelf, planner):
    scene = Scene().add_box("post", (0.1, 0.1, 1.0), (0.55, 0.0, 0.5))
    judge = Reference(demo.URDF, shelf.robot, scene)
    wanted = judge.link_poses([1, 0.8, 0, 1, 0, 0, 0])["hand"]
    problem = Problem.for_arm(shelf.robot, scene, shelf.start, PoseGoal("hand", wanted))
    result = mlsbmp.plan(problem, planner, 20, target_cost=math.inf)
    assert (result.solved, result.reached, result.path[0].tolist()) == (
        True,
        0,
        shelf.start.tolist(),
    )
    assert errors(judge.link_poses(result.path[-1])["hand"], wanted) < (1e-5, 1e-5)
    assert not judge.path_touches(result.path, 0.05)


def test_any_free_pose_of_any_link_is_reached(tree, tree_urdf):
    rng = np.random.default_rng(0)
    scene = clutter(rng, 3)
    judge, (start, *goals) = Reference(tree_urdf, tree, scene), free_states(tree, scene, rng, 13)
    for k, goal in enumerate(goals):  # Most have fewer than six joints above them.
        link = tree.skeleton.joints[k % len(tree.skeleton.joints)].child
        wanted = judge.link_poses(goal)[link]
        result = mlsbmp.plan(Problem.for_arm(tree, scene, start, PoseGoal(link, wanted)))
        metres, radians = errors(judge.link_poses(result.path[-1])[link], wanted)
        assert (metres <= 0.001, radians <= 0.01) == (True, True)


def test_the_same_seed_gives_the_same_path_also_in_a_copy(shelf, grasp):
    problem = reaching(shelf, PoseGoal("hand", grasp))
    twin = pickle.loads(pickle.dumps(problem))
    runs = (problem, 3), (twin, 3), (twin, 4)
    paths = [mlsbmp.plan(query, seed=seed).path for query, seed in runs]
    assert [np.array_equal(paths[0], path) for path in paths[1:]] == [True, False]
    wider = reaching(shelf, PoseGoal("hand", grasp, position_tolerance=0.002))
    assert fingerprint(twin) == fingerprint(problem) != fingerprint(wider)


def test_a_tolerance_is_used_when_its_middle_is_blocked(cube):
    link, scene = cube.skeleton.bodies[0].name, Scene().add_box("it", (0.2, 0.2, 1), (0.5, 0, 0))

    def end(tolerance):
        goal = PoseGoal(link, (0.5, 0, 0), position_tolerance=tolerance)
        return mlsbmp.plan(Problem.for_arm(cube, scene, [0, 0], goal))

    x, y = abs(end((0.01, 0.17, 0.01)).path[-1] - [0.5, 0])
    assert (x <= 0.01, 0.15 < y <= 0.17) == (True, True)
    assert 0.15 < math.dist(end(0.17).path[-1], (0.5, 0)) <= 0.17
    assert "touches it" in (result := end(0.14)).message
    assert result.status == "invalid_goal"


def test_goals_keep_coming_when_the_first_are_walled_off(cube):
    link, scene = cube.skeleton.bodies[0].name, Scene().add_box("wall", (0.02, 9, 1), (0.3, 0, 0))
    goal = PoseGoal(link, (0.6, 0, 0), position_tolerance=0.45)
    for planner in ("clearance-rrt", "rrt-connect"):
        result = mlsbmp.plan(Problem.for_arm(cube, scene, [-0.5, 0], goal), planner)
        assert 0.15 <= result.path[-1, 0] < 0.24


def test_a_pose_out_of_reach_comes_with_the_nearest_miss(shelf, judge):
    links = judge.link_poses(np.zeros(7))
    shoulder = links["upper_arm"][:3, 3]
    beyond = shoulder - np.array([0, math.dist(shoulder, links["hand"][:3, 3]) + 0.25, 0])
    result = mlsbmp.plan(reaching(shelf, PoseGoal("hand", beyond)), time_limit=math.inf)
    assert result.status == "invalid_goal"
    assert "out of reach; the nearest miss has hand 0.25" in result.message
    miss = math.dist(judge.link_poses(result.nearest)["hand"][:3, 3], beyond)
    assert miss == pytest.approx(0.25, abs=0.002)
    problem = reaching(shelf, PoseGoal("hand", beyond))
    assert mlsbmp.plan(problem, "ensemble").message == result.message
    with pytest.raises(InputError, match="out of reach"):
        mlsbmp.bridge.simple_setup(problem)


def test_a_set_leads_to_the_goal_that_can_be_reached(shelf, grasp):
    blocked, far = [0, 1.9, 0, 0, 0, 0, 0], PoseGoal("hand", (3, 0, 0))
    for last in (shelf.goal, PoseGoal("hand", grasp)):
        assert mlsbmp.plan(reaching(shelf, [blocked, far, last])).reached == 2
    near = shelf.start + 0.1
    result = mlsbmp.plan(reaching(shelf, np.array([shelf.goal, near])))
    assert result.path.tolist() == [shelf.start.tolist(), near.tolist()]
    assert "none of the 2 can be reached" in mlsbmp.plan(reaching(shelf, [blocked, far])).message


def test_two_links_at_once_and_a_constraint(shelf, judge):
    links = judge.link_poses(shelf.goal)
    both = PoseGoal("hand", links["hand"]) & PoseGoal("elbow", links["elbow"][:3, 3])
    reached = judge.link_poses(mlsbmp.plan(reaching(shelf, both)).path[-1])
    assert max(errors(reached[name], links[name])[0] for name in ("hand", "elbow")) <= 0.001
    up = judge.link_poses(shelf.start)["hand"][2, :3]
    problem = reaching(shelf, PoseGoal("hand", (0.3, 0.4, 0.3)), Upright("hand", up, 0.01))
    assert judge.link_poses(mlsbmp.plan(problem).path[-1])["hand"][2, :3] @ up > math.cos(0.01)


@pytest.mark.parametrize(
    ("tilt", "goals", "paths"), [(0.3, 0.29, 0.02), (0.3, 2e-4, 0.305), (0.3, 0.16, 0.16)]
)
def test_a_goal_and_a_constraint_that_only_just_overlap(shelf, judge, tilt, goals, paths):
    home = judge.link_poses(shelf.start)["hand"]
    wanted = home.copy()
    wanted[:3, :3] = Rotation.from_rotvec([tilt, 0, 0]).as_matrix() @ home[:3, :3]
    goal = PoseGoal("hand", wanted, position_tolerance=1e-5, orientation_tolerance=goals)
    upright = Upright("hand", home[2, :3], paths)
    result = mlsbmp.plan(Problem.for_arm(shelf.robot, Scene(), shelf.start, goal, upright))
    assert result, result.message
    reached = judge.link_poses(result.path[-1])["hand"]
    assert np.less_equal(errors(reached, wanted), [1e-5, goals]).all()
    assert reached[2, :3] @ home[2, :3] >= math.cos(paths)


@pytest.mark.parametrize("axis", [(1, 0, 0), (1, 1, 1)])
@pytest.mark.parametrize("angle", [0.195, 0.205])
def test_one_tolerance_is_on_the_whole_angle(cube, axis, angle):
    turn = Rotation.from_rotvec(angle * np.array(axis) / np.linalg.norm(axis)).as_quat()
    goal = PoseGoal("cube", (0.5, 0, 0), turn, orientation_tolerance=0.2)
    assert mlsbmp.plan(Problem.for_arm(cube, Scene(), (0, 0), goal)).solved == (angle < 0.2)


def strays(judge, states, begin, end, turn):
    """The greatest distance of the hand from a segment, and angle from an orientation."""
    found = np.array([judge.link_poses(state)["hand"] for state in states])
    way = end - begin
    shares = ((found[:, :3, 3] - begin) @ way / (way @ way)).clip(0, 1)
    off = np.linalg.norm(found[:, :3, 3] - begin - shares[:, None] * way, axis=1)
    return off.max(), Rotation.from_matrix(turn.T @ found[:, :3, :3]).magnitude().max()


@pytest.mark.parametrize("tolerance", [1e-3, 1e-4])
def test_straight_moves_are_straight_also_when_timed(shelf, judge, grasp, tolerance):
    lines = {
        "retreat": Straight("hand", (0, 0, 0.2), tolerance=tolerance),
        "approach": Straight("hand", (0, 0, 0.12), frame="link", tolerance=tolerance),
    }
    result = mlsbmp.plan(problem := reaching(shelf, PoseGoal("hand", grasp), **lines))
    (_, first, _), (last, _, _) = result.lines
    home, grasp = (judge.link_poses(state)["hand"] for state in result.path[[0, -1]])
    trajectory = mlsbmp.time_path(problem, result, demo.LIMITS, period=0.02)
    rests = np.flatnonzero(~trajectory.velocities.any(axis=1))
    for path, timed, pose, way in (
        (result.path[: first + 1], trajectory.positions[: rests[1] + 1], home, [0, 0, 0.2]),
        (
            result.path[last:][::-1],
            trajectory.positions[rests[-2] :][::-1],
            grasp,
            -0.12 * grasp[:3, 2],
        ),
    ):
        line = pose[:3, 3], pose[:3, 3] + way
        for states in (np.linspace(path[:-1], path[1:], 3).swapaxes(0, 1).reshape(-1, 7), timed):
            assert max(strays(judge, states, *line, pose[:3, :3])) < tolerance
            assert math.dist(judge.link_poses(states[-1])["hand"][:3, 3], line[1]) < 1e-4
    assert not judge.path_touches(result.path)


def test_a_jerk_limit_slows_a_line_little_more_than_any_move(shelf, tmp_path):
    rows = (
        f"  {name}: {{max_acceleration: 5, max_jerk: 50}}\n" for name in shelf.robot.joint_names
    )
    (file := tmp_path / "limits.yaml").write_text("joint_limits:\n" + "".join(rows))
    result = mlsbmp.move_straight(shelf.robot, Scene(), shelf.start, Straight("hand", (0, 0, 0.1)))
    problem = Problem.for_arm(shelf.robot, Scene(), *result.path[[0, -1]])
    line = mlsbmp.time_path(problem, result, file)
    direct = mlsbmp.time_path(problem, result.path[[0, -1]], file)
    assert line.duration < 1.5 * direct.duration


def test_a_line_that_fails_says_where(shelf):
    def message(by, scene):
        result = mlsbmp.move_straight(shelf.robot, scene, shelf.start, Straight("hand", by))
        assert result.status == "no_path"
        return result.message

    assert "touches table" in message((0, 0, -0.4), shelf.scene)
    assert "can follow only" in message((2, 0, 0), Scene())
    downward = Straight("hand", (0, 0, -0.3))
    result = mlsbmp.plan(reaching(shelf, shelf.goal, approach=downward))
    assert result.status == "invalid_goal"
    assert result.message.startswith("goal: backing out along the approach, ")


REQUEST = (
    demo.REQUEST.read_text().partition("goal_constraints")[0]
    + """max_velocity_scaling_factor: 0.25
goal_constraints:
  - position_constraints:
      - header: {frame_id: world}
        link_name: hand
        target_point_offset: {x: 0, y: 0, z: 0.11}
        constraint_region:
          primitives: [{type: 2, dimensions: [1e-4]}, {type: 3, dimensions: [0.2, 1e-3]}]
          primitive_poses:
            - {position: [3, 0, 0]}
            - {position: [0.3, 0.4, 0.3], orientation: [0.7071068, 0, 0, 0.7071068]}
        weight: 1
    orientation_constraints:
      - {link_name: hand, orientation: [1, 0, 0, 0], absolute_x_axis_tolerance: 1e-3,
         absolute_y_axis_tolerance: 1e-3, absolute_z_axis_tolerance: 3.14}
    joint_constraints: [{joint_name: joint3, position: 0.5, tolerance_above: 0.1}]
"""
)


def test_moveits_position_and_orientation_constraints(tmp_path, judge):
    result = mlsbmp.plan(problem := moveit(tmp_path, request=REQUEST))
    hand = judge.link_poses(result.path[-1])["hand"]
    x, y, z = (hand @ [0, 0, 0.11, 1])[:3] - [0.3, 0.4, 0.3]
    assert (math.hypot(x, z) <= 1e-3, abs(y) <= 0.1, hand[2, 2] < -0.999999) == (True,) * 3
    assert (0.5 <= result.path[-1, 2] <= 0.6, result.reached) == (True, 1)
    assert 0.45 < abs(mlsbmp.time_path(problem, result, demo.LIMITS).velocities).max() <= 0.5
    plain = Problem.from_moveit(Robot.from_urdf(demo.URDF), *sorted(tmp_path.iterdir())[::-1])
    assert plain.robot.joint_names == problem.robot.joint_names


def test_a_loads_subframe_is_brought_to_an_obstacles(tmp_path, judge):
    socket = """    - id: socket
      pose: {position: [0.3, 0.4, 0.1], orientation: [0, 0, 1, 0]}
      primitives: [{type: sphere, dimensions: [0.01]}]
      subframe_names: [mouth]
      subframe_poses: [{position: [0.05, 0, 0.1]}]
"""
    tip = "        subframe_names: [tip]\n        subframe_poses: [{position: [0, 0, 0.03]}]\n"
    request = REQUEST.replace("frame_id: world", "frame_id: socket/mouth")
    request = request.replace("link_name: hand\n", "link_name: ball/tip\n").replace("0.11", "0")
    request = request.replace("[3, 0, 0]", "[0, 0, 0]").replace("[0.3, 0.4, 0.3]", "[9, 9, 9]")
    problem = moveit(tmp_path, socket + ATTACHED.format("ball", "hand") + BALL + tip, request)
    hand = judge.link_poses(mlsbmp.plan(problem).path[-1])["hand"]
    assert hand @ [0, 0, 0.23, 1] == pytest.approx([0.25, 0.4, 0.2, 1], abs=1e-4)


@pytest.mark.parametrize(
    ("make", "says"),
    [
        (lambda: PoseGoal("hnad", (0, 0, 1)), "unknown link"),
        (lambda: PoseGoal("hand"), "needs a position"),
        (lambda: PoseGoal("hand", (0, 0, 1), (0, 0, 0, 2)), "unit quaternion"),
        (lambda: PoseGoal("hand", (0, 0, 1), position_tolerance=0), "at least"),
        (lambda: PoseGoal("hand", (0, 0, 1), position_tolerance=-1), "at least"),
        (lambda: PoseGoal("hand", np.ones((4, 4))), "must be a rotation"),
        (lambda: [PoseGoal("hand", (0, 0, 1)), [1, 2]], "goal 1 must have 7"),
        (lambda: np.empty((0, 7)), "from 1 to"),
    ],
)
def test_bad_goals(shelf, make, says):
    with pytest.raises(InputError, match=says):
        reaching(shelf, make())
