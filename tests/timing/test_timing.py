"""Timed trajectories, their limits and their files."""

import csv
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import BPoly

import mlsbmp
from mlsbmp import InputError, Problem, Robot, Scene, Trajectory, Upright, demo, time_path
from mlsbmp.cli.main import main
from mlsbmp.timing.limits import limits_of
from moveit_edits import moveit
from reference import Reference

ACCELERATIONS = np.array([5, 4, 6, 6, 10, 10, 10])


def quintic(trajectory):
    """As ROS's joint trajectory controller interpolates."""
    rows = np.stack([trajectory.positions, trajectory.velocities, trajectory.accelerations], 1)
    return BPoly.from_derivatives(trajectory.times, rows)


@pytest.mark.parametrize("seed", range(3))
def test_what_a_controller_runs_is_free_within_the_limits_and_quick(shelf, seed):
    result = mlsbmp.plan(shelf, seed=seed)
    trajectory = time_path(shelf, result, demo.LIMITS, period=0.02)
    curve, ticks = quintic(trajectory), np.linspace(0, trajectory.duration, 2000)
    assert trajectory.positions[[0, -1]].tolist() == result.path[[0, -1]].tolist()
    assert not np.any([trajectory.velocities[[0, -1]], trajectory.accelerations[[0, -1]]])
    used = np.maximum(abs(curve(ticks, 1)) / 2, abs(curve(ticks, 2)) / ACCELERATIONS).max(axis=1)
    assert used.max() <= 1 + 1e-6
    assert np.median(used) > 0.9  # Some joint is always at a limit, if it is the quickest.
    assert curve(ticks) == pytest.approx(trajectory.at(ticks), abs=1e-9)
    assert not any(map(Reference(demo.URDF, shelf.robot, shelf.scene).touches, curve(ticks[::10])))


@settings(max_examples=25)
@given(st.floats(-8, 0), st.floats(-1, 1), st.floats(-1, 2))
def test_a_line_takes_the_time_of_its_trapezoid(cube, length, speed, push):
    length, speed, push = 10**length, 10**speed, 10**push
    problem = Problem.for_arm(cube, Scene(), [0, 0], [length, 0])
    trajectory = time_path(problem, [[0, 0], [length, 0]], velocity=speed, acceleration=push)
    speed = min(speed, cube.motion_limits.velocity[0])
    least = (
        length / speed + speed / push if length > speed**2 / push else 2 * (length / push) ** 0.5
    )
    assert least <= trajectory.duration <= 1.02 * least + 0.041


def test_a_corner_is_rounded_only_as_far_as_is_free(cube):
    path = [[0, 0], [0.5, 0], [0.5, 0.5]]
    scene = Scene().add_box("it", (0.3, 0.3, 1), (0.29, 0.21, 0))
    durations = []
    for obstacles, margin in (Scene(), 0), (scene, 0), (scene, 0.0099):
        problem = Problem.for_arm(cube, obstacles, path[0], path[-1])
        trajectory = time_path(problem, path, acceleration=1, margin=margin)
        states = trajectory.at(np.linspace(0, trajectory.duration, 5000))
        gap = np.linalg.norm(np.maximum(abs(states - [0.29, 0.21]) - 0.2, 0), axis=1).min()
        assert (gap > margin) == bool(len(obstacles))
        durations.append(trajectory.duration)
    assert durations[0] < durations[1] < durations[2]


def test_the_plans_margin_and_constraint_are_kept(shelf):
    up = shelf.robot.link_poses(shelf.start)["hand"][2, :3]
    goal = mlsbmp.PoseGoal("hand", (0.3, 0.4, 0.3))
    problem = Problem.for_arm(
        shelf.robot, shelf.scene, shelf.start, goal, Upright("hand", up, 0.01)
    )
    trajectory = time_path(problem, mlsbmp.plan(problem, margin=0.01), demo.LIMITS)
    tilts = [problem.constraint.angles(q)[0][0] for q in trajectory.at(np.linspace(0, 9, 900))]
    assert max(tilts) <= 0.01
    trajectory = time_path(shelf, mlsbmp.plan(shelf, margin=0.008), demo.LIMITS)
    assert mlsbmp.check(shelf.robot, shelf.scene, trajectory, margin=0.008) is None


