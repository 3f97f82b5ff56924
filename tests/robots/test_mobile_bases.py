"""Planar and floating joints, and the weights of joints."""

import math
import pickle

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import mlsbmp
from crane import URDF, Cell, balls, base, joint, joints
from mlsbmp import InputError, PoseGoal, Problem, Robot, Scene, demo
from mlsbmp.cli.main import main
from mlsbmp.testing import judge

BASE = ["drive/x", "drive/y", "drive/theta"]
WHOLE = '<group name="whole"><joint name="drive"/><group name="boom"/></group>'
BOX = '<collision><geometry><box size="0.4 0.4 0.4"/></geometry></collision>'


def cart(kind, inside='<axis xyz="0 0 1"/>', srdf=None, **options):
    text = f"""<robot name="cart"><link name="floor"/><link name="cart">{BOX}</link>
    <joint name="drive" type="{kind}"><parent link="floor"/><child link="cart"/>
    <origin xyz="0 0 1"/>{inside}</joint></robot>"""
    return Robot.from_urdf(text, srdf and f'<robot name="cart">{srdf}</robot>', **options)


@pytest.fixture
def cell(tmp_path):
    return Cell(tmp_path)


@pytest.fixture(scope="module")
def mobile_arm():
    root = Robot.from_urdf(demo.URDF, demo.SRDF).skeleton.urdf.root
    more = f'<virtual_joint name="drive" type="planar" parent_frame="odom" child_link="{root}"/>'
    more += '<group name="whole"><joint name="drive"/><group name="arm"/></group>'
    srdf = demo.SRDF.read_text().replace("<group ", more + "<group ", 1)
    return Robot.from_urdf(demo.URDF, srdf, "whole")


def through_a_door(robot, width=1.0):
    scene = Scene()
    for side in (-1, 1):
        scene.add_box("wall", (0.1, 20, 3), (3, 1.2 + side * (10 + width / 2), 0))
    rest = [0, 0.6, 0, 1.2, 0, 0.8, 0]
    return Problem.for_arm(robot, scene, [0, 0, 0, *rest], [6, 0, 0, *rest])


def test_a_planar_joint_has_moveits_variables_and_transform():
    robot = cart("planar")
    pose = robot.link_poses([2, 3, math.pi / 2])["cart"]
    assert robot.joint_names == BASE
    assert pose[:3] == pytest.approx(np.array([[0, -1, 0, 2], [1, 0, 0, 3], [0, 0, 1, 1]]))


def test_a_planar_joint_moves_across_its_axis():
    pose = cart("planar", '<axis xyz="0 1 0"/>').link_poses([2, 3, 1])["cart"]
    assert (pose[1, 3], pose[1, 1]) == pytest.approx((0, 1))
    assert math.dist(pose[:3, 3], (0, 0, 1)) == pytest.approx(math.hypot(2, 3))


def test_a_floating_joint_has_a_position_and_yaw_pitch_and_roll():
    pose = cart("floating", "").link_poses([1, 2, 3, 0.4, 0.5, 0.6])["cart"]
    assert pose[:3, 3] == pytest.approx([1, 2, 4])
    assert pose[:3, :3] == pytest.approx(Rotation.from_euler("ZYX", [0.4, 0.5, 0.6]).as_matrix())


@pytest.mark.parametrize("pitch", [0.3, math.pi / 2, -math.pi / 2])
def test_a_posture_gives_a_floating_joint_a_quaternion(pitch):
    turn = Rotation.from_euler("ZYX", [2, pitch, -1])
    value = " ".join(map(str, [1, 2, 3, *turn.as_quat()]))
    srdf = f'<group_state name="up" group="all"><joint name="drive" value="{value}"/></group_state>'
    assert cart("floating", "", srdf).link_poses("up")["cart"][:3, :3] == pytest.approx(
        turn.as_matrix()
    )


