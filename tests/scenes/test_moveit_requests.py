"""What MoveIt's goals and path constraints ask for. The values follow moveit2's source."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import mlsbmp
from crane import Cell, attached, balls, base, fixed, joint, joints, pose
from mlsbmp import InputError, Orientation, PoseGoal, Problem, Robot, demo
from mlsbmp.experiments.identity import fingerprint
from mlsbmp.robots.pose_goal import Conditions

START = joints(slew=0, swivel=0)


@pytest.fixture
def cell(tmp_path):
    return Cell(tmp_path)


def region(frame, position, link="hook"):
    ball = {"primitives": [{"type": 2, "dimensions": [1e-3]}], "primitive_poses": [pose(position)]}
    item = {"header": {"frame_id": frame}, "link_name": link, "constraint_region": ball}
    return {"position_constraints": [item]}


def turned(frame, link, orientation, tolerances, parameterization):
    keys = [f"absolute_{axis}_axis_tolerance" for axis in "xyz"]
    item = {"header": {"frame_id": frame}, "link_name": link, "parameterization": parameterization}
    item["orientation"] = [*map(float, orientation)]
    return {"orientation_constraints": [item | dict(zip(keys, tolerances, strict=True))]}


@pytest.mark.parametrize(
    ("constraints", "goal"),
    [
        ([joint("slew", 1, 0.5, 0.5)], [1, 0]),
        ([joint("slew", 1, 0.5, 0.5), joint("slew", 1.4, 0.1, 0.1)], [1.3, 0]),
        ([joint("slew", 2.01, 0.1, 0.1)], [2, 0]),
        ([joint("slew", 1, math.inf, 1.7976931348623157e308)], [1, 0]),
        ([joint("slew", 1), joint("rail", 0.01, 0.02, 0)], [1, 0]),
        ([joint("slew", 1), joint("other_claw", -0.06)], [1, 0]),
        ([joint("swivel", 6)], [0, 6 - math.tau]),
        ([joint("swivel", 3.1, 0.2, 0.2), joint("swivel", -3.1, 0, 0)], [0, -3.1]),
    ],
)
def test_a_goal_of_joints(cell, constraints, goal):
    assert cell.read(goal={"joint_constraints": constraints}).goal == pytest.approx(goal)


@pytest.mark.parametrize(
    ("constraints", "words"),
    [
        ([joint("slew", 1, 0.1, 0.1), joint("slew", 1.5)], "no value of 'slew' meets all"),
        ([joint("rail", 0.5, 0.1, 0.1)], "'rail' is not a planned joint"),
        ([joint("other_claw", -0.02)], "'other_claw' mimics 'claw'"),
        ([joint("slew", 1, -0.1)], "must not be negative"),
        ([joint("drive/x", 1)], "variable of the virtual joint"),
        ([{"joint_name": "slew", "position": 1, "tolerance": 1}], "unknown key 'tolerance'"),
    ],
)
@pytest.mark.parametrize("beside", [{}, region("foot", (0, 1, 0))])
def test_joint_constraints_that_cannot_hold_are_refused(cell, constraints, words, beside):
    with pytest.raises(InputError, match=f"request.yaml: goal_constraints: .*{words}"):
        cell.read(robot=cell.robot("planar"), goal={"joint_constraints": constraints, **beside})


def test_all_joint_constraints_beside_a_pose_hold(cell):
    constraints = [joint("swivel", 1, 0.1, 0.1), joint("swivel", 0, 2, 2), joint("rail", 0)]
    goal = region("foot", (0, 1, 0)) | {"joint_constraints": constraints}
    slew, swivel = mlsbmp.plan(cell.read(goal=goal)).path[-1]
    assert slew == pytest.approx(math.pi / 2, abs=1e-3)
    assert 0.9 <= swivel <= 1.1


def test_two_goals_in_one_keep_the_ranges_of_both():
    both = Conditions((), {"a": (0, 2)}) & Conditions((), {"a": (1, 3), "b": (0, 1)})
    assert both.joints == {"a": (1, 2), "b": (0, 1)}


@pytest.mark.parametrize(
    ("frame", "position"), [("map", (3, 1, 0)), ("foot", (1, 1, 0)), ("cab", (0, 1, 0))]
)
def test_a_region_is_where_the_start_has_its_frame(cell, frame, position):
    start = joints(rail=1, slew=0, swivel=0) | base((2, 0, 0))
    problem = cell.read(robot=cell.robot("planar"), start=start, goal=region(frame, position))
    assert problem.goal[0] == pytest.approx(math.pi / 2, abs=1e-3)


def test_a_region_that_moves_with_the_plan_is_refused(cell):
    with pytest.raises(InputError, match="'jib' moves with the joint 'slew', which is planned"):
        cell.read(goal=region("jib", (1, 0, 0)))


@pytest.mark.parametrize("parameterization", [0, 1])
def test_orientation_constraints_decide_as_moveits(cell, parameterization):
    robot, rng = Robot.from_urdf(demo.URDF, demo.SRDF, "arm"), np.random.default_rng(0)
    middle, tolerances = np.array([0.3, 0.6, 0.2, 1.4, 0.1, 0.5, 0.4]), [0.1, 0.6, 0.3]
    header = Rotation.from_rotvec([0.4, -0.9, 0.6])
    wanted = Rotation.from_matrix(robot.link_poses(middle)["hand"][:3, :3])
    in_header = header.inv() * wanted
    problem = cell.read(
        robot=robot,
        scene={"fixed_frame_transforms": [fixed("desk", "base", (0, 0, 0), header.as_quat())]},
        start=joints(dict(zip(robot.joint_names, middle.tolist(), strict=True))),
        goal={"joint_constraints": [joint("joint1", 0.3)]},
        path_constraints=turned("desk", "hand", in_header.as_quat(), tolerances, parameterization),
    )

    def moveit_accepts(state):
        error = wanted.inv() * Rotation.from_matrix(robot.link_poses(state)["hand"][:3, :3])
        angles = in_header.apply(error.as_rotvec()) if parameterization else error.as_euler("XYZ")
        return bool((abs(angles) < tolerances).all())

    states = middle + rng.normal(0, 0.12, (200, 7))
    verdicts = [moveit_accepts(state) for state in states]
    assert 20 < sum(verdicts) < 180
    assert [problem.constraint(state) for state in states] == verdicts


def test_a_goals_rotation_vector_is_free_about_the_headers_axis(cell):
    # With the swivel at a quarter turn, the hook's y axis is the foot's z axis.
    upright = Rotation.from_euler("x", math.pi / 2).as_quat()
    goal = region("foot", (0, 1, 0)) | turned("foot", "hook", upright, [0.01, 0.01, 3.14], 1)
    assert cell.read(goal=goal).goal == pytest.approx([math.pi / 2, math.pi / 2], abs=0.02)


@pytest.mark.parametrize(("axes", "kept"), [((0, 0, 0, 1), True), (None, False)])
def test_the_proof_follows_the_axes_of_the_tolerances(cell, axes, kept):
    upright = Rotation.from_euler("x", math.pi / 2).as_quat()
    limit = Orientation("hook", upright, (0.01, 0.01, 3.14), True, axes=axes)
    path = [[0, math.pi / 2], [1.5, math.pi / 2]]
    fault = mlsbmp.check(cell.robot(group="boom"), mlsbmp.Scene(), path, constraint=limit)
    assert (fault is None) == kept


def test_euler_tolerances_on_a_turned_load_are_refused(cell):
    load = attached(balls("cup", "hook", (0.2, 0, 0), pose=pose((0, 0, 0), (0.6, 0, 0, 0.8))))
    along = turned("foot", "cup", (0.6, 0, 0, 0.8), [0.1, 0.1, 3.14], 0)
    with pytest.raises(InputError, match="use the parameterization rotation_vector"):
        cell.read(start=START | load, path_constraints=along)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"planner_id": "LIN"}, "planner_id 'LIN' prescribes the shape"),
        ({"path_constraints": region("foot", (0, 1, 0))}, "position_constraints are not supported"),
        ({"trajectory_constraints": {"constraint": [{}]}}, "unknown key 'constraint'"),
        ({"trajectory_constraints": {"constraints": [{}]}}, "trajectory_constraints: are not"),
    ],
)
def test_what_shapes_the_path_is_never_skipped(cell, fields, words):
    with pytest.raises(InputError, match=f"request.yaml: .*{words}"):
        cell.read(**fields)


@pytest.mark.parametrize(
    "make",
    [
        lambda: Orientation(None, (0, 0, 0, 1), (1, 1, 1)),
        lambda: Orientation("hook", (0, 0, 0, 1), (1, 1, 1), axes=(0, 0, 1)),
        lambda: mlsbmp.Upright(["hook"], (0, 0, 1)),
        lambda: mlsbmp.Straight(["hook"], (0, 0, 1)),
        lambda: PoseGoal(["hook"], (0, 0, 1)),
        lambda: Problem.from_moveit(Robot.from_urdf(demo.URDF), demo.REQUEST, demo.SCENE),
    ],
)
def test_careless_arguments_are_refused(make):
    with pytest.raises(InputError):
        make()


def test_an_orientations_axes_count_in_its_fingerprint_only_where_they_are_given():
    stored = "dae9f0790c6bbb666fcbf0c4d6e452b6"  # By 0.7.0.
    limit = Orientation("hook", (0, 0, 0, 1), (1, 1, 1), True)
    assert fingerprint(limit) == stored
    assert fingerprint(replace(limit, axes=(1, 0, 0, 0))) != fingerprint(limit)