@pytest.mark.parametrize("path", [[[0, 0]], [[0, 0]] * 2, [[0, 0], [0.3, 0], [0.3, 0], [0.1, 0]]])
def test_paths_that_rest_or_turn_back(cube, path):
    trajectory = time_path(Problem.for_arm(cube, Scene(), path[0], path[-1]), path, acceleration=1)
    assert trajectory.at([0, 99]).tolist() == [path[0], path[-1]]


@pytest.mark.parametrize("bulge", ["velocities", "accelerations"])
def test_a_curve_that_swings_out_between_free_points_fails(cube, bulge):
    rates = {"velocities": np.zeros((2, 2)), "accelerations": np.zeros((2, 2))}
    rates[bulge] = np.array([[0, 0.4], [0, -0.4]] if bulge == "velocities" else [[0, 3.2]] * 2)
    ends = np.array([[0, 0], [0.5, 0]])
    trajectory = Trajectory(cube.joint_names, np.array([0, 1.0]), ends, **rates)
    top = quintic(trajectory)(0.5)[1] + 0.05
    for gap in (-5e-4, 5e-4):
        scene = Scene().add_box("wall", (9, 0.1, 1), (0, top + gap + 0.05, 0))
        assert mlsbmp.check(cube, scene, ends) is None
        fault = mlsbmp.check(cube, scene, trajectory)
        assert (fault and round(fault.fraction, 1)) == (0.5 if gap < 0 else None)


LIMITS = """default_velocity_scaling_factor: 5e-1
joint_limits:
  joint1: {has_velocity_limits: True, max_velocity: 1, has_jerk_limits: true, max_jerk: 20}
  joint2: {has_velocity_limits: false, max_velocity: 0, max_deceleration: -2}
  joint3: {has_velocity_limits: true, max_velocity: 9}
  gripper_mirror: {has_acceleration_limits: true, max_acceleration: 0.5}
"""


def test_the_tightest_limits_hold(shelf, tmp_path):
    (file := tmp_path / "joint_limits.yaml").write_text(LIMITS, "utf-8-sig", newline="\r\n")
    rates = limits_of(Robot.from_urdf(demo.URDF), shelf.scaling, file, acceleration=3).rates
    assert rates[:2].tolist() == [[0.5, *[1] * 6, 0.05], [3, 2, *[3] * 5, 0.5]]
    trajectory = time_path(shelf, mlsbmp.plan(shelf), file, acceleration=3)
    assert 2 < abs(np.diff(trajectory.accelerations[:, 0]) / 0.01).max() <= 20
    assert abs(trajectory.velocities[:, 0]).max() <= 0.5


@pytest.mark.parametrize("push", [1, 10, 1000])
def test_an_acceleration_that_the_jerk_never_reaches_does_not_slow_a_move(cube, tmp_path, push):
    (file := tmp_path / "limits.yaml").write_text("joint_limits: {x: {max_jerk: 1}}")
    problem = Problem.for_arm(cube, Scene(), [0, 0], [1, 0])
    trajectory = time_path(problem, [[0, 0], [1, 0]], file, velocity=1, acceleration=push)
    assert abs(np.diff(trajectory.accelerations[:, 0]) / 0.01).max() <= 1 + 1e-6
    assert 32 ** (1 / 3) <= trajectory.duration <= 60 ** (1 / 3)  # The least; and a quintic's.