def test_the_limits_of_a_planar_joint_bound_its_translation_and_speed():
    robot = cart("planar", '<axis xyz="0 0 1"/><limit lower="-2" upper="3" velocity="0.5"/>')
    assert [*robot.ranges.values()] == [(-2, 3), (-2, 3), (-math.inf, math.inf)]
    assert robot.weights.tolist() == [2, 2, 2]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: cart("planar", ""), 'add <axis xyz="0 0 1"/>'),
        (lambda: cart("floating", '<mimic joint="other"/>'), "cannot mimic"),
        (lambda: cart("planar", limits={"joint_limits": {"drive": {}}}), "limits of each: drive/x"),
        (lambda: cart("planar", weights="sped"), "weights: unknown rule 'sped'"),
        (lambda: cart("planar", weights=[1, 1]), "must have 3 values"),
        (lambda: cart("planar", weights={"drive/x": 0}), "at least 1e-6"),
        (lambda: cart("planar", weights="speed").weights, "velocity limit for drive/x"),
        (
            lambda: cart(
                "planar",
                srdf='<joint_property joint_name="drive" property_name="motion_model" '
                'value="diff_drive"/>',
            ),
            "motion_model 'diff_drive'",
        ),
    ],
)
def test_what_cannot_be_followed_is_refused(make, words):
    with pytest.raises(InputError, match=words):
        make()


def test_a_virtual_joint_is_planned_only_when_it_is_asked_for(cell):
    robot = cell.robot("planar", WHOLE)
    assert not {*BASE} & {*robot.joint_names, *robot.using("boom").joint_names}
    assert robot.using("whole").joint_names == [*BASE, "slew", "swivel"]
    assert robot.using(joints=["drive", "slew"]).joint_names == [*BASE, "slew"]
    assert cell.robot("planar", WHOLE, group="whole").joint_names == [*BASE, "slew", "swivel"]
    passive = cell.robot("planar", WHOLE + '<passive_joint name="drive"/>', group="whole")
    assert passive.joint_names == ["slew", "swivel"]


def test_a_held_base_places_the_arm_with_its_load_and_limits(cell):
    robot = cell.robot("planar", group="boom", limits={"drive/x": (0, 9)})
    robot = robot.carrying(Scene().add_sphere("ball", 0.1), "hook")
    moved = pickle.loads(pickle.dumps(robot.using(held={"drive/x": 5})))
    shift = moved.link_poses([0, 0])["ball"] - robot.link_poses([0, 0])["ball"]
    assert shift[:3, 3] == pytest.approx([5, 0, 0])
    assert moved.ranges["drive/x"] == (0, 9)


def test_a_request_for_the_whole_robot_is_in_the_planning_frame_and_its_workspace(cell):
    problem = cell.read(
        balls("ball", "map", (7, 8, 0)),
        robot=cell.robot("planar", WHOLE),
        group_name="whole",
        start=joints(slew=0, swivel=0) | base((1, 2, 0), (0, 0, 1, 0)),
        goal={"joint_constraints": [joint("drive/x", 4)]},
        workspace_parameters={"min_corner": [-5, -6, -1], "max_corner": {"x": 5, "y": 6, "z": 1}},
    )
    assert problem.start == pytest.approx([1, 2, math.pi, 0, 0])
    assert problem.goal == pytest.approx([4, 2, math.pi, 0, 0])
    assert problem.scene.bodies[0].pose[:3, 3] == pytest.approx([7, 8, 0])
    assert problem.robot.bounds[:2].tolist() == [[-5, 5], [-6, 6]]


def test_a_floating_base_starts_at_the_quaternion_of_its_request(cell):
    turn = Rotation.from_euler("ZYX", [0.4, 0.5, 0.6]).as_quat()
    start = joints(slew=0, swivel=0) | base((1, 2, 3), turn)
    problem = cell.read(robot=cell.robot("floating", WHOLE), group_name="whole", start=start)
    assert problem.start == pytest.approx([1, 2, 3, 0.4, 0.5, 0.6, 0, 0])


def test_weights_are_by_speed_if_all_joints_have_one_and_else_by_reach(mobile_arm):
    assert mobile_arm.using("arm").weights.tolist() == [1] * (len(mobile_arm.bounds) - 3)
    assert mobile_arm.weights[:2].tolist() == [1, 1]
    assert mobile_arm.weights[2] > mobile_arm.weights[-1]
    timed = mobile_arm.using(limits={name: {"max_velocity": 0.5} for name in BASE})
    assert timed.weights == pytest.approx(1 / timed.motion_limits.velocity)
    assert timed.using(weights={"drive/y": 7}).weights[:2].tolist() == [2, 7]


def test_the_arm_keeps_still_while_the_base_drives_through_a_door(mobile_arm):
    problem = through_a_door(mobile_arm, width=0.5)
    results = [mlsbmp.plan(problem, seed=seed, iterations=10**6) for seed in range(20)]
    travels = [np.abs(np.diff(result.path[:, 3:], axis=0)).sum() for result in results]
    assert np.median(travels) < 0.1
    assert judge(problem, results[0]) is None
    steps = np.diff(results[0].path * mobile_arm.weights, axis=0)
    assert results[0].cost == pytest.approx(np.linalg.norm(steps, axis=1).sum())


