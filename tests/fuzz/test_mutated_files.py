"""Valid files, damaged at random: each gives a right answer or an mlsbmp.Error."""

import contextlib
import io
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import trimesh
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

import mlsbmp
from mlsbmp import Map, Problem, Robot, Scene, demo
from mlsbmp.testing.map_judge import MapJudge
from reference import Reference

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::mlsbmp.GeometryWarning")
many = settings(max_examples=140, suppress_health_check=[*HealthCheck])

HELPERS = Path(__file__).parents[1] / "helpers"
NUMBER = re.compile(rb"(?<![\w.-])-?\d+\.?\d*(e-?\d+)?(?![\w.])")
WORD = re.compile(rb"[\w.+-]+")
NUMBERS = [b"0", b"-0", b"1", b"-1", b"0.3", b"-2.5", b"7", b"1e-4", b"1e-30", b"300"]
WORDS = [*NUMBERS, b"", b"nan", b"inf", b"1e400", b"1e16", b"4294967296", b"x", b"1 2", b"\xff"]
VALUES = [None, True, -1, 0, 0.3, 1e300, float("nan"), "", "x", [], {}, [None], [[1]], {"x": 1}]


def replaced(draw, content, pattern, choices):
    if not (found := [*pattern.finditer(content)]):
        return content
    start, end = draw(st.sampled_from(found)).span()
    return content[:start] + draw(st.sampled_from(choices)) + content[end:]


@st.composite
def renumbered(draw, content):
    """A file in which a few numbers are other plain ones."""
    for _ in range(draw(st.integers(1, 3))):
        content = replaced(draw, content, NUMBER, NUMBERS)
    return content


@st.composite
def damaged(draw, content):
    """A file with other words, lost or repeated lines, a flipped bit, or no end."""
    for way in draw(st.lists(st.integers(0, 6), min_size=1, max_size=2)):
        lines, at = content.splitlines(True) or [b""], draw(st.integers(0, len(content)))
        row = draw(st.integers(0, len(lines) - 1))
        if way < 2:
            content = replaced(draw, content, (NUMBER, WORD)[way], WORDS)
        elif way == 2:
            content = replaced(draw, content, WORD, WORD.findall(content) or [b""])
        elif way < 5:
            content = b"".join(
                lines[:row] + lines[row : row + 1] * 2 * (way - 3) + lines[row + 1 :]
            )
        elif way == 5 and at < len(content):
            flipped = content[at] ^ 1 << draw(st.integers(0, 7))
            content = content[:at] + bytes([flipped]) + content[at + 1 :]
        else:
            content = content[:at]
    return content


@st.composite
def restructured(draw, content):
    """A YAML file in which one field is lost, or holds something else."""
    tree = yaml.safe_load(content)
    places, pending = [], [tree]
    for node in pending:
        keys = node if isinstance(node, dict) else range(len(node))
        places += [(node, key) for key in keys]
        pending += [node[key] for key in keys if isinstance(node[key], dict | list)]
    node, key = places[draw(st.integers(0, len(places) - 1))]
    if (choice := draw(st.integers(0, len(VALUES)))) == len(VALUES):
        del node[key]
    else:
        node[key] = VALUES[choice]
    return yaml.safe_dump(tree).encode()


def mutated_yaml(content):
    return damaged(content) | renumbered(content) | restructured(content)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    shutil.copy(HELPERS / "hook.obj", made := tmp_path_factory.mktemp("mutated"))
    return made


def written(file, content):
    file.write_bytes(content)
    return file


def plan(problem):
    return mlsbmp.plan(problem, "rrt-connect", time_limit=0.5, iterations=200)


def across(robot):
    """Return a plan through the middle of a robot's range, past a ball."""
    start, goal = (robot.bounds @ [share, 1 - share] for share in (0.4, 0.6))
    problem = Problem.for_arm(robot, Scene().add_sphere("ball", 0.05, (0.3, 0.1, 0.3)), start, goal)
    return problem, plan(problem)


TREE = (HELPERS / "tree.urdf").read_bytes()


@many
@given(damaged(TREE))
def test_a_damaged_urdf_loses_no_link_and_no_joint(folder, content):
    with contextlib.suppress(mlsbmp.Error):
        robot = Robot.from_urdf(written(folder / "tree.urdf", content))
        across(robot)
        assert b"</robot" in content
        with contextlib.suppress(ElementTree.ParseError):
            links = {link.get("name") for link in ElementTree.fromstring(content).findall("link")}
            assert set(robot.link_poses(robot.bounds[:, 0])) == {name.strip() for name in links}


