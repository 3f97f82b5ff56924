import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

import mlsbmp
from mlsbmp import Scene, check
from mlsbmp.cli.main import main
from mlsbmp.geometry.mesh_sizes import MAX_TRIANGLES
from mlsbmp.geometry.solids import DEEPEST
from mlsbmp.geometry.splitting import split
from reference import Reference, clutter, free_states

seeds = st.integers(0, 2**32)


def as_arrays(mesh):
    return np.asarray(mesh.vertices), np.asarray(mesh.faces)


@given(seed=seeds)
def test_states_agree_with_fcl(tree, tree_urdf, seed):
    rng = np.random.default_rng(seed)
    scene = clutter(rng, 8)
    reference = Reference(tree_urdf, tree, scene)
    for state in rng.uniform(*tree.bounds.T, (6, 4)):
        if check(tree, scene, [state]) is None:
            assert not reference.touches(state)
        else:
            assert reference.touches(state) or reference.distance(state) < 1e-4


@given(seed=seeds)
def test_a_proven_edge_is_free_and_a_fault_is_a_contact(tree, tree_urdf, seed):
    rng = np.random.default_rng(seed)
    scene = clutter(rng)
    reference, (a, b) = Reference(tree_urdf, tree, scene), free_states(tree, scene, rng, 2)
    if (fault := check(tree, scene, [a, b])) is None:
        assert not reference.path_touches([a, b], step=0.05)
    else:
        contact = a + fault.fraction * (b - a)
        assert reference.touches(contact) or reference.distance(contact) < 1e-4


@given(x=st.floats(-0.9, 0.9), thickness=st.sampled_from([1e-3, 1e-6]))
def test_a_thin_plate_is_never_stepped_over(cube, x, thickness):
    scene = Scene().add_box("plate", (thickness, 1, 1), (x, 0, 0))
    fault = check(cube, scene, [(-1, 0), (1, 0.1)])
    assert fault.bodies == ("cube", "plate")
    assert abs(-1 + 2 * fault.fraction - x) <= 0.051


@given(angle=st.floats(0.3, 2.8), graze=st.sampled_from([-1e-4, 1e-4]))
def test_a_swing_that_grazes_a_needle_by_a_tenth_of_a_millimetre(tree, angle, graze):
    state = np.array([angle, 0.0, 0.3, 0.0])
    ball = (tree.link_poses(state)["slider"] @ [0.22, 0, 0, 1])[:3]
    outward = np.append(ball[:2] - [0.02, 0], 0)
    needle = ball + outward / np.linalg.norm(outward) * (0.04 + 0.0005 + graze)
    scene = Scene().add_cylinder("needle", 0.0005, 0.01, needle)
    fault = check(tree, scene, [(0, 0, 0.3, 0), (3.1, 0, 0.3, 0)])
    assert (fault is not None) == (graze < 0)


def test_a_sheet_without_thickness_blocks(cube):
    sheet = [(0, -1, -1), (0, 1, -1), (0, 0, 2)], [(0, 1, 2)]
    assert check(cube, Scene().add_mesh("sheet", sheet), [(-1, 0), (1, 0)])


@pytest.mark.parametrize("inverted", [False, True])
@pytest.mark.parametrize("shape", ["ball", "ring"])
def test_a_body_inside_a_closed_mesh_is_a_hit(cube, shape, inverted):
    ball = trimesh.creation.icosphere(2, 0.3).apply_translation((0.6, 0, 0))
    vertices, faces = as_arrays(ball if shape == "ball" else trimesh.creation.torus(0.6, 0.3))
    scene = Scene().add_mesh("solid", (vertices, faces[:, ::-1] if inverted else faces))
    assert check(cube, scene, [(0.6, 0)]).reason == "cube touches solid"
    assert check(cube, scene, [(0, 0), (0.1, 0)]) is None  # Beside the ball; in the ring's hole.


def test_an_obstacle_inside_a_links_mesh_is_a_hit(tree):
    state = np.zeros(4)
    hook = tree.link_poses(state)["hook"] @ tree.skeleton.urdf.bodies[-1].pose
    inside, in_the_crook = (hook @ [0.1, 0.02, 0, 1])[:3], (hook @ [0.08, 0.08, 0, 1])[:3]
    assert check(tree, Scene().add_sphere("pea", 0.005, inside), [state]).bodies == ("hook", "pea")
    assert check(tree, Scene().add_sphere("pea", 0.005, in_the_crook), [state]) is None