@pytest.mark.parametrize("far", [0, 100, -7000])
@pytest.mark.parametrize("held", [False, True])
def test_a_base_far_from_the_origin_is_checked_as_finely(far, held):
    robot, state = cart("planar"), [far + 1.3, -far, 0]
    if held:
        robot, state = robot.using(held=dict(zip(BASE[:2], state, strict=False))), [0]
    for gap in (3e-4, -3e-4):
        scene = Scene().add_box("wall", (1, 4, 4), (far + 2 + gap, -far, 1))
        scene.add_sphere("bump", 0.1, (far + 1.3, -far, 1)).allow("bump", "cart")
        problem = pickle.loads(pickle.dumps(Problem.for_arm(robot, scene, state, state)))
        assert mlsbmp.plan(problem).solved == (gap > 0)
        assert (mlsbmp.check(robot, scene, [state]) is None) == (gap > 0)


def test_a_robot_far_from_the_origin_reaches_a_pose_and_is_erased_from_a_cloud(mobile_arm):
    start = np.array([500, 300, 1, *[0.3] * 7])
    hand = mobile_arm.link_poses(start)["hand"][:3, 3]
    points = np.vstack([hand, np.linspace((502, 299, 0.2), (502, 301, 0.2), 100)])
    scene = Scene().add_cloud("cloud", points, robot=mobile_arm, state=start)
    problem = Problem.for_arm(mobile_arm, scene, start, PoseGoal("hand", np.add(hand, (4, 0, 0))))
    result = mlsbmp.plan(problem)
    driven = start + 4 * np.eye(10)[0]
    assert result.path[-1] == pytest.approx(driven, abs=0.5)
    assert problem.space.distance(start, result.path[-1]) < problem.space.distance(start, driven)
    assert len(result.path) > 2 and judge(problem, result) is None


def test_a_pose_out_of_the_arms_reach_is_reached_by_driving_and_can_be_timed(mobile_arm):
    start, link = through_a_door(mobile_arm), mobile_arm.skeleton.bodies[-1].name
    problem = Problem.for_arm(mobile_arm, start.scene, start.start, PoseGoal(link, (8, -1, 0.5)))
    result = mlsbmp.plan(problem)
    assert mobile_arm.link_poses(result.path[-1])[link][:3, 3] == pytest.approx(
        (8, -1, 0.5), abs=2e-3
    )
    trajectory = mlsbmp.time_path(problem, result, velocity=1, acceleration=2)
    assert mlsbmp.check(mobile_arm, problem.scene, trajectory) is None


@pytest.mark.parametrize("planner", ["informed-rrtstar", "lazy-prm", "clearance-rrt"])
@pytest.mark.parametrize("dear", [0, 1])
def test_planners_take_the_way_that_is_cheap_by_the_weights(planner, dear):
    """Round a block, one way is far in x and the other far in y."""
    weights = np.roll([6, 1], dear).tolist()
    robot = cart(
        "planar", joints=BASE[:2], limits=dict.fromkeys(BASE[:2], (-5, 5)), weights=weights
    )
    scene = (
        Scene()
        .add_box("across", (5, 0.2, 1), (-1.5, 0, 1))
        .add_box("along", (0.2, 5, 1), (0, -1.5, 1))
    )
    problem = Problem.for_arm(robot, scene, (-1, -1), (1.5, 1.5))
    path = min(
        (mlsbmp.plan(problem, planner, seed=k, iterations=2000) for k in range(8)),
        key=lambda r: r.cost,
    ).path
    assert path[:, dear].min() > -1.5
    assert path[:, 1 - dear].min() < -4


def test_the_command_line_plans_and_checks_a_base(cell, capsys):
    cell.robot("planar", WHOLE)
    scene = cell.write(
        "scene.yaml", {"world": {"collision_objects": [balls("ball", "map", (3, 0, 0))]}}
    )
    files = [f"--robot={URDF}", f"--srdf={cell.folder}/crane.srdf", f"--scene={scene}"]
    query = ["--group=whole", "--start=0,0,0,0,0", "--goal=6,0,0,0,0", "--joint-weights=slew=3"]
    assert main(["plan", *files, *query, f"--out={cell.folder}/path.json"]) == 0
    assert main(["check", f"{cell.folder}/path.json", *files]) == 0
