import shutil

import numpy as np
import pytest
import trimesh

import mlsbmp
from mlsbmp import InputError, Robot, demo
from mlsbmp.geometry.shapes import Mesh


@pytest.fixture
def edited(tmp_path, tree_urdf):
    """Return a function that writes the tree robot with one piece of text replaced."""
    shutil.copy(tree_urdf.with_name("hook.obj"), tmp_path)

    def write(old, new, encoding="utf-8"):
        text = tree_urdf.read_text()
        assert old in text
        (tmp_path / "edited.urdf").write_bytes(text.replace(old, new).encode(encoding))
        return tmp_path / "edited.urdf"

    return write


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("hook.obj", "gone.obj", "link 'hook'.*gone.obj.*not found"),
        ('<sphere radius="0.04"/>', '<cone radius="0.04"/>', "link 'slider'.*unknown shape 'cone'"),
        ('radius="0.04"', 'radius="nan"', "link 'slider'.*radius"),
        ('radius="0.04"', 'radius="-0.04"', "link 'slider'.*positive"),
        ('size="0.3 0.2 0.1"', 'size="0.3 0.2"', "link 'base'.*3 values"),
        ('size="0.3 0.2 0.1"', 'size="0,3 0,2 0,1"', "link 'base'.*numeric"),
        ('type="continuous"', 'type="spherical"', "joint 'turn'.*unknown joint type"),
        ('mimic joint="swing"', 'mimic joint="swang"', "joint 'follow'.*unknown joint 'swang'"),
        ('lower="-2" upper="2"', 'lower="2" upper="-2"', "joint 'lift'.*above"),
        ('<child link="left"/>', '<child link="lift"/>', "joint 'lift'.*unknown link"),
        ('<axis xyz="1 0 0"/>', '<axis xyz="0 0 0"/>', "joint 'slide'.*axis"),
        ("collision>", "Collision>", "'collision' is meant"),
        ("</robot>", "", "not well-formed"),
        ("<robot ", '<!DOCTYPE robot [<!ENTITY a "b">]><robot ', "DOCTYPE"),
    ],
)
def test_errors_name_the_file_and_the_element(edited, old, new, words):
    with pytest.raises(InputError, match=f"edited.urdf: .*{words}"):
        Robot.from_urdf(edited(old, new))


@pytest.mark.parametrize(
    ("old", "new", "encoding"),
    [
        ("\n", "\r\n", "utf-8-sig"),
        ("\n", "\r", "utf-16"),
        ("<?xml", "\n\n<?xml", "utf-8"),
        ("0.001 0.001 0.002", " 1e-3\t1E-3  +2e-3 ", "utf-8"),
        ("package://helpers/", "", "utf-8"),
        ("package://helpers/", ".\\", "utf-8"),
        ('"revolute"', '"Revolute"', "utf-8"),
    ],
)
def test_other_spellings_give_the_same_robot(edited, tree, old, new, encoding):
    assert Robot.from_urdf(edited(old, new, encoding)).fingerprint == tree.fingerprint


def test_packages_are_found_where_told(edited, tree, tmp_path, monkeypatch):
    urdf, folder = edited("helpers/hook.obj", "parts/meshes/l.obj"), tmp_path / "far" / "parts"
    (folder / "meshes").mkdir(parents=True)
    (tmp_path / "hook.obj").rename(folder / "meshes" / "l.obj")
    with pytest.raises(InputError, match="--package parts=FOLDER"):
        Robot.from_urdf(urdf)
    assert Robot.from_urdf(urdf, packages={"parts": folder}).fingerprint == tree.fingerprint
    monkeypatch.setenv("ROS_PACKAGE_PATH", str(folder.parent))
    assert Robot.from_urdf(urdf).fingerprint == tree.fingerprint


@pytest.mark.parametrize("name", ["box.stl", "box.STL", "ascii.stl", "box.obj", "box.dae"])
def test_mesh_formats_with_scale(tmp_path, name):
    kind = "stl_ascii" if name == "ascii.stl" else name[-3:].lower()
    trimesh.creation.box((1, 2, 3)).apply_translation((1, 0, 0)).export(tmp_path / name, kind)
    corners = Mesh.load(tmp_path / name, (-2, 1, 0.5)).triangles().reshape(-1, 3)
    assert corners.min(axis=0) == pytest.approx([-3, -1, -0.75])
    assert corners.max(axis=0) == pytest.approx([-1, 1, 0.75])


def test_dae_units_are_applied(tmp_path):
    text = trimesh.creation.box((100, 200, 300)).export(file_type="dae").decode()
    assert "</asset>" in text
    (tmp_path / "mm.dae").write_text(text.replace("</asset>", '<unit meter="0.001"/></asset>'))
    sides = np.ptp(Mesh.load(tmp_path / "mm.dae").triangles(), axis=(0, 1))
    assert sides == pytest.approx([0.1, 0.2, 0.3])


def test_without_an_srdf_only_neighbours_are_exempt(tree):
    joined = ["base trunk", "trunk left", "left slider", "trunk right", "right hook"]
    assert tree.exempt == {frozenset(pair.split()) for pair in joined}


@pytest.mark.parametrize(("limits", "expected"), [("-1 2", [-1.2, 0.8]), ("3 4", [-1.5, 1.5])])
def test_a_mimics_limits_narrow_its_driver_unless_nothing_is_left(edited, limits, expected):
    urdf = edited('lower="-3" upper="3"', 'lower="{}" upper="{}"'.format(*limits.split()))
    assert Robot.from_urdf(urdf).bounds[-1] == pytest.approx(expected)


def test_a_pair_that_always_touches_is_exempt(edited):
    robot = Robot.from_urdf(edited('size="0.3 0.2 0.1"', 'size="0.3 0.3 0.8"'))
    assert frozenset(("base", "right")) in robot.exempt


def test_groups_and_held_joints():
    robot = Robot.from_urdf(demo.URDF, demo.SRDF, "arm", held={"gripper": 0.03})
    assert robot.joint_names == [f"joint{i}" for i in range(1, 8)]
    links = robot.link_poses(np.zeros(7))
    assert links["left_finger"][1, 3] - links["right_finger"][1, 3] == pytest.approx(0.06)
    assert Robot.from_urdf(demo.URDF, demo.SRDF).joint_names[-1] == "gripper"
    with pytest.raises(mlsbmp.Error, match=r"arm\.srdf: unknown group 'leg'; choose from: arm"):
        Robot.from_urdf(demo.URDF, demo.SRDF, "leg")
