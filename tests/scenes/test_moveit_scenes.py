"""Where MoveIt's messages put the robot and the objects. The values follow moveit2's source."""

import math

import pytest

import mlsbmp
from crane import URDF, Cell, attached, balls, base, fixed, joints, places, pose
from mlsbmp import InputError, Robot
from mlsbmp.scenes.moveit import read_scene_alone

LEFT = (0, 0, math.sqrt(0.5), math.sqrt(0.5))  # A quarter turn about z.
START = joints(slew=0, swivel=0)


@pytest.fixture
def cell(tmp_path):
    return Cell(tmp_path)


def frames(*transforms):
    return {"fixed_frame_transforms": list(transforms)}


@pytest.mark.parametrize(
    ("virtual", "frame", "transforms", "place"),
    [
        (None, "world", [], [1, 0, 0]),
        (None, "/foot", [], [1, 0, 0]),
        (None, "world", [fixed("world", "foot", (0, 0, -1), LEFT)], [0, 1, -1]),
        (None, "desk", [fixed("/desk", "world", (0, 2, 0))], [1, 2, 0]),
        (None, "desk", [fixed("desk", "foot", (0, y, 0)) for y in (2, 3)], [1, 3, 0]),
        (None, "foot", [fixed("foot", "foot", (0, 2, 0))], [1, 0, 0]),
        (None, "world", [fixed("world", "unused", (0, 2, 0))], [1, 0, 0]),
        ("fixed", "map", [], [1, 0, 0]),
        ("fixed", "map", [fixed("map", "foot", (0, 2, 0))], [1, 2, 0]),
        ("planar", "world", [fixed("world", "map", (0, 2, 0))], [1, 2, 0]),
    ],
)
def test_fixed_frames(cell, virtual, frame, transforms, place):
    robot = cell.robot(virtual)
    problem = cell.read(balls("a", frame, (1, 0, 0)), robot=robot, scene=frames(*transforms))
    assert places(problem) == [place]


@pytest.mark.parametrize(
    ("virtual", "frame", "transforms"),
    [
        (None, "desk", [fixed("foot", "desk", (0, 2, 0))]),
        (None, "world", [fixed("foot", "world", (0, 2, 0))]),
        (None, "world", [fixed("world", "cab", (0, 2, 0))]),
        (None, "desk", [fixed("world", "foot", (0, 2, 0)), fixed("desk", "world", (1, 0, 0))]),
        ("planar", "desk", [fixed("desk", "foot", (0, 2, 0))]),
    ],
)
def test_a_frame_whose_transform_moveit_drops_is_refused(cell, virtual, frame, transforms):
    with pytest.raises(
        InputError, match=f"scene.yaml: object 'a': frame '{frame}' .* MoveIt drops"
    ):
        cell.read(
            balls("a", frame, (1, 0, 0)), robot=cell.robot(virtual), scene=frames(*transforms)
        )


def test_an_obstacles_id_hides_a_fixed_frame(cell):
    objects = balls("desk", "foot", (0, 5, 0)), balls("a", "desk", (1, 0, 0))
    assert places(cell.read(*objects, scene=frames(fixed("desk", "foot"))))[1] == [1, 5, 0]


def test_an_obstacle_is_placed_by_a_subframe(cell):
    tray = balls("a/b", "foot", (0, 5, 0), subframe_names=["c"], subframe_poses=[pose((0, 0, 1))])
    assert places(cell.read(tray, balls("d", "a/b/c", (1, 0, 0))))[1] == [1, 5, 1]


def test_an_obstacle_stays_where_the_scenes_state_has_its_link(cell):
    scene = {"robot_state": joints(rail=1, slew=math.pi / 2)}
    assert places(cell.read(balls("a", "jib", (2, 0, 0)), scene=scene)) == [[1, 2, 0]]


def test_an_obstacle_is_placed_by_a_load(cell):
    state = joints(rail=0, slew=0, swivel=0) | attached(balls("bag", "hook", (0, 0, -1)))
    problem = cell.read(balls("a", "bag", (0, 1, 0)), scene={"robot_state": state})
    assert places(problem) == [[1, 1, -1]]