@settings(many, max_examples=30)
@given(renumbered(TREE))
def test_a_urdf_with_other_numbers_is_planned_for_as_fcl_sees_it(folder, content):
    with contextlib.suppress(mlsbmp.Error):
        robot = Robot.from_urdf(file := written(folder / "tree.urdf", content))
        problem, result = across(robot)
        assert not Reference(file, robot, problem.scene).path_touches(result.path, step=0.2)


@many
@given(damaged(demo.SRDF.read_bytes()))
def test_a_damaged_srdf_exempts_only_links_that_it_names(folder, content):
    with contextlib.suppress(mlsbmp.Error):
        robot = Robot.from_urdf(demo.URDF, written(folder / "arm.srdf", content), "arm")
        across(robot)
        if b"<disable_collisions" in content:
            assert all(link.encode() in content for pair in robot.exempt for link in pair)
        robot.posture("open")


POSE = {"position": {"x": 0.3, "y": 0.5, "z": 0.9}, "orientation": {"w": 1.0}}
BALL = {"primitives": [{"type": 2, "dimensions": [0.02]}], "primitive_poses": [POSE]}
PLATE = {"vertices": [[0, 0, 0], [0.1, 0, 0], [0, 0.1, 0]], "triangles": [[0, 1, 2]]}
SCENE = {
    "robot_state": {
        "joint_state": {"name": ["joint1", "gripper"], "position": [0.0, 0.04]},
        "attached_collision_objects": [
            {
                "link_name": "hand",
                "touch_links": ["left_finger"],
                "object": {"id": "part", "header": {"frame_id": "hand"}, **BALL},
            }
        ],
    },
    "fixed_frame_transforms": [
        {
            "header": {"frame_id": "bench"},
            "child_frame_id": "base",
            "transform": {"translation": [0.2, 0.0, 0.0], "rotation": [0, 0, 0, 1]},
        }
    ],
    "allowed_collision_matrix": {"default_entry_names": ["part"], "default_entry_values": [False]},
    "link_padding": [{"link_name": "hand", "padding": 0.0}],
    "world": {
        "collision_objects": [
            {"id": "lamp", "header": {"frame_id": "bench"}, **BALL},
            {"id": "plate", "pose": POSE, "meshes": [PLATE], "mesh_poses": [POSE], "operation": 0},
            *yaml.safe_load(demo.SCENE.read_text())["world"]["collision_objects"][:2],
        ]
    },
}
TOLERANCES = {f"absolute_{axis}_axis_tolerance": 3.2 for axis in "xyz"}
TURN = {
    "header": {"frame_id": "base"},
    "link_name": "hand",
    "orientation": {"w": 1.0},
    **TOLERANCES,
}
REGION = {"link_name": "hand", "header": {"frame_id": "base"}, "constraint_region": BALL}
REQUEST = yaml.safe_load(demo.REQUEST.read_text()) | {
    "path_constraints": {"orientation_constraints": [TURN]},
    "max_velocity_scaling_factor": 0.5,
}
REQUEST["goal_constraints"].append({"position_constraints": [REGION]})
MESSAGES = [
    yaml.safe_dump(yaml.safe_load(str(message).replace("False", "false"))).encode()
    for message in (SCENE, REQUEST)
]


@pytest.fixture(scope="module")
def arm():
    return Robot.from_urdf(demo.URDF, demo.SRDF)


def from_moveit(folder, arm, scene, request):
    files = written(folder / "scene.yaml", scene), written(folder / "request.yaml", request)
    return Problem.from_moveit(arm, *files)


def test_moveits_messages_are_valid_to_begin_with(folder, arm):
    assert plan(from_moveit(folder, arm, *MESSAGES))


@pytest.mark.parametrize("changed", [0, 1], ids=["scene", "request"])
@many
@given(data=st.data())
def test_a_plan_from_a_mutated_message_is_free_of_every_object_in_it(folder, arm, changed, data):
    messages = MESSAGES.copy()
    messages[changed] = data.draw(mutated_yaml(messages[changed]))
    with contextlib.suppress(mlsbmp.Error):
        result = plan(problem := from_moveit(folder, arm, *messages))
        objects = yaml.safe_load(messages[0])["world"] or {}
        for item in objects.get("collision_objects") or ():
            if item and str(item.get("operation") or 0) == "0":
                assert str(item["id"]).strip() in {*problem.scene.names, *problem.robot.loads}
        moving = Scene(body for body in problem.scene if body.name != "table")  # It holds the base.
        assert not Reference(demo.URDF, problem.robot, moving).path_touches(result.path, step=0.5)


