"""What ``check`` and ``time_path`` make of results, trajectories and paths that were rounded."""

import copy
import dataclasses
import json
import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import BPoly

from mlsbmp import (
    InputError,
    Map,
    MobileRobot,
    Problem,
    Scene,
    Trajectory,
    check,
    demo,
    plan,
    time_path,
)
from mlsbmp.cli.main import main
from mlsbmp.viz.contact import JudgedMotion

STORED = pytest.mark.parametrize(
    "stored", [lambda rows: rows.round(6), lambda rows: rows.astype("f4")], ids=["six", "single"]
)
CELL = f"--robot {demo.URDF} --srdf {demo.SRDF} --scene {demo.SCENE} --request {demo.REQUEST}"
TURNTABLE = """<robot name="table"><link name="base"/>
<link name="top"><collision><geometry><box size="1 1 0.1"/></geometry></collision></link>
<joint name="turn" type="continuous"><parent link="base"/><child link="top"/><axis xyz="0 0 1"/>
</joint></robot>"""


def post(x, y):
    return Scene().add_box("post", (0.02, 0.02, 1), (x, y, 0))


def limited(robot, **most):
    entry = {f"max_{kind}": value for kind, value in most.items()}
    return robot.using(limits=dict.fromkeys(robot.joint_names, entry))


@pytest.fixture
def along_y(cube):
    """A result whose columns are y, x."""
    return plan(Problem.for_arm(cube.using(joints=["y", "x"]), Scene(), [0, 0], [0.5, 0]))


def test_a_result_is_checked_by_its_joints_names(cube, along_y):
    assert check(cube, post(0, 0.3), along_y)
    assert check(cube, post(0.3, 0), along_y) is None


def test_a_result_is_timed_and_shown_by_its_joints_names(cube, along_y):
    problem = Problem.for_arm(cube, Scene(), [0, 0], [0, 0.5])
    assert time_path(problem, along_y, acceleration=1).positions[-1].tolist() == [0, 0.5]
    assert JudgedMotion.of(problem, along_y, 0).motion.positions[-1].tolist() == [0, 0.5]


def test_a_trajectory_is_timed_anew_by_its_joints_names(cube):
    dash = Trajectory(["y", "x"], [0, 0.01], [[0, 0], [0.5, 0]])
    timed = time_path(Problem.for_arm(cube, Scene(), [0, 0], [0, 0.5]), dash, acceleration=1)
    assert timed.positions[-1].tolist() == [0, 0.5]


def test_a_result_of_another_robot_is_refused(cube):
    def holding(size):
        return cube.using(held={"y": 0}).carrying(Scene().add_sphere("ball", size), link)

    link = cube.skeleton.bodies[-1].name
    result = plan(Problem.for_arm(holding(0.1), Scene(), [0], [0.5]))
    assert check(holding(0.1), Scene(), result) is None
    for other, says in (
        (cube.using(held={"x": 0}), r"for the joints \['x'\], not for \['y'\]"),
        (holding(0.1).using(held={"y": 0.2}), "y held at 0, not at 0.2"),
        (holding(0.1).without("ball"), r"the loads \['ball'\], not \[\]"),
        (holding(0.2), "another shape or pose of the load 'ball'"),
    ):
        with pytest.raises(InputError, match=says):
            check(other, Scene(), result)


def test_a_file_that_holds_a_joint_elsewhere_than_the_request_is_invalid(shelf, tmp_path, capsys):
    plan(shelf).save(file := tmp_path / "path.json")
    content = json.loads(file.read_text())
    ((name, value),) = content["held"].items()
    file.write_text(json.dumps(content | {"held": {name: value / 2 + 0.001}}))
    assert main(f"check {file} {CELL}".split()) == 1
    assert f"was planned with {name} held at" in capsys.readouterr().out


