"""URDF as other programs take it: loose XML, odd shapes, and meshes in packages."""

import warnings

import pytest
import trimesh

import mlsbmp
from mlsbmp import GeometryWarning, InputError, Problem, Robot, Scene
from mlsbmp.cli.main import main
from mlsbmp.geometry.shapes import Primitive
from mlsbmp.robots.urdf import read_urdf
from mlsbmp.robots.xml_file import Document

BAR = '<box size="0.4 0.1 0.1"/>'


def arm(shape=BAR, before="", within=""):
    """Return a URDF of one shape that circles the z axis at 0.5 m."""
    return f"""<robot name="arm"><link name="base"/>{before}
      <link name="arm">{within}
        <collision name="tip"><origin xyz="0.5 0 0"/><geometry>{shape}</geometry></collision></link>
      <joint name="turn" type="revolute"><parent link="base"/><child link="arm"/>
        <axis xyz="0 0 1"/><limit lower="-2" upper="2"/></joint>
    </robot>"""


def write(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content.encode() if isinstance(content, str) else content)
    return file


@pytest.fixture
def load(tmp_path):
    return lambda content: Robot.from_urdf(write(tmp_path / "arm.urdf", content))


DECLARATION = '<?xml version="1.0" encoding="{}"?>'
LOOSE = {
    "undeclared prefix": arm(before='<gazebo><controller:joint a:b="1"/></gazebo>'),
    "another program's joint": arm(before='<drake:joint xmlns:drake="urn:drake" name="x"/>'),
    "a prefix on every tag": arm().replace("<", "<u:").replace("<u:/", "</u:"),
    "hyphens": arm(before="<!--- a -- b --->"),
    "markup in a comment": arm(before="<!-- <link name='x'> it's <!ENTITY -->"),
    "ampersands": arm(before='<plugin url="a?b&c=&nbsp;">R&D ]]></plugin>'),
    "markup in a value": arm(before='<plugin if="a<b" text="<!--"/><a b="-->"/>'),
    "character data": arm(before="<script><![CDATA[ a < b <!-- it's ]]></script>"),
    "no space between attributes": arm().replace('" upper', '"upper'),
    "a comment before the declaration": "<!-- BSD -->\n" + DECLARATION.format("UTF-8") + arm(),
    "text around it": f"xacro: it's deprecated\n{arm()}\nDone.\n\0",
    "elements around it": f"<gazebo/>{arm()}<gazebo/>",
    "a doctype": '<!DOCTYPE robot SYSTEM "urdf.dtd" [<!ELEMENT robot ANY>]>' + arm(),
    "control characters": arm(before="\x0c<!-- \x1b[0m -->"),
    "not in UTF-16": DECLARATION.format("UTF-16") + arm(),
    "an unknown encoding": DECLARATION.format("ANSI") + arm(),
    "not in UTF-8": (DECLARATION.format("UTF-8") + arm(before="<!-- 90° -->")).encode("latin-1"),
    "commas": arm().replace("0.5 0 0", "0.5, 0, 0"),
    "an origin twice": arm().replace("<geometry>", '<origin xyz="0.5 0 0"/><geometry>'),
}


@pytest.mark.parametrize("name", LOOSE)
def test_loose_xml_gives_the_same_robot(load, name):
    assert load(LOOSE[name]).fingerprint == load(arm()).fingerprint


