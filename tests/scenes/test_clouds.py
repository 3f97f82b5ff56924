"""Point clouds and mesh obstacles."""

import pickle

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import mlsbmp
from mlsbmp import InputError, Problem, Scene, demo
from mlsbmp.collision import ArmProxy
from mlsbmp.geometry import cloud, ply_file, poses
from reference import Reference, free_states


def surface(bodies):
    corners = np.concatenate([body.triangles() for body in bodies]).reshape(-1, 3)
    return trimesh.Trimesh(corners, np.arange(len(corners)).reshape(-1, 3), process=False)


def sampled(mesh, count):
    return trimesh.sample.sample_surface(mesh, count, seed=0)[0]


def gap_from_cube(points, start, end):
    """The distance of points from a cube's sweep, from the formula for a box."""
    centres = np.pad(np.linspace(start, end, 2001), [(0, 0), (0, 1)])
    return np.linalg.norm(np.maximum(abs(points[:, None] - centres) - 0.05, 0), axis=2).min()


@given(st.integers(0, 10**6), st.sampled_from([1, 15, 16, 17, 300]), st.sampled_from([0, 0.01]))
def test_a_sweep_is_free_just_when_the_formula_says(cube, seed, count, radius):
    rng = np.random.default_rng(seed)
    points, ends = rng.normal(0, 0.3, (count, 3)), rng.uniform(-0.4, 0.4, (2, 2))
    points[:, 2] += 0.05 * np.sign(points[:, 2]) * (count > 17)
    gap = gap_from_cube(points, *ends) - radius
    scene = Scene().add_cloud("c", points, radius=radius)
    if gap > 1e-3:
        assert mlsbmp.check(cube, scene, ends, margin=gap - 5e-4) is None
    assert mlsbmp.check(cube, scene, ends, margin=max(gap, 0) + 1e-6).bodies[1] == "c"


def test_states_agree_with_fcl_on_every_kind_of_link(tree, tree_urdf):
    rng, verdicts = np.random.default_rng(0), []
    states = free_states(tree, Scene(), rng, 40)
    for state in states:  # Just off the surfaces, where the answer is hard.
        links = tree.link_poses(state)
        arm = np.concatenate(
            [poses.apply(links[b.name], b.triangles()) for b in tree.skeleton.urdf.bodies]
        )
        points = rng.choice(arm.mean(axis=1), 2) + rng.normal(0, 0.04, (2, 3))
        fault = mlsbmp.check(tree, Scene().add_cloud("c", points, radius=0.02), [state])
        judge = Reference(tree_urdf, tree, Scene()).see(points, 0.02)
        verdicts.append((fault is not None, judge.touches(state)))
    assert all(ours for ours, fcls in verdicts if fcls)
    assert sum(ours != fcls for ours, fcls in verdicts) <= 2  # FCL misses a ball inside a mesh.
    assert 5 < sum(ours for ours, _ in verdicts) < 38


@pytest.mark.parametrize("points", [[], np.empty((0, 3)), np.full((4, 5, 3), np.nan)])
def test_an_empty_cloud_blocks_nothing(cube, points):
    scene = Scene().add_cloud("c", points, robot=cube, state=[0, 0]).add_cloud("d", points)
    assert mlsbmp.plan(Problem.for_arm(cube, scene, [-0.5, 0], [0.5, 0])).cost == pytest.approx(1)
    assert scene.remove("c").names == ["d"]


def test_one_point_among_a_cameras_misses_is_gone_round(cube):
    picture = np.full((6, 8, 3), np.nan, np.float32)
    picture[0, 0], picture[1, 1], picture[2, 2] = (np.inf, 0, 0), (0, 0, np.nan), (0, 0, 1)
    looking_down = {"position": (0, 0, 1), "orientation": (1, 0, 0, 0)}
    scene = Scene().add_cloud("c", picture, **looking_down, radius=0)
    assert scene.bodies[0].shape.points == pytest.approx(np.zeros((1, 3)))
    assert mlsbmp.check(cube, scene, [[0.01, 0]])  # Wholly inside.
    path = mlsbmp.plan(Problem.for_arm(cube, scene, [-0.5, 0], [0.5, 0])).path
    assert min(map(gap_from_cube, [np.zeros((1, 3))] * 99, path, path[1:])) > 0
    assert mlsbmp.check(cube, scene.move("c", (0.3, 0, 1)), [[0.3, 0]])
    assert mlsbmp.check(cube, scene, [[0, 0]]) is None


def test_a_cloud_around_a_concave_body_does_not_touch_it(cube):
    ring = trimesh.creation.torus(0.1, 0.03, major_sections=12, minor_sections=6)
    robot = cube.carrying(Scene().add_mesh("ring", ring, (0.1, 0, 0.5)), "cube")
    scene = Scene().add_cloud("c", [[-1, -1, 0], [1, 1, 1]])  # Its middle is inside the ring.
    assert mlsbmp.check(robot, scene, [[0, 0]]) is None
    assert mlsbmp.check(robot, scene.add_cloud("d", [[0, 0, 0.5]], radius=0), [[0, 0]])


def test_the_robots_own_points_go_and_no_others(cube):
    points = np.random.default_rng(0).uniform(-0.12, 0.12, (30_000, 3))
    scene = Scene().add_cloud("c", points + np.array([0.2, 0, 0]), robot=cube, state=[0.2, 0])
    gaps = np.linalg.norm(np.maximum(abs(points) - 0.05, 0), axis=1)
    kept = KDTree(scene.bodies[0].shape.points - [0.2, 0, 0]).query(points)[0] < 1e-6
    assert kept[gaps > 0.0251].all()
    assert not kept[gaps < 0.025].any()
    assert mlsbmp.check(cube, pickle.loads(pickle.dumps(scene)), [[0.2, 0]], margin=0.019) is None


