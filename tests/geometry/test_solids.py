"""What is inside a mesh, where a capsule touches, and where a cloud may lie."""

import itertools

import fcl
import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from mlsbmp import InputError, Scene, check
from mlsbmp.geometry import poses
from mlsbmp.geometry.shapes import Body, Mesh, Primitive


def box(low, high):
    return trimesh.creation.box(bounds=[low, high]).triangles


def scene_of(*parts):
    corners = np.concatenate(parts).reshape(-1, 3)
    return Scene().add_mesh("mesh", (corners, np.arange(len(corners)).reshape(-1, 3)))


def holds(cube, scene, x=0.0, y=0.0):
    """Say whether the robot, a 10 cm cube, is inside. The tests keep it off all surfaces."""
    return check(cube, scene, [(x, y)]) is not None


SPANS = st.sampled_from([*itertools.combinations([-0.9, -0.3, 0.3, 0.9], 2)])


@given(st.lists(st.tuples(SPANS, SPANS, st.sampled_from([0, 0.5, 1])), min_size=1, max_size=5))
def test_boxes_that_overlap_or_touch_are_solid_however_they_are_wound(cube, boxes):
    rng, parts = np.random.default_rng(0), []
    for (x0, x1), (y0, y1), share_flipped in boxes:
        triangles = box((x0, y0, -0.3), (x1, y1, 0.3))
        parts.append(
            np.where(rng.random((12, 1, 1)) < share_flipped, triangles[:, ::-1], triangles)
        )
    scene = scene_of(*parts)
    for x, y in itertools.product([-0.6, 0, 0.6], repeat=2):
        expected = any(x0 < x < x1 and y0 < y < y1 for (x0, x1), (y0, y1), _ in boxes)
        assert holds(cube, scene, x, y) == expected


OUTER, INNER = box([-0.9] * 3, [0.9] * 3), box([-0.3] * 3, [0.3] * 3)
FLAP = [[OUTER[0, 0], OUTER[0, 1], (5, 5, 5)]]
RING = trimesh.creation.torus(0.6, 0.25).triangles


@pytest.mark.parametrize(
    "parts",
    [
        pytest.param([OUTER, INNER], id="nested"),
        pytest.param([OUTER[:, ::-1], INNER], id="nested in a mirrored solid"),
        pytest.param([OUTER, INNER[:6], INNER[6:, ::-1]], id="nested with mixed winding"),
        pytest.param([OUTER, OUTER[:, ::-1]], id="each face twice"),
        pytest.param([OUTER, FLAP], id="with a flap"),
        pytest.param([OUTER, INNER[:, ::-1], INNER * 0.6], id="an island in a cavity"),
        pytest.param([OUTER, INNER[:, ::-1], INNER + 0.1], id="a solid across a cavity"),
        pytest.param([OUTER, INNER[:, ::-1] * [3, 1, 1]], id="mirrored and flush with the surface"),
    ],
)
def test_these_are_solid(cube, parts):
    assert holds(cube, scene_of(*parts))


@pytest.mark.parametrize(("gap", "is_solid"), [(1e-7, True), (2e-6, True), (1e-3, False)])
def test_faces_join_across_a_seam_that_rounding_left(cube, gap, is_solid):
    ring = (RING * [1, 1, 2]) + np.random.default_rng(0).uniform(-gap, gap, RING.shape)
    scene = scene_of(ring)
    assert [holds(cube, scene, x) for x in (0.6, 0)] == [is_solid, False]


def test_a_mirrored_solid_that_sticks_out_within_anothers_box_is_no_cavity(cube):
    bar = box((-0.7, -0.1, -0.1), (0.7, 0.1, 0.1))
    assert holds(cube, scene_of(RING, bar[:, ::-1]), 0.6)


def test_two_rooms_that_share_one_wall_are_solid(cube):
    left, right = box((-0.9, -0.3, -0.3), (0, 0.3, 0.3)), box((0, -0.3, -0.3), (0.9, 0.3, 0.3))
    scene = scene_of(left, right[right[..., 0].any(axis=1)])
    assert [holds(cube, scene, x) for x in (-0.5, 0.5, 0.98)] == [True, True, False]


def test_voxels_that_keep_their_inner_walls_are_solid(cube):
    places = 0.2 * (np.indices((9, 9, 2)).reshape(3, -1).T - [4, 4, 1])
    scene = scene_of(*(box(place - 0.1, place + 0.1) for place in places if place[0] != 0.2))
    assert [holds(cube, scene, x) for x in (-0.8, 0, 0.2, 0.4)] == [True, True, False, True]


def test_a_shell_that_runs_through_itself_is_solid_there(cube):
    x, y, z = trimesh.creation.box().subdivide().subdivide().subdivide().triangles.T
    radius, angle = 0.6 + 0.5 * y, 7.5 * x  # A bar bent by more than a full turn.
    coil = np.stack([radius * np.cos(angle), radius * np.sin(angle), z * (1 + x)]).T
    assert holds(cube, scene_of(coil), -0.6)


def test_a_cavity_stays_free_under_a_mirroring_scale(cube, tmp_path):
    corners = np.concatenate([OUTER, INNER[:, ::-1]]).reshape(-1, 3)
    trimesh.Trimesh(corners, np.arange(72).reshape(-1, 3)).export(tmp_path / "hollow.stl")
    scene = Scene().add(Body("hollow", Mesh.load(tmp_path / "hollow.stl", (-1, 1, 1)), np.eye(4)))
    assert [holds(cube, scene, x) for x in (0, 0.6)] == [False, True]


@given(seed=st.integers(0, 10**6))
def test_a_capsule_touches_where_fcl_says(cube, seed):
    rng = np.random.default_rng(seed)
    pose = poses.from_rpy(rng.uniform(-0.15, 0.15, 3), rng.uniform(-3, 3, 3))
    capsule = fcl.CollisionObject(fcl.Capsule(0.04, 0.2), fcl.Transform(pose[:3, :3], pose[:3, 3]))
    gap = fcl.distance(capsule, fcl.CollisionObject(fcl.Box(0.1, 0.1, 0.1)))
    scene = Scene().add(Body("pill", Primitive.capsule(0.04, 0.2), pose))
    assert holds(cube, scene) == (gap <= 0) or 0 < gap < 1e-3


def test_a_capsules_facets_lie_on_it():
    corners = Primitive.capsule(0.1, 0.6).triangles().reshape(-1, 3)
    nearest = corners.clip([0, 0, -0.3], [0, 0, 0.3])
    assert np.linalg.norm(corners - nearest, axis=1) == pytest.approx(0.1)
    assert np.ptp(corners[:, 2]) == pytest.approx(0.8)


@pytest.mark.parametrize(("shift", "position"), [(0, 1200), (1200, 0)])
def test_a_cells_cloud_may_lie_far_from_the_origin(shift, position):
    points = np.array([(0.001, 0, 0), (1, 2, 3)])
    scene = Scene().add_cloud("scan", np.add(points, (shift, 0, 0)), (position, 0, 0))
    found = np.sort(scene.bodies[0].shape.points, axis=0)
    np.testing.assert_allclose(found, np.add(points, (1200, 0, 0)), rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("points", "says"),
    [
        ([(0, 0, 500), (100, 0, 500)], "give metres"),
        ([(10**400, 0, 0)], "numeric"),
        (np.ones((1, 3), complex), "complex"),
    ],
)
def test_points_that_are_no_positions_in_metres(points, says):
    with pytest.raises(InputError, match=says):
        Scene().add_cloud("scan", points)
