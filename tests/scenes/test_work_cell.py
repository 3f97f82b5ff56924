"""Loads, allowed contacts, and scenes that change."""

import pickle

import numpy as np
import pytest
import trimesh

import mlsbmp
from mlsbmp import InputError, Problem, Robot, Scene, demo
from mlsbmp.bridge import simple_setup
from mlsbmp.cli.main import main
from mlsbmp.collision.arm import fit
from mlsbmp.experiments.identity import fingerprint
from mlsbmp.scenes.moveit import read_scene_alone
from moveit_edits import ATTACHED, BALL, moveit
from reference import Reference, clutter, free_states

RING = trimesh.creation.torus(0.1, 0.02, major_sections=16, minor_sections=8)
SHAPES = {  # Each reaches 0.12 from its position along x.
    "box": lambda name, at: Scene().add_box(name, (0.24, 0.1, 0.1), at),
    "sphere": lambda name, at: Scene().add_sphere(name, 0.12, at),
    "cylinder": lambda name, at: Scene().add_cylinder(name, 0.12, 0.1, at),
    "mesh": lambda name, at: Scene().add_mesh(name, RING, at),
    "cloud": lambda name, at: Scene().add_cloud(name, RING.vertices, at, radius=0),
}


@pytest.mark.parametrize("obstacle", SHAPES)
@pytest.mark.parametrize("load", [*SHAPES][:-1])
def test_each_load_meets_each_obstacle_where_it_should(cube, load, obstacle):
    link = cube.skeleton.bodies[0].name
    robot = cube.carrying(SHAPES[load]("load", (0, 0, 0.5)), link)
    scene = SHAPES[obstacle]("it", (0.5, 0, 0.5))
    assert mlsbmp.check(robot, scene, [[-0.5, 0], [0.2595, 0]]) is None
    assert mlsbmp.check(robot, scene, [[-0.5, 0], [0.2605, 0]]).bodies == ("load", "it")
    assert mlsbmp.check(robot, scene, [[0, 0], [1, 0]]).bodies == ("load", "it")
    assert mlsbmp.check(robot.without("load"), scene, [[0, 0], [1, 0]]) is None
    assert mlsbmp.plan(Problem.for_arm(robot, scene, [0, 0], [1, 0])).cost > 1.01


@pytest.mark.parametrize("srdf", [demo.SRDF, None])
def test_a_long_load_is_carried_clear_of_the_arm_and_of_clutter(srdf, monkeypatch):
    bare = Robot.from_urdf(demo.URDF, srdf, held={"gripper": 0.02})
    mlsbmp.collision.ArmProxy(bare, Scene())
    monkeypatch.setattr(fit, "fit_arm", None)
    rod = Scene().add_box("rod", (0.6, 0.05, 0.04), (0, 0, 0.11))
    robot, rng = bare.carrying(rod, "hand"), np.random.default_rng(1)
    scene = clutter(rng)
    judge = Reference(demo.URDF, robot, scene).carry("hand", rod.bodies[0])
    judge.robot = robot.exempting({frozenset(("rod", f"{s}_finger")) for s in ("left", "right")})
    states = rng.uniform(*robot.bounds.T, (150, 7))
    faults = [mlsbmp.check(robot, scene, [state]) for state in states]
    assert [fault is not None for fault in faults] == [judge.touches(state) for state in states]
    assert any(f.bodies[1] == "rod" for f in faults if f)  # With the arm itself.
    for start, goal in free_states(robot, scene, rng, 6).reshape(3, 2, 7):
        result = mlsbmp.plan(pickle.loads(pickle.dumps(Problem.for_arm(robot, scene, start, goal))))
        assert (result.solved, result.stats.fallbacks) == (True, 0)
        assert not judge.path_touches(result.path, 0.05)


def test_touch_links(shelf):
    wide, state = Scene().add_box("wide", (0.02, 0.12, 0.02), (0, 0, 0.11)), shelf.start

    def contact(robot):
        fault = mlsbmp.check(robot, Scene(), [np.resize(np.append(state, 0.04), len(robot.bounds))])
        return fault and fault.bodies

    assert contact(gripping := shelf.robot.carrying(wide, "hand")) is None
    assert contact(shelf.robot.carrying(wide, "hand", ["left_finger"])) == ("right_finger", "wide")
    assert "wide" in contact(gripping.using(joints=[*gripping.joint_names, "gripper"]))
    assert gripping.signature == shelf.robot.signature  # So its models serve.