def test_a_cavity_and_an_open_box_are_free_inside(cube):
    outer, inner = trimesh.creation.box((1, 1, 1)), trimesh.creation.box((0.5, 0.5, 0.5))
    inner.invert()
    hollow = Scene().add_mesh("hollow", outer + inner)
    assert check(cube, hollow, [(0, 0), (0.1, 0.1)]) is None
    assert check(cube, hollow, [(0.375, 0)])
    lidless = outer.vertices, outer.faces[outer.face_normals[:, 2] < 0.5]
    assert check(cube, Scene().add_mesh("bin", lidless), [(0, 0), (0.3, 0.1)]) is None


@given(count=st.integers(1, 300), kind=st.sampled_from(["even", "alike", "ever smaller"]))
def test_a_meshs_tree_has_each_triangle_as_a_leaf_and_stays_shallow(count, kind):
    triangles = np.random.default_rng(count).random((count, 3, 3))
    if kind == "alike":
        triangles[:] = triangles[0]
    elif kind == "ever smaller":  # The cheapest cut always takes off a single one.
        triangles *= 0.05 ** np.arange(count)[:, None, None]
    order, levels = split(triangles, 1000)
    runs = np.concatenate(levels)
    assert sorted(order) == sorted(runs[runs[:, 1] - runs[:, 0] == 1, 0]) == [*range(count)]
    assert len(runs) == 2 * count - 1
    assert len(levels) + np.log2(MAX_TRIANGLES / count) < DEEPEST


def test_a_tree_of_boxes_gives_the_verdicts_of_a_tree_of_hulls(cube, monkeypatch):
    ring, rng = trimesh.creation.torus(0.5, 0.2, 48, 24), np.random.default_rng(0)
    placed = ("ring", ring, (0, 0, 0), (0.3, 0.1, 0.3, 0.9))
    of_hulls = Scene().add_mesh(*placed)
    monkeypatch.setattr("mlsbmp.geometry.hull_tree._MOST_FOR_HULLS", 0)
    of_boxes = Scene().add_mesh(*placed)
    paths = rng.uniform(-0.8, 0.8, (300, 1, 2)) + rng.uniform(-0.1, 0.1, (300, 2, 2))
    verdicts = [[not check(cube, scene, path) for path in paths] for scene in (of_hulls, of_boxes)]
    assert verdicts[0] == verdicts[1]
    assert 0.2 < np.mean(verdicts) < 0.9


def test_the_benchmark_of_meshes(capsys):
    assert main(["bench", "meshes", "--triangles", "800"]) == 0
    assert "800 triangles" in capsys.readouterr().out


def test_a_meshs_tree_parts_boards_and_does_not_span_the_gap():
    low = trimesh.creation.box((1, 1, 0.02)).subdivide().triangles
    high = trimesh.creation.box((1, 1, 0.02)).triangles + np.array([0, 0, 0.4])
    order, levels = split(np.concatenate([low, high]), 2)
    assert sorted(order[slice(*levels[1][0])]) == [*range(len(low))]


@pytest.mark.parametrize(("margin", "free"), [(0, True), (0.0199, True), (0.0201, False)])
def test_margin_holds_between_waypoints(cube, margin, free):
    scene = Scene().add_sphere("ball", 0.03, (0.123, 0.1, 0))
    fault = check(cube, scene, [(-1, 0), (1, 0)], margin)
    assert (fault is None) == free
    assert free or "within the margin" in fault.reason


def test_margin_spares_the_base_on_its_table(shelf):
    assert check(shelf.robot, shelf.scene, [shelf.start], margin=0.02) is None


def test_the_fault_names_its_edge(cube):
    scene = Scene().add_box("wall", (0.1, 0.1, 0.1), (0.5, 0.5, 0))
    assert check(cube, scene, [(0, 0), (0.5, 0), (0.5, 1), (0, 1)]).edge == 1


def test_limits_allow_rounding_only(cube):
    assert check(cube, Scene(), [(0, 0), (1.00001, 0)]) is None
    assert "x = 1.0001 is outside its limits" in check(cube, Scene(), [(0, 0), (1.0001, 0)]).reason


@pytest.mark.parametrize("path", [[], np.empty((0, 2)), [(0, 0, 0)], [(0, np.nan)], [0, 0], "path"])
def test_a_malformed_path_is_an_error(cube, path):
    with pytest.raises(mlsbmp.InputError, match="path"):
        check(cube, Scene(), path)


def test_joints_that_are_held_in_contact_make_every_state_invalid(shelf):
    folded = shelf.robot.using(joints=["joint7"], held={"joint2": 1.6, "joint4": 2.4})
    assert "base" in check(folded, Scene(), [[0.0]]).bodies