@STORED
@pytest.mark.parametrize(("end", "status"), [(2.0, 0), (2 - 2 * math.pi, 0), (2.001, 1)])
def test_a_file_may_end_whole_turns_and_a_rounding_from_the_goal(
    tmp_path, monkeypatch, stored, end, status
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "table.urdf").write_text(TURNTABLE)
    goal = {"joint_constraints": [{"joint_name": "turn", "position": 2.0}]}
    start = {"joint_state": {"name": ["turn"], "position": [1 / 3]}}
    contents = {
        "scene.yaml": {"world": {"collision_objects": []}},
        "request.yaml": {"start_state": start, "goal_constraints": [goal]},
        "path.json": {
            "joint_names": ["turn"],
            "waypoints": stored(np.array([[1 / 3], [end]])).tolist(),
        },
    }
    for name, content in contents.items():
        (tmp_path / name).write_text(json.dumps(content))
    command = "check path.json --robot table.urdf --scene scene.yaml"
    assert main(command.split()) == 0
    assert main(f"{command} --request request.yaml".split()) == status


def test_a_result_is_held_to_its_margin(cube):
    result = plan(Problem.for_arm(cube, Scene(), [0, 0], [0.5, 0]), margin=0.05)
    assert "within the margin" in check(cube, post(0.3, 0.1), result).reason
    assert check(cube, post(0.3, 0.1), result, margin=0) is None


def test_a_result_without_a_path_is_refused(cube):
    result = plan(Problem.for_arm(cube, post(0, 0), [0, 0], [0.5, 0]))
    with pytest.raises(InputError, match=r"holds no path: start: .* touches post"):
        check(cube, Scene(), result)


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"joint_names": ["x", "x"]}, "each joint once"),
        ({"joint_names": "xy"}, "list of names"),
        ({"joint_names": None}, "list of names"),
        ({"times": [1, 1]}, "later than the last"),
        ({"times": [-1, 1]}, "none is negative"),
        ({"times": []}, "at least one point"),
        ({"times": [0, math.inf]}, "times must be finite"),
        ({"positions": None}, "positions must have 2 x 2"),
        ({"velocities": [[0, 0]]}, "velocities must have 2 x 2"),
        ({"accelerations": [[0, 0], [0, math.nan]]}, "accelerations must be finite"),
    ],
)
def test_a_trajectory_is_validated_when_it_is_made(change, says):
    with pytest.raises(InputError, match=says):
        dataclasses.replace(Trajectory(("x", "y"), [0, 1], np.eye(2, dtype="i1")), **change)


@pytest.mark.parametrize(
    "copied", [lambda it: it, copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))]
)
def test_a_trajectory_never_changes(copied):
    names, times = ["x"], np.array([0.0, 1.0])
    trajectory = copied(Trajectory(names, times, [[0], [1]]))
    names[0], times[0], trajectory.joint_names[0] = "y", 9, "z"
    assert (trajectory.joint_names, trajectory.times[0]) == (["x"], 0)
    with pytest.raises(ValueError, match="read-only"):
        trajectory.positions[0] = math.nan


@pytest.mark.parametrize("seconds", [None, "soon", math.nan, 1j])
def test_a_trajectory_is_read_at_real_times_only(seconds):
    with pytest.raises(InputError, match="seconds must be"):
        Trajectory(["x"], [0, 1], [[0], [1]]).at(seconds)


@given(st.integers(0, 2**32), st.sampled_from(["velocity", "acceleration", "jerk"]))
def test_the_limit_that_a_trajectory_needs_is_that_of_scipys_curves(cube, seed, kind):
    rng, order = np.random.default_rng(seed), ("velocity", "acceleration", "jerk").index(kind) + 1
    times, rows = np.cumsum(rng.uniform(0.5, 1, 4)), rng.uniform(-0.08, 0.08, (4, 3, 2))
    ticks = np.concatenate([np.linspace(times[k], times[k + 1] - 1e-9, 999) for k in range(3)])
    curves = (BPoly.from_derivatives(times, rows[:, :count]) for count in (2, 3))
    peak = max(abs(curve(ticks, order)).max() for curve in curves)
    trajectory = Trajectory(cube.joint_names, times, *rows.transpose(1, 0, 2))
    assert check(limited(cube, **{kind: 1.001 * peak}), Scene(), trajectory) is None
    assert kind in check(limited(cube, **{kind: 0.98 * peak}), Scene(), trajectory).reason