def test_a_links_frame_needs_its_joints(cell):
    with pytest.raises(InputError, match="'jib' moves with the joint 'slew'"):
        cell.read(balls("a", "jib", (2, 0, 0)), scene={"robot_state": joints(rail=1)})


@pytest.mark.parametrize(
    ("virtual", "state", "place"),
    [
        ("floating", base((1, 0, 1), LEFT), [0, -2, -1]),
        ("floating", base((1, 0, 1), LEFT, frame="/map"), [0, -2, -1]),
        ("planar", base((1, 0, 1), LEFT), [0, -2, 0]),
        ("planar", base((1, 0, 0), [-x for x in LEFT]), [0, -2, 0]),
        ("planar", base((1, 0, 0), (0, 0, -1, 0)), [-2, 0, 0]),
        ("planar", base((1, 0, 0), (0.6, 0, 0, 0.8)), [2, 0, 0]),
        ("planar", joints({"drive/x": 1, "drive/theta": math.pi / 2}), [0, -2, 0]),
        ("floating", joints({"drive/trans_z": 1, "drive/rot_z": 1, "drive/rot_w": 0}), [-3, 0, -1]),
        ("planar", joints({"drive/x": 9}) | base((1, 0, 0)), [2, 0, 0]),
        ("fixed", base(), [3, 0, 0]),
    ],
)
@pytest.mark.parametrize("given_by", ["scene", "request"])
def test_the_virtual_joint_places_the_base(cell, virtual, state, place, given_by):
    if given_by == "scene":
        messages = {"scene": {"robot_state": state}}
    else:
        messages = {"scene": {"robot_state": START}, "start": state}
    problem = cell.read(balls("a", "map", (3, 0, 0)), robot=cell.robot(virtual), **messages)
    assert places(problem) == [place]


def test_a_start_changes_one_variable_of_the_base(cell):
    problem = cell.read(
        balls("a", "map", (3, 0, 0)),
        robot=cell.robot("planar"),
        scene={"robot_state": base((1, 1, 0))},
        start=joints({"drive/y": 2}, slew=0, swivel=0),
    )
    assert places(problem) == [[2, -2, 0]]


def test_obstacles_do_not_follow_the_base_to_the_start(cell):
    problem = cell.read(
        balls("a", "foot", (3, 0, 0)),
        robot=cell.robot("planar"),
        scene={"robot_state": base((0, 1, 0))},
        start=START | base((2, 0, 0)),
    )
    assert places(problem) == [[1, 1, 0]]


def test_without_an_srdf_the_state_names_the_worlds_frame(cell):
    start = START | base((1, 0, 0), frame="odom")
    problem = cell.read(balls("a", "odom", (3, 0, 0)), robot=Robot.from_urdf(URDF), start=start)
    assert places(problem) == [[2, 0, 0]]


MISPLACING = pytest.mark.parametrize(
    ("virtual", "state", "words"),
    [
        (None, base((1, 0, 0)), "moves the base"),
        ("fixed", base((1, 0, 0)), "moves the base"),
        ("planar", base(frame="desk"), "given in the frame 'desk'"),
        ("planar", base(frame="dsek"), "unknown frame 'dsek'"),
        ("planar", {"multi_dof_joint_state": {"transform": []}}, "unknown key 'transform'"),
        (None, joints({"drive/x": 1}), "unknown variable .* 'drive/x'"),
        ("planar", joints({"drive/trans_x": 1}), "unknown variable .* 'drive/trans_x'"),
        ("planar", joints({"drive/yaw": 1}), "unknown variable .* 'drive/yaw'"),
        ("floating", joints({"drive/rot_z": 1}), "not a unit quaternion"),
        (None, joints(Rail=1, slew=0, swivel=0), "unknown joint 'Rail', and lacks 'rail'"),
    ],
)
DESK = frames(fixed("desk", "map", (0, 1, 0)))