@many
@given(mutated_yaml(demo.LIMITS.read_bytes()))
def test_mutated_limits_time_a_path_that_passes_the_check(folder, arm, content):
    robot, scene = arm.using("arm", held={"gripper": 0.04}), Scene()
    problem, file = Problem.for_arm(robot, scene, [0.0] * 7, [0.1] * 7), folder / "limits.yaml"
    with contextlib.suppress(mlsbmp.Error):
        path = [problem.start, problem.goal]
        trajectory = mlsbmp.time_path(problem, path, limits=written(file, content), period=0.1)
        assert mlsbmp.check(robot.using(limits=file), scene, trajectory) is None


POINTS = trimesh.PointCloud(np.arange(24).reshape(8, 3) / 8, colors=[[9, 9, 9, 255]] * 8)
CLOUDS = [POINTS.export(file_type="ply", encoding=kind) for kind in ("ascii", "binary")]


@many
@given(st.sampled_from(CLOUDS).flatmap(damaged))
def test_a_damaged_ply_file_gives_the_points_that_trimesh_reads(folder, cube, content):
    with contextlib.suppress(mlsbmp.Error):
        scene = Scene().add_cloud("scan", written(folder / "scan.ply", content))
        mlsbmp.plan(Problem.for_arm(cube, scene, [-0.5, 0], [0.5, 0.5]), iterations=200)
        try:
            with np.errstate(all="ignore"):
                theirs = trimesh.load(io.BytesIO(content), "ply", process=False).vertices
        except Exception:  # It refuses more than we do, and in many ways.
            return
        ours = scene.bodies[0].shape.points
        theirs = theirs[np.isfinite(theirs).all(axis=1)]
        assert np.sort(ours, axis=0) == pytest.approx(np.sort(theirs, axis=0), abs=1e-3)


BLOCK = trimesh.creation.box((0.25, 0.25, 0.25))
MESHES = {kind: BLOCK.export(file_type=kind) for kind in ("stl", "stl_ascii", "obj", "ply", "glb")}


@pytest.mark.parametrize("kind", MESHES)
@settings(many, max_examples=70)
@given(data=st.data())
def test_a_plan_past_a_damaged_mesh_is_free_of_its_triangles(folder, cube, kind, data):
    content = MESHES[kind] if isinstance(MESHES[kind], bytes) else MESHES[kind].encode()
    file = written(folder / f"block.{kind[:3]}", data.draw(damaged(content)))
    with contextlib.suppress(mlsbmp.Error):
        scene = Scene().add_mesh("block", file)
        result = mlsbmp.plan(Problem.for_arm(cube, scene, [-0.5, 0], [0.5, 0]), iterations=200)
        assert not Reference(HELPERS / "cube.urdf", cube, scene).path_touches(result.path, step=0.1)


ROWS = [b"........", b"...@@...", b"...@@...", b"...T....", b"........"]
GREYS = np.where(np.array([[*row] for row in ROWS]) == ord("."), 254, 0).astype(np.uint8)
Image.fromarray(GREYS).save(PNG := io.BytesIO(), "PNG")
MAPS = {
    "floor.map": b"type octile\nheight 5\nwidth 8\nmap\n" + b"\n".join(ROWS) + b"\n",
    "floor.pgm": b"P5\n# A comment.\n8 5\n255\n" + GREYS.tobytes(),
    "plain.pgm": b"P2\n8 5\n255\n" + b"\n".join(b"%d" % grey for grey in GREYS.flat),
    "floor.png": PNG.getvalue(),
    "floor.yaml": b"image: valid.png\nmode: trinary\nresolution: 0.5\norigin: [1.0, -2.0, 0.3]\n"
    b"negate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.196\n",
}


@pytest.mark.parametrize("name", MAPS)
@settings(many, max_examples=80)
@given(data=st.data())
def test_a_plan_on_a_mutated_map_is_free_as_shapely_sees_it(folder, name, data):
    written(folder / "valid.png", MAPS["floor.png"])
    content = data.draw((mutated_yaml if name.endswith("yaml") else damaged)(MAPS[name]))
    with contextlib.suppress(mlsbmp.Error):
        world = Map.load(written(folder / name, content))
        ends = world.to_world(np.array([[0.5, 2.5], [7.5, 2.5]]))
        problem = Problem.on_map(world, *ends, radius=0.25 * world.resolution)
        for planner in ("astar", "informed-rrtstar"):
            result = mlsbmp.plan(problem, planner, iterations=100)
            assert not (result and MapJudge(world).touches(problem, result.path))
