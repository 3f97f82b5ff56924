"""Torques, beside MuJoCo's inverse dynamics."""

import re

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import mlsbmp
from mlsbmp import InputError, Problem, Robot, Scene, Status, Trajectory, demo
from mlsbmp.cli.main import main
from mlsbmp.robots.dynamics import Dynamics
from mlsbmp.testing.dynamics_judge import DynamicsJudge

mujoco = pytest.importorskip("mujoco")

SIZE, PLACE = (0.03, 0.04, 0.05), (0.0, 0.0, 0.06)
FAST = {"velocity": 2.0, "acceleration": 30.0}


@pytest.fixture(scope="module")
def urdf(tmp_path_factory):
    """The demo arm, with masses whose centres and axes are askew."""
    rng = np.random.default_rng(0)

    def with_mass(link):
        xyz, rpy = (" ".join(map(str, rng.uniform(-most, most, 3))) for most in (0.05, 1))
        tensor = 'ixx="0.01" iyy="0.012" izz="0.006" ixy="0.001" ixz="-0.001" iyz="0.0005"'
        parts = f'<origin xyz="{xyz}" rpy="{rpy}"/><mass value="0.5"/><inertia {tensor}/>'
        return f"{link[0]}<inertial>{parts}</inertial>"

    file = tmp_path_factory.mktemp("heavy") / "arm.urdf"
    file.write_text(re.sub(r'<link name="\w+">', with_mass, demo.URDF.read_text()))
    return file


def carrying(urdf, mass):
    robot = Robot.from_urdf(urdf, demo.SRDF, "arm")
    pose = np.eye(4)
    pose[:3, 3] = PLACE
    judge = DynamicsJudge(urdf, robot.joint_names, ("hand", SIZE, pose, mass))
    return robot.carrying(Scene().add_box("brick", SIZE, PLACE), "hand", mass=mass), judge


def needed(judge, trajectory):
    ticks = np.linspace(0, trajectory.duration, 700)
    return abs(judge.torques(*np.swapaxes([*map(trajectory.state_at, ticks)], 0, 1))).max(axis=0)


def swing(robot):
    return Problem.for_arm(robot, Scene(), [0, 1.2, 0, 0.2, 0, 0, 0], [2, -0.9, 1, -0.5, 1, 1, 0])


def test_torques_are_mujocos(urdf):
    robot, judge = carrying(urdf, 2.0)
    motions = np.random.default_rng(1).uniform(-2, 2, (3, 37, 7))
    assert Dynamics.of(robot).torques(*motions) == pytest.approx(judge.torques(*motions), abs=2e-3)


def test_an_mjcf_has_slides_armature_gravity_and_the_ranges_of_its_actuators(tmp_path):
    (file := tmp_path / "arm.xml").write_text("""<mujoco><option gravity="1 0 -5"/><worldbody>
      <body pos="0 0 1"><joint name="a" axis="0 1 0" armature="0.3" actuatorfrcrange="-9 7"/>
        <geom type="box" size=".2 .02 .03" pos=".2 0 0"/>
        <body pos=".5 0 0" euler="20 30 0">
          <joint name="b" type="slide" axis="1 0 1" range="-.1 .1"/><geom size=".04"/>
          <body pos=".2 0 0"><joint name="c" pos="0 .1 0"/><geom size=".03"/></body>
      </body></body></worldbody>
      <actuator><position joint="a" kp="9"/><motor joint="b" gear="5" ctrlrange="-2 3"/>
        <position joint="c" kp="9" forcerange="-4 4"/></actuator></mujoco>""")
    robot, model = mlsbmp.read_mujoco(file).robot, mujoco.MjModel.from_xml_path(str(file))
    assert robot.effort_limits.tolist() == [7, 10, 4]
    motion, data = np.random.default_rng(0).uniform(-0.09, 0.09, (3, 1, 3)), mujoco.MjData(model)
    motion[1:] *= 30
    data.qpos, data.qvel, data.qacc = motion[:, 0]
    mujoco.mj_inverse(model, data)
    assert Dynamics.of(robot).torques(*motion)[0] == pytest.approx(data.qfrc_inverse, abs=1e-3)