@pytest.mark.parametrize("count", [11, 10_001])
@pytest.mark.parametrize(
    ("kind", "peak"), [("velocity", 0.3), ("acceleration", 0.6), ("jerk", 0.6)]
)
def test_positions_alone_imply_speeds_however_dense_they_are(cube, kind, peak, count):
    times = np.linspace(0, 1, count)
    trajectory = Trajectory(["x", "y"], times, np.outer(times**3, [0, 0.1]))
    assert check(limited(cube, **{kind: peak}), Scene(), trajectory) is None
    fault = check(limited(cube, **{kind: 0.8 * peak}), Scene(), trajectory)
    assert fault.reason.startswith(f"the {kind} of y")


def test_the_first_edge_that_is_too_fast_is_named(cube):
    fault = check(cube, Scene(), Trajectory(["x", "y"], [0, 1, 1.1], [[0, 0], [0.1, 0], [0.3, 0]]))
    assert (fault.edge, fault.reason) == (
        1,
        "the velocity of x is 2 between its points, past its limit of 1",
    )


@STORED
@pytest.mark.parametrize("period", [0.001, 0.01])
def test_our_own_trajectory_passes_when_it_was_rounded(shelf, stored, period):
    robot = limited(shelf.robot, acceleration=5, jerk=50)
    problem = Problem.for_arm(robot, shelf.scene, shelf.start, shelf.goal)
    timed = time_path(problem, plan(problem, margin=0.002), period=period)
    fields = timed.times, timed.positions, timed.velocities, timed.accelerations
    assert check(robot, shelf.scene, Trajectory(timed.joint_names, *map(stored, fields))) is None


def test_the_command_line_judges_speeds(shelf, tmp_path, capsys):
    timed = time_path(shelf, plan(shelf), demo.LIMITS)
    timed.save(tmp_path / "timed.json")
    Trajectory(timed.joint_names, timed.times / 2, timed.positions).save(tmp_path / "rushed.json")
    assert main(f"check {tmp_path / 'timed.json'} {CELL}".split()) == 0
    assert main(f"check {tmp_path / 'rushed.json'} {CELL}".split()) == 1
    assert "invalid: the velocity of" in capsys.readouterr().out


def test_the_command_line_judges_accelerations_by_the_limits_file(shelf, tmp_path, capsys):
    time_path(shelf, plan(shelf), acceleration=20).save(file := tmp_path / "timed.json")
    assert main(f"check {file} {CELL} --limits {demo.LIMITS}".split()) == 1
    assert "invalid: the acceleration of" in capsys.readouterr().out


@pytest.mark.parametrize("tolerance", [None, 0.01, 0])
@pytest.mark.parametrize("jerk", [math.inf, 3])
@pytest.mark.parametrize(
    "path",
    [
        [[0, 0], [0.9, 0], [0.1, 0], [0.7, 0], [0, 0]],
        [[0, 0], [0.9, 0], [0.9, 0.9], [0, 0.9], [0, 0], [0.9, 0]],
    ],
    ids=["back and forth", "loop"],
)
def test_a_users_waypoints_are_visited_in_turn(cube, path, jerk, tolerance):
    problem = Problem.for_arm(limited(cube, acceleration=9, jerk=jerk), Scene(), path[0], path[-1])
    trajectory = time_path(problem, path, path_tolerance=tolerance)
    ahead = trajectory.at(np.linspace(0, trajectory.duration, 50_000))
    for waypoint in path:
        near = np.linalg.norm(ahead - waypoint, axis=1) <= (
            0.1 if tolerance is None else tolerance + 1e-6
        )
        assert near.any()
        ahead = ahead[near.argmax() :]


def test_a_planners_corners_are_rounded_more_widely_than_a_users(cube):
    problem = Problem.for_arm(cube, Scene(), [0, 0], [0.9, 0.9])
    result = dataclasses.replace(plan(problem), path=np.array([[0, 0], [0.9, 0], [0.9, 0.9]]))
    wide, close = (time_path(problem, path, acceleration=1) for path in (result, result.path))
    assert np.linalg.norm(wide.positions - [0.9, 0], axis=1).min() > 0.15
    assert wide.duration < close.duration