def test_a_jerk_limit_under_a_tight_constraint_beats_slowing_all_alike(shelf, tmp_path):
    scene = Scene().add_box("post", size=(0.1, 0.1, 0.8), position=(0.6, 0.0, 0.4))
    ends = ([turn, 0.6, 0, 1.4, 0, np.pi / 2 - 2, 0] for turn in (-0.9, 0.9))
    problem = Problem.for_arm(shelf.robot, scene, *ends, Upright("hand", (-1, 0, 0), 0.003))
    rows = "".join(f"  {name}: {{max_jerk: 20}}\n" for name in shelf.robot.joint_names)
    (file := tmp_path / "limits.yaml").write_text("joint_limits:\n" + rows)
    result = mlsbmp.plan(problem)
    free = time_path(problem, result, acceleration=5)
    limited = time_path(problem, result, file, acceleration=5)
    jerks = [abs(np.diff(timed.accelerations, axis=0)).max() / 0.01 for timed in (free, limited)]
    assert jerks[1] <= 20 + 1e-4
    assert limited.duration < free.duration * (jerks[0] / 20) ** (1 / 3)
    states = limited.at(np.linspace(0, limited.duration, 900))
    assert max(problem.constraint.angles(q)[0][0] for q in states) <= 0.003


def test_the_lower_of_two_speeds_for_a_link_holds(shelf, tmp_path):
    cell = f"--robot {demo.URDF} --srdf {demo.SRDF} --scene {demo.SCENE} --request {demo.REQUEST}"
    timing = f"--limits {demo.LIMITS} --trajectory {tmp_path / 't.json'} --period 0.05"
    assert main(f"plan {cell} {timing} --link-speed hand=0.2 --link-speed hand=9".split()) == 0
    hands = [
        shelf.robot.link_poses(q)["hand"] for q in Trajectory.load(tmp_path / "t.json").positions
    ]
    assert 0.19 < np.linalg.norm(np.diff(hands, axis=0)[:, :3, 3], axis=1).max() / 0.05 <= 0.2


def test_no_file_is_written_that_is_too_large_to_read(tmp_path):
    names = ["x" * 2**26]
    with pytest.raises(InputError, match=r"not written.*longer period"):
        Trajectory(names, np.zeros(1), np.zeros((1, 1))).save(tmp_path / "t.json")
    assert not [*tmp_path.iterdir()]


@pytest.mark.parametrize("source", ["code", "hand", "''"])
def test_a_links_speed_is_kept_and_used(shelf, tmp_path, source):
    asked = f"max_cartesian_speed: 0.2\ncartesian_speed_limited_link: {source}\n"
    problem = moveit(tmp_path, request=demo.REQUEST.read_text() + asked * (source != "code"))
    given = {"hand": 0.2 if source == "code" else 9}
    trajectory = time_path(
        problem, mlsbmp.plan(problem), demo.LIMITS, link_speed=given, period=0.05
    )
    ticks = np.arange(0, trajectory.duration, 0.013)
    judge = Reference(demo.URDF, shelf.robot, Scene())
    links = [judge.link_poses(state) for state in quintic(trajectory)(ticks)]
    names = links[0] if source == "''" else ["hand"]
    places = [[poses[name][:3, 3] for name in names] for poses in links]
    speeds = np.linalg.norm(np.diff(places, axis=0), axis=2).max(axis=1) / 0.013
    assert 0.19 < np.median(speeds) <= speeds.max() <= 0.2


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("joint3", "jiont3", "unknown joint 'jiont3'"),
        ("max_jerk", "max_jrek", "unknown key"),
        ("max_velocity: 9", "max_velocity: 0", "could not move"),
        (", max_velocity: 9", "", "there is no max_velocity"),
        ("True", "perhaps", "true or false"),
        ("5e-1", "50", "at most 1"),
        ("max_jerk: 20", "max_jerk: 20, max_position: 0", "takes joint1 past"),
    ],
)
def test_bad_limits(shelf, tmp_path, old, new, says):
    (file := tmp_path / "joint_limits.yaml").write_text(LIMITS.replace(old, new))
    with pytest.raises(InputError, match=says):
        time_path(shelf, mlsbmp.plan(shelf), file, acceleration=3)


