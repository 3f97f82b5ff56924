"""Robots as ROS packages have them: xacro, text, MoveIt's configurations, chains and postures."""

import json
from pathlib import Path

import numpy as np
import pytest
import trimesh

from mlsbmp import Experiment, InputError, Problem, Robot, Scene, demo, plan
from mlsbmp.cli.main import main
from mlsbmp.robots import xacro_file

MACRO = """<robot xmlns:xacro="http://wiki.ros.org/xacro">
  <xacro:macro name="segment" params="name parent">
    <link name="${name}"><collision><geometry>
      <mesh filename="package://arm_description/bar.stl"/></geometry></collision></link>
    <joint name="${name}_joint" type="revolute"><parent link="${parent}"/><child link="${name}"/>
      <origin xyz="$(arg length) 0 0"/><axis xyz="0 0 1"/>
      <limit lower="${-sizes.most}" upper="${sizes['most']}" velocity="1"/></joint>
  </xacro:macro></robot>"""
TOP = """<?xml version="1.0"?><robot xmlns:xacro="http://wiki.ros.org/xacro" name="$(arg name)">
  <xacro:arg name="length" default="0.5"/><xacro:arg name="wrist" default="false"/>
  <xacro:property name="sizes" value="${xacro.load_yaml('../sizes.yaml')}"/>
  <xacro:include filename="$(find arm_description)/urdf/macro.xacro"/>
  <link name="base"/><xacro:segment name="upper" parent="base"/>
  <xacro:segment name="lower" parent="upper"/>
  <xacro:if value="$(arg wrist)"><xacro:segment name="wrist" parent="lower"/></xacro:if></robot>"""
SRDF = """<robot name="arm"><group name="arm"><chain base_link="base" tip_link="lower"/></group>
  <group_state name="home" group="arm">
    <joint name="upper_joint" value="0.1"/><joint name="lower_joint" value="0.2"/></group_state>
  <group_state name="far out" group="arm">
    <joint name="upper_joint" value="1"/><joint name="lower_joint" value="-1"/></group_state>
  <disable_collisions link1="upper" link2="lower"/></robot>"""
SETTINGS = """moveit_setup_assistant_config:
  URDF: {package: arm_description, relative_path: urdf/arm.xacro,
         xacro_args: "--inorder name:='my arm' length:=0.7"}
  SRDF: {relative_path: config/arm.srdf}"""
LIMITS = "joint_limits: {upper_joint: {max_position: !degrees 60, max_acceleration: 2}}"


@pytest.fixture
def workspace(tmp_path):
    """Two packages in different repositories, the first in a folder with another name."""
    described, config = tmp_path / "src/vendor/Arm-ROS2", tmp_path / "src/ours/arm_moveit_config"
    for file, text in {
        described / "package.xml": "<package><name>arm_description</name></package>",
        described / "sizes.yaml": "most: !degrees 90",
        described / "urdf/macro.xacro": MACRO,
        described / "urdf/arm.xacro": TOP,
        config / "package.xml": "<package><name>arm_moveit_config</name></package>",
        config / ".setup_assistant": SETTINGS,
        config / "config/arm.srdf": SRDF,
        config / "config/joint_limits.yaml": LIMITS,
    }.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    trimesh.creation.box((0.3, 0.05, 0.05)).export(described / "bar.stl")
    return described / "urdf/arm.xacro", config


def test_xacro_finds_its_packages_and_takes_its_arguments(workspace):
    robot = Robot.from_urdf(workspace[0], mappings={"name": "a", "wrist": True, "length": 0.25})
    assert (robot.name, robot.joint_names[-1]) == ("a", "wrist_joint")
    assert robot.bounds[0] == pytest.approx([-np.pi / 2, np.pi / 2])
    assert robot.link_poses([0, 0, 0])["wrist"][0, 3] == pytest.approx(0.75)


@pytest.mark.parametrize(
    ("mappings", "edit", "says"),
    [
        (None, ("", ""), "'name' has no default; give it with mappings="),
        ({"name": "a", "lenght": 1}, ("", ""), "no argument 'lenght', but there is 'length'"),
        ({"name": "a"}, ("find arm_", "find leg_"), "package 'leg_description' is not found"),
        ({"name": "a"}, ("sizes.yaml", "gone.yaml"), "gone.yaml"),
    ],
)
def test_what_a_xacro_file_lacks_is_named(workspace, mappings, edit, says):
    workspace[0].write_text(TOP.replace(*edit))
    with pytest.raises(InputError, match=says):
        Robot.from_urdf(workspace[0], mappings=mappings)


def test_a_xacro_file_that_never_ends_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(xacro_file, "MAX_SECONDS", 0.3)
    (file := tmp_path / "a.xacro").write_text('<robot a="${python.sum(python.range(10**12))}"/>')
    with pytest.raises(InputError, match=r"more than the limit of 0\.3 s"):
        Robot.from_urdf(file)