@MISPLACING
def test_a_start_that_could_misplace_the_robot_is_refused(cell, virtual, state, words):
    with pytest.raises(InputError, match=f"request.yaml: start_state: .*{words}"):
        cell.read(robot=cell.robot(virtual), scene=DESK | {"robot_state": START}, start=state)


@MISPLACING
def test_a_scenes_state_that_could_misplace_the_robot_is_refused(cell, virtual, state, words):
    with pytest.raises(InputError, match=f"scene.yaml: robot_state: .*{words}"):
        cell.read(robot=cell.robot(virtual), scene=DESK | {"robot_state": state})


@MISPLACING
def test_a_scenes_state_is_checked_without_a_request_too(cell, virtual, state, words):
    file = cell.write("scene.yaml", {"world": {}, "robot_state": state, **DESK})
    with pytest.raises(InputError, match=f"scene.yaml: robot_state: .*{words}"):
        read_scene_alone(cell.robot(virtual), file, {}, None)


def test_without_a_request_the_scenes_state_is_the_start(cell):
    state = joints(rail=1, slew=0.5, claw=0.03) | base((1, 0, 0))
    world = {"collision_objects": [balls("a", "map", (3, 0, 0))]}
    file = cell.write("scene.yaml", {"world": world, "robot_state": state})
    robot = cell.robot("planar", group="boom", held=(held := {"claw": 0.09}))
    robot, scene, start = read_scene_alone(robot, file, held, None)
    assert start.tolist() == [0.5, 0]
    assert robot.held == {"rail": 1, "claw": 0.09}
    assert scene.bodies[0].pose[:3, 3].tolist() == [2, 0, 0]


def test_a_whole_state_may_name_joints_that_the_robot_lacks(cell):
    start = joints(rail=1, slew=0, swivel=0, claw=0.05, wheel=3)
    assert cell.read(robot=cell.robot("planar"), start=start).robot.held["rail"] == 1


@pytest.mark.parametrize(
    ("start", "slew"),
    [({}, 0.5), (joints(slew=-1), -1), (joints(slew=-1) | {"is_diff": True}, -1)],
)
def test_the_start_is_laid_over_the_scenes_state(cell, start, slew):
    problem = cell.read(scene={"robot_state": joints(rail=1, slew=0.5, swivel=2)}, start=start)
    assert problem.start.tolist() == [slew, 2]
    assert problem.robot.held["rail"] == 1


def test_a_planned_joint_needs_a_start(cell):
    with pytest.raises(InputError, match=r"start_state: .* lacks the joints \['swivel'\]"):
        cell.read(start=joints(slew=0))


@pytest.mark.parametrize(("held", "value"), [({}, 0.06), ({"claw": 0.02}, 0.02)])
def test_an_unnamed_joint_is_at_mid_range_unless_the_user_holds_it(cell, held, value):
    problem = cell.read(robot=cell.robot(group="boom", held=held))
    assert problem.robot.held == pytest.approx({"rail": 0, "claw": value})


def test_a_held_joint_is_where_it_reads_though_past_its_limit(cell):
    assert cell.read(start=joints(rail=2.001, slew=0, swivel=0)).robot.held["rail"] == 2.001


@pytest.mark.parametrize(
    "claws", [{"claw": 0.04, "other_claw": -0.0402}, {"other_claw": -0.1, "claw": 0.04}]
)
def test_a_mimic_joint_follows_its_driver(cell, claws):
    assert cell.read(start=joints(claws, slew=0, swivel=0)).robot.held["claw"] == 0.04


@pytest.mark.parametrize("claws", [{"claw": 0.04, "other_claw": -0.1}, {"other_claw": -0.1}])
def test_a_mimic_joint_apart_from_its_driver_is_refused(cell, claws):
    with pytest.raises(InputError, match=r"'other_claw' is at -0\.1, but it mimics 'claw'"):
        cell.read(start=joints(claws, slew=0, swivel=0))