def test_the_proxy_has_nearly_the_clearance_of_the_shapes_themselves(shelf):
    mesh, robot = surface(shelf.scene), shelf.robot
    states = np.random.default_rng(0).uniform(*robot.bounds.T, (3000, 7))
    exact = ArmProxy(robot, shelf.scene).from_obstacles(states)
    near = (exact > 0) & (exact < 0.03)
    turn = Rotation.from_rotvec([0.3, -1, 0.5])
    seen = Scene().add_cloud("c", turn.apply(sampled(mesh, 100_000)), radius=0)
    for scene in (Scene().add_mesh("m", mesh), seen.move("c", (0, 0, 0), turn.inv().as_quat())):
        errors = (ArmProxy(robot, scene).from_obstacles(states) - exact)[near]
        assert near.sum() > 100
        assert abs(errors).mean() < 0.002
        assert abs(errors).max() < 0.012


@pytest.mark.parametrize("kind", ["cloud", "mesh"])
def test_the_shelf_is_entered_on_the_proxy(shelf, kind):
    mesh = surface(shelf.scene)
    points = sampled(mesh, 50_000)
    scene = Scene().add_mesh("m", mesh)
    if kind == "cloud":
        scene = Scene().add_cloud("c", np.vstack([points, [[60, 0, 0]]]), radius=0.003)
    problem = Problem.for_arm(shelf.robot, scene, shelf.start, shelf.goal)
    results = [mlsbmp.plan(problem, seed=seed) for seed in range(10)]
    assert all(results)
    assert sum(result.stats.fallbacks > 0 for result in results) <= 1
    assert not Reference(demo.URDF, shelf.robot, shelf.scene).path_touches(results[0].path)


def test_a_huge_floor_is_seen_where_the_robot_is(shelf):
    floor = [(-500, -500, -0.01), (500, -500, -0.01), (0, 900, -0.01)], [(0, 1, 2)]
    state = np.array([[0, 1.5, 0, 0.5, 0, 0, 0]])
    slab = Scene().add_box("b", (9, 9, 0.001), (0, 0, -0.0105))
    ours, exact = (
        ArmProxy(shelf.robot, s).from_obstacles(state) for s in (Scene().add_mesh("m", floor), slab)
    )
    assert ours == pytest.approx(exact, abs=0.01)


HEADER = "ply\nformat {} 1.0\ncomment a Scan\nelement vertex {}\n{}end_header\n"
XYZ = "property float x\nproperty float y\nproperty float z\n"
PCL = (
    "element face 0\nelement camera 1\nproperty float view_px\n"
    "element range_grid 2\nproperty list uchar int vertex_indices\n"
)
TEXT = HEADER.format("ascii", 2, XYZ) + "1e-1 2 3\nnan 5 -6\n"
POINTS = np.array([[0.1, 2, 3], [np.nan, 5, -6]])


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        TEXT.replace("\n", "\r").encode(),
        (TEXT.replace("3\n", "3\n\n") + " \n").replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.upper().replace(" ", "\t").encode(),
        (HEADER.format("ascii", 2, "property uchar red\n" + XYZ) + "9 .1 2 3\n9 nan 5 -6").encode(),
        HEADER.format("binary_little_endian", 2, XYZ).encode() + POINTS.astype("<f4").tobytes(),
        HEADER.format("binary_big_endian", 2, XYZ).encode() + POINTS.astype(">f4").tobytes(),
        HEADER.format("binary_little_endian", 2, XYZ.replace("float", "double") + PCL).encode()
        + POINTS.astype("<f8").tobytes()
        + b"\0\0\0\0"  # The camera; then a cell without a point, and one with.
        + b"\0\1\1\0\0\0",
    ],
)
def test_ply_files(content, tmp_path):
    (file := tmp_path / "scan.ply").write_bytes(content)
    np.testing.assert_allclose(ply_file.read_points(file), POINTS, rtol=1e-6)
    assert len(Scene().add_cloud("c", file).bodies[0].shape.points) == 1


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (TEXT + "7 8 9\n", "has 3 rows"),
        (TEXT[:-9], "has 1 rows"),
        (TEXT.replace("1e-1", "0,1"), "not a readable"),
        (TEXT.replace("float z", "float w"), "x, y and z"),
        (HEADER.format("binary_little_endian", 2, XYZ) + "short", "PLY"),
        (HEADER.format("binary_little_endian", 2, XYZ) + "x" * 36, "declares 24"),
        (HEADER.format("binary_little_endian", 2, XYZ + "property text w\n"), "not a readable"),
        (
            HEADER.format("binary_big_endian", 2, XYZ + "property list uchar int w\n") + "\0" * 26,
            "vertices have a list",
        ),
        (HEADER.format("ascii", 10**9, XYZ), "limit"),
        ("solid cube", "not a PLY"),
    ],
)
def test_ply_files_that_cannot_be_read_whole(content, says, tmp_path):
    (file := tmp_path / "scan.ply").write_text(content)
    with pytest.raises(InputError, match=says):
        Scene().add_cloud("c", file)


def test_bad_clouds(cube):
    too_many = np.broadcast_to(np.zeros(3), (cloud.MAX_POINTS + 1, 3))
    for points, says in (
        ([[1, 2]], "n x 3"),
        ([[0, 0, 1500]], "metres"),
        ([[300, 0, 500]], "metres"),
        (too_many, "limit"),
    ):
        with pytest.raises(InputError, match=says):
            Scene().add_cloud("c", points)
    with pytest.raises(InputError, match="both robot and state"):
        Scene().add_cloud("c", [], robot=cube)