@pytest.mark.parametrize("planned", [False, True])
def test_the_limits_are_kept_and_used(urdf, planned):
    robot, judge = carrying(urdf, 2.0)
    problem = swing(robot)

    def timed(**options):
        if planned:
            return mlsbmp.plan_motion(problem, **FAST, **options).trajectory
        path = [problem.start, [1.2, 0.6, 0, 0.6, 0, 0.5, 0], problem.goal]
        return mlsbmp.time_path(problem, path, **FAST, **options)

    kept, rushed = timed(), timed(torque=False)
    assert 46 < needed(judge, kept).max() <= 50
    assert mlsbmp.check(robot, Scene(), kept) is None
    assert needed(judge, rushed).max() > 55
    assert mlsbmp.check(robot, Scene(), rushed, torque=False) is None
    columns = rushed.positions, rushed.velocities, rushed.accelerations
    for count in (1, 2, 3):
        given = Trajectory(rushed.joint_names, rushed.times, *columns[:count])
        assert "needs an effort of" in mlsbmp.check(robot, Scene(), given).reason
        given = Trajectory(kept.joint_names, kept.times, kept.positions.round(6))
        assert mlsbmp.check(robot, Scene(), given) is None


def test_a_limit_in_a_joint_limits_file_holds(urdf):
    robot, judge = carrying(urdf, 0.1)
    limits = {"joint1": {"has_effort_limits": True, "max_effort": 4}, "joint2": {"max_effort": 0}}
    trajectory = mlsbmp.plan_motion(swing(robot), limits=limits, **FAST).trajectory
    assert 3.5 < needed(judge, trajectory)[0] <= 4


def test_a_load_that_is_too_heavy_names_the_joint(urdf):
    problem = swing(carrying(urdf, 20.0)[0])
    result = mlsbmp.plan_motion(problem, **FAST)
    assert result.status is Status.TOO_HEAVY
    assert "brick of 20 kg, joint2 needs an effort of" in result.message
    with pytest.raises(InputError, match="joint2 needs an effort of"):
        mlsbmp.time_path(problem, mlsbmp.plan(problem), **FAST)


def test_a_goal_that_cannot_be_held_is_passed_over(urdf):
    robot, stretched = carrying(urdf, 6.0)[0], [0, 1.5, 0, 0, 0, 0, 0]
    for goals, status in (
        ([stretched, [1] + [0] * 6], Status.SOLVED),
        ([stretched], Status.TOO_HEAVY),
    ):
        problem = Problem.for_arm(robot, Scene(), [0] * 7, goals, ranked=True)
        assert mlsbmp.plan_motion(problem, **FAST).status is status


def test_gravity_may_point_any_way(urdf):
    tilt, state = Rotation.from_euler("z", 0.7), np.array([[0, 1.0, 0, 0.5, 0, 0, 0]])
    torques = []
    for gravity, turn in (([9.81, 0, 0], 0.0), (tilt.apply([9.81, 0, 0]), 0.7)):
        robot = Robot.from_urdf(urdf, demo.SRDF, "arm", gravity=gravity)
        state[0, 0] = turn
        torques.append(Dynamics.of(robot).torques(state, *np.zeros((2, 1, 7)))[0])
    assert torques[0] == pytest.approx(torques[1], abs=1e-4)
    assert abs(torques[0]).max() > 5


def test_an_inertial_that_cannot_be_read_stops_only_the_torques(urdf, tmp_path):
    (file := tmp_path / "arm.urdf").write_text(urdf.read_text().replace('"0.5"/><in', '"?"/><in'))
    problem = swing(Robot.from_urdf(file, demo.SRDF, "arm"))
    assert mlsbmp.plan_motion(problem, **FAST, torque=False)
    with pytest.raises(InputError, match=r"the <inertial> of 'base'.*torque=False"):
        mlsbmp.plan_motion(problem, **FAST)


def test_on_the_command_line(urdf, tmp_path, capsys):
    cell = ["--robot", str(urdf), "--srdf", str(demo.SRDF), "--scene", str(demo.SCENE)]
    cell += ["--request", str(demo.REQUEST)]
    for switch, code in (("--torque", 0), ("--no-torque", 1)):
        options = ["--trajectory", str(file := tmp_path / "move.json"), "--acceleration", "200"]
        assert main(["plan", *cell, *options, "--jerk", "1e5", switch]) == 0
        assert main(["check", str(file), *cell]) == code
    assert "needs an effort of" in capsys.readouterr().out
    assert main(["check", str(file), *cell, "--no-torque"]) == 0