@pytest.mark.parametrize("spelling", [True, "True", 1, "yes"])
def test_a_scene_of_changes_is_refused(cell, spelling):
    with pytest.raises(InputError, match=r"scene\.yaml: has is_diff"):
        cell.read(scene={"is_diff": spelling})


PAIR = balls("a", "foot", (1, 0, 0), (2, 0, 0), pose=pose((0, 0, 5)))


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (balls("a", "foot", (3, 0, 0)), [[3, 0, 0]]),
        ({"id": "a", "operation": 1}, []),
        ({"operation": "\x01"}, []),
        ({"operation": b"\x01"}, []),
        ({"id": "a", "operation": "MOVE", "pose": pose((0, 0, 7), LEFT)}, [[0, 1, 7], [0, 2, 7]]),
        (balls("a", "foot", (3, 0, 0), (4, 0, 0), operation=3), [[3, 0, 0], [4, 0, 0]]),
        (
            balls("a", "foot", (3, 0, 0), (4, 0, 0), operation=2),
            [[1, 0, 5], [2, 0, 5], [3, 0, 5], [4, 0, 5]],
        ),
        (
            balls("a", "foot", (3, 0, 0), operation=2, pose=pose((0, 0, 5))),
            [[1, 0, 5], [2, 0, 5], [3, 0, 5]],
        ),
        (balls("b", "foot", (3, 0, 0), operation=2), [[1, 0, 5], [2, 0, 5], [3, 0, 0]]),
    ],
)
def test_operations_on_an_obstacle(cell, change, expected):
    assert places(cell.read(PAIR, change)) == expected


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (balls("a", "foot", (3, 0, 0), operation=2), "a pose that MoveIt would drop"),
        (balls("a", "foot", (3, 0, 0), operation=3), "moves 1 shapes, but has 2"),
        ({"id": "b", "operation": 3}, "no object before it has its id"),
        ({"id": "a", "operation": 4}, "unknown operation"),
        (balls("b", "foot", (3, 0, 0), pose={"orientation": {"z": 1}}), "has no w"),
    ],
)
def test_a_faulty_operation_is_refused(cell, change, words):
    with pytest.raises(InputError, match=f"scene.yaml: object '.': .*{words}"):
        cell.read(PAIR, change)


def test_spare_dimensions_are_skipped(cell):
    can = balls("a", "foot", (3, 0, 0), primitives=[{"type": 3, "dimensions": [0.4, 0.1, 0]}])
    assert cell.read(can).scene.bodies[0].shape.half == (0.1, 0.1, 0.2)


@pytest.mark.parametrize("given_by", ["scene", "request"])
def test_a_load_meets_the_obstacle_of_its_name(cell, given_by):
    state = START | attached(balls("bag", "hook", (0.5, 0, 0)))
    messages = {"scene": {"robot_state": state}} if given_by == "scene" else {"start": state}
    problem = cell.read(balls("bag", "foot", (0, 1.5, 0)), **messages)
    assert mlsbmp.check(problem.robot, problem.scene, [[0, 0], [1, 0]]) is None
    assert mlsbmp.check(problem.robot, problem.scene, [[0, 0], [2, 0]]).bodies == ("bag", "bag")


@pytest.mark.parametrize(("given_by", "tip"), [("scene", [1.5, 0, 1]), ("request", [1, 0, 1])])
def test_only_in_a_scene_is_a_single_shapes_pose_that_of_its_load(cell, given_by, tip):
    tips = {"subframe_names": ["tip"], "subframe_poses": [pose((0, 0, 1))]}
    state = START | attached(balls("bag", "hook", (0.5, 0, 0), **tips))
    messages = {"scene": {"robot_state": state}} if given_by == "scene" else {"start": state}
    links = cell.read(**messages).robot.link_poses([0, 0])
    assert links["bag/tip"][:3, 3] == pytest.approx(tip)