def test_the_expressions_in_a_file_of_another_name_are_run_only_when_asked(workspace):
    file = workspace[0].rename(workspace[0].with_suffix(".urdf"))
    with pytest.raises(InputError, match=r"give mappings=\{\}"):
        Robot.from_urdf(file)
    assert Robot.from_urdf(file, mappings={"name": "a"}).name == "a"


def test_text_gives_the_robot_that_its_file_does():
    texts = ("\ufeff" + file.read_text() for file in (demo.URDF, demo.SRDF))
    packages = {"mlsbmp_demo": Path(demo.URDF).parent}
    robot = Robot.from_urdf(*texts, "arm", packages=packages)
    assert robot.fingerprint == Robot.from_urdf(demo.URDF, demo.SRDF).fingerprint
    with pytest.raises(InputError, match=r"^the given text: is not well-formed"):
        Robot.from_urdf("<robot><link")


def test_a_moveit_configuration_gives_all_three_files(workspace):
    robot = Robot.from_urdf(workspace[1], group="arm", limits={"lower_joint": (-1, 1)})
    assert robot.name == "my arm"
    assert robot.link_poses([0, 0])["lower"][0, 3] == pytest.approx(1.4)
    assert robot.bounds == pytest.approx(np.array([[-np.pi / 2, np.pi / 3], [-1, 1]]))
    assert robot.motion_limits.acceleration[0] == 2


def test_the_setup_assistants_own_urdf_comes_first(workspace):
    (config := workspace[1] / "config").with_name(".setup_assistant").unlink()
    with pytest.raises(InputError, match=r"config/arm\.urdf, which is missing"):
        Robot.from_urdf(config)
    text = TOP.replace("$(arg name)", "wrapped").replace("..", "$(find arm_description)")
    (config / "arm.urdf.xacro").write_text(text)
    assert Robot.from_urdf(config).name == "wrapped"
    with pytest.raises(InputError, match="has no SRDF"):
        Robot.from_urdf(workspace[0].parent)


def test_postures_are_starts_and_goals(workspace):
    robot = Robot.from_urdf(workspace[1])
    problem = Problem.for_arm(robot, Scene(), "home", "far out")
    assert (problem.start.tolist(), problem.goal.tolist()) == ([0.1, 0.2], [1, -1])
    assert Problem.for_arm(robot, Scene(), "home", ["far out", [0, 0]]).reaches([1, -1])
    assert robot.using(held={"lower_joint": 0.2}).state("home").tolist() == [0.1]
    with pytest.raises(InputError, match=r"'lower_joint' at 0\.2, but it is held at 0"):
        robot.using(tip="upper").state("home")
    with pytest.raises(InputError, match="choose from: home, far out"):
        robot.state("hone")


def test_a_tip_chooses_its_chain():
    robot = Robot.from_urdf(demo.URDF, tip="hand")
    assert robot.joint_names == [f"joint{k}" for k in range(1, 8)]
    assert robot.using(tip="elbow", held={"joint1": 0.3}).joint_names == ["joint2", "joint3"]
    with pytest.raises(InputError, match="moves the tip 'base'"):
        robot.using(tip="base")


def test_a_contact_at_the_start_names_its_cures():
    robot = Robot.from_urdf(demo.URDF, demo.SRDF, "arm")
    validator = Problem.for_arm(robot, Scene(), [0] * 7, [0] * 7).validator()
    states = np.random.default_rng(0).uniform(*robot.bounds.T, (5000, 7))
    start, links = next(
        (q, fault.bodies)
        for q in states
        if (fault := validator.state_fault(q)) and "finger" in fault.reason
    )
    message = plan(Problem.for_arm(robot, Scene(), start, [0] * 7)).message
    assert "if gripper = 0 is wrong, give held=" in message
    assert message.endswith(f"give exempt=[{links}]")


def test_the_command_line_and_an_experiments_file_take_them(workspace, tmp_path, capsys):
    trimesh.creation.box(bounds=[[3, 3, 3], [4, 4, 4]]).export(mesh := tmp_path / "far.stl")
    options = ["--robot", workspace[1], "--mapping", "length:=0.4", "--mesh", mesh, "--json"]
    ends = ["--tip", "lower", "--start", "home", "--goal", "far out"]
    assert main(["plan", *map(str, options), *ends, "--planner", "rrt-connect"]) == 0
    assert json.loads(capsys.readouterr().out)["path"][-1] == [1, -1]
    (file := tmp_path / "experiment.yaml").write_text(
        f"planners: [rrt-connect]\nproblems: [{{robot: {workspace[1]}, mesh: far.stl, "
        "mappings: {wrist: true}, tip: upper, start: [0], goal: [1]}]"
    )
    (problem,) = Experiment.load(file).problems.values()
    assert [*problem.robot.held] == ["lower_joint", "wrist_joint"]