@STORED
@pytest.mark.parametrize("count", [200, 2000])
def test_rounding_does_not_slow_a_dense_curve(cube, stored, count):
    angles = np.linspace(0, 6, count)
    circle = 0.4 + 0.3 * np.column_stack([np.cos(angles), np.sin(angles)])
    problem = Problem.for_arm(cube, Scene(), circle[0], circle[-1])
    exact, rounded = (time_path(problem, path, acceleration=2) for path in (circle, stored(circle)))
    assert rounded.duration <= 1.02 * exact.duration


@pytest.mark.parametrize("gap", [1e-8, 1e-6, 1e-4])
def test_waypoints_that_are_all_but_repeated_cost_no_time(cube, gap):
    path = np.array([[0, 0], [0.5, 0.1], [0.9, 0.5]])
    doubled = path.repeat(2, axis=0) + gap * np.random.default_rng(0).uniform(-1, 1, (6, 2))
    problem = Problem.for_arm(cube, Scene(), path[0], path[-1])
    clean, noisy = (time_path(problem, rows, acceleration=1) for rows in (path, doubled))
    assert noisy.duration <= 1.04 * clean.duration


def test_a_slight_corner_that_clears_an_obstacle_is_kept(cube):
    path = [[0, 0], [0.4, -9e-4], [0.8, 0]]
    problem = Problem.for_arm(cube, post(0.4, 0.06 - 3e-4), path[0], path[-1])
    assert time_path(problem, path, acceleration=1).positions[:, 1].min() < -3e-4


@STORED
@pytest.mark.parametrize("car", ["dubins", "reeds-shepp"])
@pytest.mark.parametrize("radius", [0.2, 3.0])
def test_a_cars_rounded_path_is_the_same_curve(stored, car, radius):
    space = MobileRobot(car=car, turning_radius=radius).space(np.array([[90.0, 110.0]] * 2))
    for seed in range(40):
        path = space.detailed(space.sample(3, np.random.default_rng(seed)))
        assert space.length(stored(path)) == pytest.approx(space.length(path), abs=0.02 * radius)


@pytest.fixture
def bend():
    """A corridor along a quarter circle of radius 2, too narrow to loop in; and poses along it."""
    y, x = (np.mgrid[:60, :60] + 0.5) * 0.05 - 0.5
    corridor = Map.from_array(
        free=abs(np.hypot(x, y) - 2) < 0.3, resolution=0.05, origin=(-0.5, -0.5, 0)
    )
    angles = np.linspace(0, 1.5, 16)
    return corridor, np.column_stack([2 * np.cos(angles), 2 * np.sin(angles), angles + np.pi / 2])


@STORED
def test_a_rounded_dubins_path_is_valid_unless_something_is_on_it(bend, stored):
    corridor, poses = bend
    car = MobileRobot(0.01, car="dubins", turning_radius=2)
    assert check(car, corridor, stored(poses)) is None
    for edge in range(len(poses) - 1):
        x, y = corridor.to_cells(poses[edge : edge + 2].mean(axis=0)).astype(int)
        cells = corridor.occupancy.copy()
        cells[y, x] = 100
        blocked = Map.from_array(occupancy=cells, resolution=0.05, origin=corridor.origin)
        assert check(car, blocked, stored(poses)).edge == edge


def test_a_turn_that_is_really_too_tight_is_a_loop(bend):
    corridor, poses = bend
    assert check(MobileRobot(0.01, car="dubins", turning_radius=2.002), corridor, poses)


def test_a_users_planner_may_return_a_rounded_dubins_path(bend):
    corridor, poses = bend
    problem = Problem.on_map(corridor, poses[0], poses[-1], car="dubins", turning_radius=2)
    result = plan(problem, lambda problem, time_limit, seed: poses.round(6))
    assert result.cost == pytest.approx(3, abs=1e-4)


@STORED
def test_a_vehicles_rounded_file_is_valid(stored, tmp_path):
    content = plan(Problem.from_dynobench(demo.YARD), time_limit=30).to_dict()
    content |= {key: stored(np.array(content[key])).tolist() for key in ("path", "controls", "dt")}
    (file := tmp_path / "trajectory.json").write_text(json.dumps(content))
    assert main(f"check {file} --problem {demo.YARD}".split()) == 0