def test_a_load_is_grasped_where_the_scene_has_the_base(cell):
    state = joints(rail=1, slew=0) | base((0, 3, 0)) | attached(balls("bag", "map", (2, 3, -1)))
    problem = cell.read(
        robot=cell.robot("planar"),
        scene={"robot_state": state},
        start=joints(rail=0, slew=1, swivel=1) | base((5, 5, 0)),
    )
    assert problem.robot.loads["bag"].pose[:3, 3] == pytest.approx([0, 0, -1])


@pytest.mark.parametrize(
    ("messages", "words"),
    [
        ({"start": START | attached(balls("bag", "", (0, 0, 0)))}, "has no header.frame_id"),
        ({"start": attached(balls("bag", "hook", (0, 0, 0)))}, "set is_diff"),
        ({"start": START | attached({"id": "bag", "operation": 3})}, "'move' is not supported"),
        ({"start": START | attached({"operation": 1}, "hock")}, "unknown link 'hock'"),
        (
            {"scene": {"robot_state": attached(balls("bag", "hook", (0, 0, 0), operation=2))}},
            "'append' is not supported",
        ),
    ],
)
def test_a_faulty_load_is_refused(cell, messages, words):
    with pytest.raises(InputError, match=words):
        cell.read(**messages)


def matrix(*names, allowed=False, **defaults):
    rows = [{"enabled": [allowed] * len(names)} for _ in names]
    entries = {"entry_names": list(names), "entry_values": rows}
    entries |= {"default_entry_names": [*defaults], "default_entry_values": [*defaults.values()]}
    return {"allowed_collision_matrix": entries}


@pytest.mark.parametrize(
    ("scene", "exempt"),
    [
        (matrix("foot", "jib"), False),
        (matrix(jib=False), False),
        (matrix(jib=True, foot=False), False),
        (matrix("foot", "jib", jib=True), False),
        (matrix("foot", "jib", allowed=True, jib=False), True),
        (matrix("foot", "hook"), True),
    ],
)
def test_the_matrix_overrules_the_srdf_where_it_speaks(cell, scene, exempt):
    robot = cell.robot(srdf='<disable_collisions link1="foot" link2="jib"/>')
    assert ({"foot", "jib"} in cell.read(robot=robot, scene=scene).robot.exempt) == exempt


def test_the_matrix_overrules_a_guess(cell):
    ball = '<sphere radius="3"/>'  # The foot then touches the jib in every state.
    urdf = cell.write("wide.urdf", URDF.read_text().replace('<box size="0.1 0.1 0.1"/>', ball))
    robot = Robot.from_urdf(urdf, joints=["slew", "swivel"])
    assert mlsbmp.plan(cell.read(robot=robot))
    assert (
        mlsbmp.plan(cell.read(robot=robot, scene=matrix("foot", "jib"))).status == "invalid_start"
    )


def test_the_users_exemptions_stand_against_the_matrix(cell):
    robot = cell.robot(exempt=[("foot", "jib")])
    assert {"foot", "jib"} in cell.read(robot=robot, scene=matrix("foot", "jib")).robot.exempt


@pytest.mark.parametrize(("touch_links", "status"), [(["jib"], "solved"), ([], "invalid_start")])
def test_only_touch_links_stand_against_the_matrix(cell, touch_links, status):
    load = attached(balls("bag", "hook", (-0.2, 0, 0)), touch_links=touch_links)
    problem = cell.read(scene=matrix("bag", "jib", "hook"), start=START | load)
    assert mlsbmp.plan(problem).status == status


@pytest.mark.parametrize("scene", [{}, matrix("bag", "tool", "hook")])
def test_loads_on_one_link_may_touch(cell, scene):
    key = "attached_collision_objects"
    loads = [
        attached(balls(name, "hook", (0.5, 0, 0)), touch_links=["jib"])[key][0]
        for name in ("bag", "tool")
    ]
    problem = cell.read(scene=scene, start=START | {key: loads})
    assert mlsbmp.plan(problem)
    apart = problem.scene.copy().forbid("bag", "tool")
    assert mlsbmp.check(problem.robot, apart, [problem.start]).bodies == ("bag", "tool")