def test_what_cannot_be_timed(shelf):
    with pytest.raises(InputError, match="no acceleration limit is known for joint1"):
        time_path(shelf, mlsbmp.plan(shelf))
    with pytest.raises(InputError, match="the path is not valid"):
        time_path(shelf, [shelf.start, shelf.goal], acceleration=1)
    back = Problem.for_arm(shelf.robot, shelf.scene, shelf.goal, shelf.start)
    with pytest.raises(InputError, match="another start"):
        time_path(back, mlsbmp.plan(shelf), acceleration=1)
    for speeds, says in (({"hnad": 1}, "unknown link"), ({"hand": 0}, "positive"), (1, "must map")):
        with pytest.raises(InputError, match=says):
            time_path(shelf, mlsbmp.plan(shelf), acceleration=1, link_speed=speeds)
    with pytest.raises(InputError, match="longer period"):
        time_path(shelf, mlsbmp.plan(shelf), acceleration=1e-9)


def test_files(tmp_path):
    rows = np.arange(12.0).reshape(3, 2, 2) / 7
    trajectory = Trajectory(["=a", "b,c"], np.array([0, 1.29]), *rows)
    for name in ("t.json", "t.CSV"):
        trajectory.save(tmp_path / name)
    point = json.loads((tmp_path / "t.json").read_text())["points"][1]
    assert point["time_from_start"] == {"sec": 1, "nanosec": 290_000_000}
    assert Trajectory.load(tmp_path / "t.json").to_dict() == trajectory.to_dict()
    assert trajectory.ordered(["b,c", "=a"]).velocities.tolist() == rows[1, :, ::-1].tolist()
    header, _, last = csv.reader((tmp_path / "t.CSV").read_text().splitlines())
    assert header[:4] == ["time", "'=a", "b,c", "'=a_velocity"]
    assert [*map(float, last)] == [1.29, *rows[:, 1].ravel()]


def test_from_a_pose_and_a_scan_to_a_trajectory_on_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    header = "ply\nformat ascii 1.0\nelement vertex 2\n"
    header += "".join(f"property float {axis}\n" for axis in "xyz") + "end_header\n"
    (tmp_path / "scan.ply").write_text(header + "0 0 0.1\n0.3 0.4 0.6\n")  # One is on the robot.
    cell = (
        f"--robot {demo.URDF} --srdf {demo.SRDF} --scene {demo.SCENE} --hold open --cloud scan.ply"
    )
    plan = f"plan {cell} --group arm --start -1 0.6 0 1.7 0 0.8 0 --link hand"
    timing = f"--limits {demo.LIMITS} --trajectory t.json"
    assert main(f"{plan} --pose 0.3,0.4,0.3,1,0,0,0 --approach 0,0,0.1,link {timing}".split()) == 0
    trajectory, robot = Trajectory.load("t.json"), demo.shelf_problem().robot
    hand = robot.link_poses(trajectory.positions[-1])["hand"]
    assert hand[:3, 2:] == pytest.approx(np.array([[0, 0.3], [0, 0.4], [-1, 0.3]]), abs=1e-5)
    assert main(f"check t.json {cell}".split()) == 0
    assert main(f"check t.json {cell} --margin 0.3".split()) == 1
    assert main(f"{plan} --pose 0.3,0.4,0.6 --position-tolerance 1e-4 {timing}".split()) == 1
    assert main(f"{plan} --pose 3,0,0".split()) == 1
    assert main(f"{plan} --pose 0.3,0.4,0.3 --trajectory t.json".split()) == 2
    said = "".join(capsys.readouterr())
    for words in ("touches scan.ply", "left as it was", "nearest miss", "no acceleration limit"):
        assert words in said