def test_picking_up_and_putting_down(shelf):
    scene, before = shelf.scene.copy(), shelf.robot.link_poses(shelf.goal)["hand"]
    can = next(body for body in scene if body.name == "blue_can")
    robot = scene.attach("blue_can", shelf.robot, "hand", shelf.goal)
    assert "blue_can" not in scene.names
    assert robot.link_poses(shelf.goal)["blue_can"] == pytest.approx(can.pose)
    assert not scene.detach("blue_can", robot, shelf.start).loads
    moved = shelf.robot.link_poses(shelf.start)["hand"] @ np.linalg.inv(before) @ can.pose
    assert scene.bodies[-1].pose == pytest.approx(moved)


def test_what_cannot_be_attached_stays_in_the_scene(shelf):
    scene = Scene().add_cloud("scan", [[1, 1, 1]]).add_sphere("hand", 0.1).add_sphere("ball", 0.1)
    for name, link, touches, says in [
        ("scan", "hand", None, "point cloud"),
        ("hand", "hand", None, "already"),
        ("ball", "hnad", None, "unknown link"),
        ("ball", "hand", "left_finger", "list of names"),
        ("bal", "hand", None, "unknown obstacle"),
    ]:
        with pytest.raises(InputError, match=says):
            scene.attach(name, shelf.robot, link, shelf.start, touches)
    assert len(scene) == 3


def test_allowed_contacts_are_just_those_named(cube):
    link, line = cube.skeleton.bodies[0].name, [[-0.5, 0], [0.5, 0]]
    scene = Scene().add_box("curtain", (0.01, 9, 9)).add_sphere("ball", 0.1, (0.3, 0, 0))
    before = fingerprint(scene)
    assert mlsbmp.check(cube, scene.allow("curtain", link), line).bodies == (link, "ball")
    assert fingerprint(scene) != before
    result = mlsbmp.plan(pickle.loads(pickle.dumps(Problem.for_arm(cube, scene, *line))))
    assert (result.solved, result.stats.fallbacks) == (True, 0)  # The proxy passes it too.
    robot = cube.carrying(Scene().add_sphere("load", 0.01, (0, 0, 1)), link)
    assert mlsbmp.check(robot, scene.allow("ball"), line).bodies == ("load", "curtain")
    assert mlsbmp.check(robot, scene.allow("load"), line) is None
    assert mlsbmp.check(cube, scene.forbid("load").forbid("ball"), line).bodies == (link, "ball")
    scene.remove("curtain").add_box("curtain", (0.01, 9, 9))
    assert mlsbmp.check(cube, scene, [[0, 0]]).bodies == (link, "curtain")
    with pytest.raises(InputError, match="unknown link or obstacle 'curtian'"):
        mlsbmp.check(cube, scene.allow("curtian", link), line)


def test_a_scene_can_let_two_links_touch(shelf):
    states = np.random.default_rng(0).uniform(*shelf.robot.bounds.T, (500, 7))
    state, fault = next((q, f) for q in states if (f := mlsbmp.check(shelf.robot, Scene(), [q])))
    after = mlsbmp.check(shelf.robot, Scene().allow(*fault.bodies), [state])
    assert after is None or after.bodies != fault.bodies


def test_an_ompl_checker_follows_a_move(cube):
    scene = (
        Scene().add_box("it", (0.1, 0.1, 0.1), (0.5, 0, 0)).add_sphere("it", 0.05, (0.5, 0.3, 0))
    )
    setup = simple_setup(Problem.for_arm(cube, scene, [0, 0], [0, 0.1]))
    checker = setup.getStateValidityChecker()
    assert checker.accepts([-0.3, 0])
    checker.scene.move("it", (0, 0, 0), (0, 0, 0.5**0.5, 0.5**0.5))
    assert [checker.accepts(q) for q in ([-0.3, 0], [0.0, 0], [0.5, 0])] == [False, False, True]


def test_postures(shelf):
    assert shelf.robot.posture("open") == {"gripper": 0.045}
    with pytest.raises(InputError, match="choose from: open"):
        shelf.robot.posture("shut")


def test_moveits_attached_objects(tmp_path):
    for frame in ("hand", "flange", "base"):
        problem = moveit(tmp_path, ATTACHED.format("ball", frame) + BALL)
        links = problem.robot.link_poses(problem.start)
        assert links["ball"][:, 3] == pytest.approx(links[frame] @ [0, 0, 0.2, 1])
    assert problem.robot.loads["ball"].touch_links == ("left_finger", "right_finger")
    problem = moveit(tmp_path, ATTACHED.format("carton", "hand"))
    assert problem.robot.link_poses(problem.start)["carton"][:3, 3] == pytest.approx(
        [0.7, 0.02, 0.63]
    )
    assert "carton" not in problem.scene.names
    with pytest.raises(InputError, match="'ghost': has no primitives"):
        moveit(tmp_path, ATTACHED.format("ghost", "hand"))