@pytest.mark.parametrize(
    ("name", "written", "encoding"),
    [("R&D", "R&D", "utf-8"), ("R&D", "R&amp;D", "utf-8"), ("底座", "底座", "gbk")],
)
def test_names_are_kept_as_written(load, name, written, encoding):
    text = DECLARATION.format(encoding) + arm().replace('"turn"', f'"{written}"')
    assert load(text.encode(encoding)).joint_names == [name]


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (arm(before="<gazebo>"), "mismatched tag in line 6"),
        (arm(before="<!-- ------------ -->" * 100 + "<a><b></a></b>"), "mismatched tag"),
        (arm(before="<!-- never closed"), "comment is never closed"),
        (arm().replace('0.5 0 0"', "0.5 0 0"), "not well-formed"),
        (arm() + '<link name="tool"/>', "<link> outside its <robot>"),
        (arm(within=f"<visual><collision><geometry>{BAR}</geometry></collision></visual>"), "in a"),
        (arm(before='<xacro:include filename="tool.xacro"/>'), "give mappings={}"),
        (arm().replace("<geometry>", '<origin xyz="1 0 0"/><geometry>'), "they differ"),
        (arm().replace("<origin", '<origin rpy="1 0 0" quat_xyzw="0 0 0 1"'), "both rpy and quat"),
        ('<!DOCTYPE a [<!ENTITY tool SYSTEM "tool.xml">]>' + arm(before="&tool;"), "entity"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_xml_that_would_lose_part_of_the_robot(load, content, says):
    with pytest.raises(InputError, match=says):
        load(content)


def test_every_cut_of_a_urdf_is_refused(load):
    text = DECLARATION.format("UTF-8") + arm(before="<!-- a --><![CDATA[b]]><?c d?>")
    for length in range(len(text)):
        with pytest.raises(InputError):
            load(text[:length])


CAPSULE = 'capsule radius="0.1" length="0.4"'


@pytest.mark.parametrize(
    "text",
    [
        arm(f"<{CAPSULE}/>"),
        arm(f"<drake:{CAPSULE}/>"),
        arm(
            '<cylinder radius="0.1" length="0.4"/>',
            within='<collision_checking><capsule name="tip"/></collision_checking>',
        ),
    ],
    ids=["urdf", "drake", "pinocchio"],
)
def test_capsules(tmp_path, text):
    (body,) = read_urdf(Document(write(tmp_path / "arm.urdf", text))).bodies
    assert body.shape == Primitive.capsule(0.1, 0.4)


def test_all_shapes_of_one_geometry_count(tmp_path):
    file = write(tmp_path / "arm.urdf", arm(BAR + '<sphere radius="1"/>'))
    assert len(read_urdf(Document(file)).bodies) == 2


@pytest.mark.parametrize(
    "shape",
    [
        f"<{CAPSULE}/>",
        '<box size="0 0 0"/>',
        '<box size="0.1 0 0"/>',
        '<box size="0.1 0.1 0"/>',
        '<sphere radius="0"/>',
        '<sphere radius="1e-9"/>',
        '<cylinder radius="0.1" length="0"/>',
        '<cylinder radius="0" length="0.1"/>',
        '<cylinder radius="1e-4" length="1e-4"/>',
        '<mesh filename="cube.stl" scale="0 0 0"/>',
        '<mesh filename="cube.stl" scale="0.1 0.1 0"/>',
    ],
)
def test_round_flat_and_tiny_shapes_are_planned_for_and_collide(load, tmp_path, shape):
    trimesh.creation.box().export(tmp_path / "cube.stl")
    robot, scene = load(arm(shape)), Scene().add_sphere("ball", 0.01, (0.5, 0, 0))
    assert mlsbmp.plan(Problem.for_arm(robot, scene, [1], [2]))
    assert mlsbmp.check(robot, scene, [[-1], [1]]).bodies == ("arm", "ball")


UNCHECKED = arm(
    before=f'<link name="camera"><visual><geometry>{BAR}</geometry></visual></link>'
    '<joint name="mount" type="fixed"><parent link="arm"/><child link="camera"/></joint>',
    within=f"<visual><geometry>{BAR}</geometry></visual>",
)


def test_links_with_only_a_visual_are_named(load):
    with pytest.warns(GeometryWarning, match="against them: camera$") as caught:
        robot = load(UNCHECKED)
    assert caught[0].filename == __file__
    assert robot.visual_only_links == ("camera",)


def test_the_command_line_shows_a_warning_as_one_line(tmp_path, capsys):
    file = write(tmp_path / "arm.urdf", UNCHECKED)
    warnings.simplefilter("always", GeometryWarning)
    cell = ["--robot", str(file), "--scene", str(write(tmp_path / "scene.yaml", "world: {}"))]
    assert main(["plan", *cell, "--start", "0", "--goal", "1"]) == 0
    (line,) = (line for line in capsys.readouterr().err.splitlines() if "arm.urdf" in line)
    assert line.startswith("mlsbmp: warning: ")


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """Return a function that makes a folder with a cube of some side in meshes/part.stl."""
    for variable in ("ROS_PACKAGE_PATH", "AMENT_PREFIX_PATH"):
        monkeypatch.delenv(variable, raising=False)

    def make(folder, side=None, name=None):
        if side:
            content = trimesh.creation.box([side] * 3).export(file_type="stl")
            write(tmp_path / folder / "meshes/part.stl", content)
        if name:
            write(tmp_path / folder / "package.xml", f"<package><name> {name} </name></package>")
        return tmp_path / folder

    return make


def side_found(folder, uri="package://tool/meshes/part.stl", within=""):
    file = write(folder / "urdf/arm.urdf", arm(f'<mesh filename="{uri}"/>', within=within))
    return 2 * read_urdf(Document(file)).bodies[0].shape.half[0]


def test_a_package_is_known_by_its_manifest_and_not_by_its_folder(workspace):
    workspace("src/tool", 1, "old_tool")
    workspace("src/tool-main", 2, "tool")
    assert side_found(workspace("src/arm", 3, "arm")) == 2


def test_the_urdfs_own_package_comes_before_another_copy(workspace):
    workspace("tool", 1, "tool")
    assert side_found(workspace("tool-v2", 2, "tool")) == 2


def test_ros_package_path_is_searched_in_depth(workspace, monkeypatch, tmp_path):
    workspace("far/vendor/grippers", 2, "tool")
    monkeypatch.setenv("ROS_PACKAGE_PATH", str(tmp_path / "far"))
    assert side_found(workspace("arm", 1, "arm")) == 2


@pytest.mark.parametrize(
    "uri",
    [
        "package://my-tool/meshes/part.stl",
        "package:///my_tool/meshes/part.stl",
        "model://my_tool/meshes/part.stl",
        "meshes/part.stl",
    ],
)
def test_other_ways_to_name_a_mesh(workspace, uri):
    assert side_found(workspace("my-tool", 2, "my_tool"), uri) == 2


def test_a_lone_package_without_a_manifest_may_have_any_folder(workspace):
    assert side_found(workspace("download", 2)) == 2


@pytest.mark.parametrize("folder", ["arm", "download"])
def test_a_folder_does_not_stand_for_two_packages(workspace, folder):
    visual = '<visual><geometry><mesh filename="package://arm/part.dae"/></geometry></visual>'
    with pytest.raises(InputError, match="--package tool="):
        side_found(workspace(folder, 1), within=visual)


def test_a_file_that_its_package_lacks_is_not_taken_from_beside_the_urdf(workspace, tmp_path):
    (tmp_path / "tool").mkdir()
    with pytest.raises(InputError, match="not found"):
        side_found(workspace("arm", 1))


def test_the_working_folder_lends_no_mesh(workspace, monkeypatch):
    monkeypatch.chdir(here := workspace("other", 1))
    with pytest.raises(InputError, match="not found"):
        side_found(here / "../arm")