ELSEWHERE = dict(zip([f"joint{k + 1}" for k in range(7)], [0.4, 0.5, 0, 1, 0, 0.3, 0], strict=True))
STOOD = f"  joint_state: {{name: {[*ELSEWHERE]}, position: {[*ELSEWHERE.values()]}}}\n"


def starting(change):
    return demo.REQUEST.read_text().replace("start_state:\n", "start_state:\n" + change)


@pytest.mark.parametrize(
    ("name", "shapes", "place"), [("ball", BALL, [0, 0, 0.2]), ("carton", "", [0.7, 0.02, 0.63])]
)
def test_a_scenes_load_is_grasped_where_the_scene_has_the_arm(shelf, tmp_path, name, shapes, place):
    scene = ATTACHED.format(name, "world") + shapes + STOOD
    hand = Reference(demo.URDF, shelf.robot, Scene()).link_poses([*ELSEWHERE.values()])["hand"]
    asked = moveit(tmp_path, scene).robot
    alone = read_scene_alone(shelf.robot, tmp_path / "scene.yaml", {}, shelf.goal)[0]
    for robot in (asked, alone):
        assert hand @ robot.loads[name].pose[:, 3] == pytest.approx([*place, 1])


def test_a_request_adds_to_a_load_or_lets_it_go(tmp_path):
    scene = ATTACHED.format("ball", "hand") + BALL
    again = scene.removeprefix("robot_state:\n").replace("0.2]", "0.3]")
    for operation, heights in (("0", [0.3]), ("append", [0.2, 0.3])):
        problem = moveit(tmp_path, scene, starting(f"{again}        operation: {operation}\n"))
        load = problem.robot.loads["ball"]
        assert [(load.pose @ body.pose)[2, 3] for body in load.bodies] == pytest.approx(heights)
    for name in ("ball", "''"):
        drop = f'  attached_collision_objects: [{{object: {{id: {name}, operation: "\\x01"}}}}]\n'
        problem = moveit(tmp_path, scene, starting(drop))
        hand, ball = problem.robot.link_poses(problem.start)["hand"], problem.scene.bodies[-1]
        assert (dict(problem.robot.loads), ball.name) == ({}, "ball")
        assert ball.pose[:, 3] == pytest.approx(hand @ [0, 0, 0.2, 1])


MATRIX = """allowed_collision_matrix:
  entry_names: [hand, carton, flange, gone]
  entry_values:
    - {enabled: [false, True, false, true]}
    - {enabled: [true, false, false, true]}
    - {enabled: [false, false, false, true]}
    - {enabled: [true, true, true, false]}
  default_entry_names: [bottle, wrist]
  default_entry_values: [true, false]
"""


def test_moveits_allowed_collision_matrix(tmp_path):
    problem = moveit(tmp_path, MATRIX)
    others = {*problem.robot.skeleton.frame_of} - {"wrist"}
    wanted = [("hand", "carton"), *(("bottle", link) for link in others)]
    assert problem.scene.allowed == {*map(frozenset, wanted)}
    assert frozenset(("hand", "flange")) not in problem.robot.exempt
    with pytest.raises(InputError, match="allowed in one place and not in another"):
        moveit(tmp_path, MATRIX.replace("True", "no"))


def test_a_path_is_not_checked_without_its_load(tmp_path, capsys):
    loaded = moveit(tmp_path, ATTACHED.format("ball", "hand") + BALL)
    result = mlsbmp.plan(
        Problem.for_arm(loaded.robot, loaded.scene, loaded.start, loaded.start - 0.05)
    )
    result.save(file := tmp_path / "path.json")
    command = f"check {file} --robot {demo.URDF} --srdf {demo.SRDF} --scene".split()
    assert [main([*command, str(file)]) for file in (tmp_path / "scene.yaml", demo.SCENE)] == [0, 2]
    assert "carrying 'ball'" in capsys.readouterr().err
    for change in (("0.02", "0.01"), ("0.2]", "0.19]")):
        moveit(tmp_path, ATTACHED.format("ball", "hand") + BALL.replace(*change))
        assert main([*command, str(tmp_path / "scene.yaml")]) == 2
        assert "carrying another 'ball'" in capsys.readouterr().err
