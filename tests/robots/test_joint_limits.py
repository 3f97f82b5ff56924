import json
import pickle

import numpy as np
import pytest

import mlsbmp
from arms import box, demo_arm, fixed, jib, joint, limit, solve
from mlsbmp import InputError, ModelError, PoseGoal, Problem, Scene, demo
from mlsbmp.cli.main import main
from mlsbmp.collision.arm.model import _fits
from mlsbmp.experiments.identity import described
from mlsbmp.geometry.space import Space

INF = np.inf


def soft(attributes):
    return limit(-3, 3) + f'<safety_controller {attributes} k_velocity="5"/>'


@pytest.mark.parametrize(
    ("attributes", "bounds"),
    [
        ('soft_lower_limit="-1" soft_upper_limit="2"', [-1, 2]),
        ('soft_lower_limit="-9" soft_upper_limit="2"', [-3, 2]),
        ('soft_upper_limit="1e-1"', [-3, 0.1]),
        ('soft_lower_limit="1" soft_upper_limit="1"', [1, 1]),
        ("", [-3, 3]),
    ],
)
def test_soft_limits_narrow_the_hard_ones(tmp_path, attributes, bounds):
    assert jib(tmp_path, soft(attributes)).bounds[0].tolist() == bounds


def test_soft_limits_without_a_range_are_refused_if_the_joint_is_planned(tmp_path):
    crossed = soft('soft_lower_limit="1" soft_upper_limit="-1"')
    with pytest.raises(InputError, match=r"'turn'.*soft limits"):
        jib(tmp_path, crossed)
    assert jib(tmp_path, crossed, joints=["rise"]).held == {"turn": 0}


def test_a_continuous_joint_has_no_soft_limits(tmp_path):
    turn = soft('soft_lower_limit="-1" soft_upper_limit="1"')
    assert jib(tmp_path, turn, "continuous").ranges["turn"] == (-INF, INF)


def test_a_mimics_limits_bind_its_driver(tmp_path):
    inner = (
        limit(-9, 9, 'velocity="1" jerk="8"') + '<mimic joint="turn" multiplier="-2" offset="1"/>'
    )
    fan = joint(
        "fan", "revolute", "foot", "blade", inner + '<safety_controller soft_lower_limit="0"/>'
    )
    robot = jib(tmp_path, more=fan, limits={"fan": {"max_position": 5, "max_acceleration": 6}})
    assert robot.bounds[0].tolist() == [-2, 0.5]
    assert np.array(robot.motion_limits).tolist() == [[0.5, 2], [3, INF], [4, INF]]


@pytest.mark.parametrize(
    ("written", "rates"),
    [
        ('velocity="2" acceleration="5" deceleration="3" jerk="70"', [2, 3, 70]),
        ('velocity="-2" xmlns:drake="http://drake.mit.edu" drake:acceleration="4"', [2, 4, INF]),
        ('velocity="0" acceleration="0"', [INF] * 3),
        ('velocity="1e16" acceleration="inf" jerk="999999"', [INF] * 3),
    ],
)
def test_a_urdfs_rates(tmp_path, written, rates):
    robot = jib(tmp_path, limit(-3, 3, written), head='version="1.2"')
    assert np.array(robot.motion_limits)[:, 0].tolist() == rates


@pytest.mark.parametrize("velocity", ["1e16", "inf"])
def test_a_joint_without_a_velocity_limit_is_timed_by_its_acceleration(tmp_path, velocity):
    robot = jib(tmp_path, limit(-3, 3, f'velocity="{velocity}" acceleration="2"'), joints=["turn"])
    problem = Problem.for_arm(robot, Scene(), [-1], [1])
    assert mlsbmp.time_path(problem, mlsbmp.plan(problem)).duration == pytest.approx(2, rel=0.05)


def test_a_missing_end_is_zero_until_version_1_2(tmp_path):
    assert jib(tmp_path, '<limit upper="2"/>').bounds[0].tolist() == [0, 2]
    with pytest.raises(InputError, match=r"'turn'.*'lower'"):
        jib(tmp_path, '<limit upper="2"/>', head='version="1.2"')


@pytest.mark.parametrize(
    ("entry", "bounds"),
    [
        ("{min_position: -1}", [-1, 3]),
        ("{has_position_limits: false, max_position: 1e-1}", [-3, 0.1]),
        ("{has_position_limits: true, min_position: -7, max_position: .inf}", [-3, 3]),
        ("{has_soft_limits: true, soft_lower_limit: -2, soft_upper_limit: 2}", [-2, 2]),
        ("{has_soft_limits: false, soft_lower_limit: 0, soft_upper_limit: 0}", [-3, 3]),
        ("", [-3, 3]),
    ],
)
def test_positions_from_a_file(tmp_path, entry, bounds):
    (file := tmp_path / "joint_limits.yaml").write_text(f"joint_limits:\n  turn: {entry}\n")
    assert jib(tmp_path, limits=file).bounds[0].tolist() == bounds


@pytest.mark.parametrize(
    ("limits", "says"),
    [
        ({"trun": (0, 1)}, "unknown moving joint 'trun'"),
        ({"turn": (1, 0)}, "above its upper"),
        ({"turn": (4, 5)}, "leave nothing"),
        ({"turn": (0, np.nan)}, "finite"),
        ({"turn": 1}, "2 values"),
        ({"turn": {"max_speed": 1}}, "unknown key"),
        ({"joint_limits": {"turnn": {"max_position": 1}, "rise": {}}}, "unknown joint 'turnn'"),
        ({"joint_limits": {"elbow": {"max_position": 1}}}, "unknown joint 'elbow'"),
        ([(0, 1), (0, 1)], "a mapping by joint"),
    ],
)
def test_bad_limits(tmp_path, limits, says):
    with pytest.raises(InputError, match=says):
        jib(tmp_path, limits=limits)


def test_given_limits_stay_with_the_robot(tmp_path):
    robot = jib(tmp_path, limits={"turn": (-1, 2)}).using(limits={"turn": (-2, 1)})
    loaded = robot.using(joints=["turn"]).carrying(Scene().add_sphere("ball", 0.1), "bar")
    changed = pickle.loads(pickle.dumps(loaded.exempting(frozenset({frozenset(("ball", "foot"))}))))
    for variant in (changed, changed.without("ball"), changed.bare):
        assert variant.bounds.tolist() == [[-1, 1]]


def test_a_joint_is_held_within_its_limits_unless_it_is_said_to_be_elsewhere(tmp_path):
    robot, raised = jib(tmp_path, joints=["turn"]), {"rise": (0.3, 1)}
    assert robot.using(limits=raised).held == {"rise": 0.3}
    assert robot.using(held={"rise": 0}).using(limits=raised).held == {"rise": 0}


@pytest.mark.parametrize("planner", [None, "rrt-connect", "rrtstar", "lazy-prm", "ompl:RRTConnect"])
def test_limits_bind_the_search(tmp_path, planner):
    # The bar can pass the post below or above, but the limit rules out the near way.
    scene = Scene().add_box("post", (0.1, 0.1, 0.4), (0.7, 0, 0.9))
    robot = jib(tmp_path, limits={"rise": (0.25, 1)})
    result = solve(robot, [-1, 0.25], [1, 0.25], scene, planner, iterations=2000)
    assert 0.25 <= result.path[:, 1].min() < 0.6 < result.path[:, 1].max()


def test_a_roadmap_made_under_looser_limits_keeps_to_tighter_ones(tmp_path):
    scene, roadmap = Scene().add_box("post", (0.1, 0.1, 0.4), (0.7, 0, 0.9)), mlsbmp.LazyRoadmap()
    loose, ends = jib(tmp_path), ([-1, 0.25], [1, 0.25])
    assert solve(loose, *ends, scene, roadmap=roadmap).path[:, 1].min() < 0.25
    result = solve(loose.using(limits={"rise": (0.25, 1)}), *ends, scene, roadmap=roadmap)
    assert result.path[:, 1].min() == 0.25


def test_limits_bind_check_and_poses(tmp_path):
    robot = jib(tmp_path, limits={"turn": (-1, 1)})
    assert "outside its limits, -1 to 1" in mlsbmp.check(robot, Scene(), [[1.1, 0]]).reason
    turned = [0, 0, np.sin(0.6), np.cos(0.6)]
    assert solve(robot, [0, 0], PoseGoal("bar", (0, 0, 0.7), turned)).status == "invalid_goal"


def test_limits_change_no_fit_and_no_signature(shelf):
    mlsbmp.plan(shelf)
    fits = dict(_fits[shelf.robot.skeleton])
    robot = shelf.robot.using(limits={"joint1": (-2, 2)})
    assert solve(robot, shelf.start, shelf.goal, shelf.scene)
    assert (robot.signature, _fits[robot.skeleton].keys()) == (shelf.robot.signature, fits.keys())
    assert described(robot) != described(shelf.robot)


def test_a_model_of_the_hard_limits_fits_the_soft_ones(tmp_path):
    plain, narrowed = jib(tmp_path), jib(tmp_path, soft('soft_upper_limit="1"'))
    assert narrowed.signature == plain.signature
    space = Problem.for_arm(narrowed, Scene(), [0, 0], [1, 1]).space
    Space(plain.bounds).require_same(space, "the model")
    for other in (2 * plain.bounds, 0.1 * plain.bounds):
        with pytest.raises(ModelError, match="the bounds"):
            Space(other).require_same(space, "the model")


class Anywhere:
    """A sampler that was made for some bounds."""

    def __init__(self, bounds):
        self.space = Space(bounds)

    def sample(self, n, rng):
        return self.space.sample(n, rng)


@pytest.mark.parametrize("planner", ["rrt-connect", "rrtstar", "ompl:RRTConnect"])
def test_a_sampler_of_the_hard_limits_plans_within_the_soft_ones(tmp_path, planner):
    sampler, narrowed = Anywhere(jib(tmp_path).bounds), jib(tmp_path, soft('soft_upper_limit="1"'))
    scene = Scene().add_box("post", (0.1, 0.1, 0.4), (0.7, 0, 0.5))
    result = solve(narrowed, [-1, 0], [1, 0], scene, planner, sampler=sampler, iterations=2000)
    assert result.path[:, 0].max() <= 1


def test_a_guessed_exemption_does_not_outlast_the_limits_that_it_came_from(tmp_path):
    # The bar is in the shelf for 96% of its rise. Below it, where the limits keep it, it is free.
    shelf = fixed("shelf", box("3 3 1", "0 0 1.06"), "mast")
    arm = joint("tilt", "revolute", "bar", "tip", limit(-1, 1), box("0.04 0.04 0.04", "0.5 0.2 0"))
    robot, pair = jib(tmp_path, more=shelf + arm), frozenset(("shelf", "tip"))
    assert pair in robot.exempt
    assert pair not in robot.using(limits={"rise": (0, 0.05)}).exempt
    assert pair not in jib(tmp_path, more=shelf + arm, limits={"rise": (0, 0.05)}).exempt


def test_the_command_line_plans_and_checks_within_a_file_of_limits(tmp_path, capsys):
    cell = f"--robot {demo.URDF} --srdf {demo.SRDF} --scene {demo.SCENE} --request {demo.REQUEST}"
    (file := tmp_path / "limits.yaml").write_text("joint_limits: {joint1: {max_position: 0.1}}")
    assert main(f"plan {cell} --out {tmp_path / 'path.json'}".split()) == 0
    assert main(f"check {tmp_path / 'path.json'} {cell} --limits {file}".split()) == 1
    capsys.readouterr()
    assert main(f"plan {cell} --limits {file} --json".split()) == 1
    assert "joint1 = 0.359 is outside" in json.loads(capsys.readouterr().out)["message"]


def test_a_robot_is_timed_within_the_limits_that_it_was_loaded_with(tmp_path, shelf):
    robot = demo_arm(tmp_path, str, held=shelf.robot.held, limits=demo.LIMITS)
    problem = Problem.for_arm(robot, shelf.scene, shelf.start, shelf.goal)
    peaks = abs(mlsbmp.time_path(problem, mlsbmp.plan(problem)).accelerations).max(axis=0)
    assert 0.9 < (peaks / [5, 4, 6, 6, 10, 10, 10]).max() <= 1 + 1e-6


@pytest.mark.parametrize(("soft_limit", "status"), [(0.35, "solved"), (0.3, "invalid_goal")])
def test_a_request_just_past_a_soft_limit_ends_at_it(shelf, soft_limit, status):
    robot = shelf.robot.using(limits={"joint1": (-2, soft_limit)})
    result = mlsbmp.plan(Problem.from_moveit(robot, demo.SCENE, demo.REQUEST))
    assert result.status == status
    assert result.path[-1:, 0].tolist() == [soft_limit] * result.solved


def test_a_path_that_ends_in_another_turn_passes_the_command_lines_check(tmp_path):
    robot = jib(tmp_path, "", "continuous")
    solve(robot.using(limits={"turn": (-9, 9)}), [3, 0], [-3, 0]).save(tmp_path / "path.json")
    (scene := tmp_path / "scene.yaml").write_text("world: {collision_objects: []}")
    cell = f"--robot {tmp_path / 'jib.urdf'} --scene {scene}"
    assert main(f"check {tmp_path / 'path.json'} {cell}".split()) == 0


def test_angles_may_be_tagged_as_in_universal_robots_files(tmp_path):
    entry = "{min_position: !degrees -90.0, max_position: !radians 2, max_velocity: !degrees 18}"
    (file := tmp_path / "limits.yaml").write_text(f"joint_limits:\n  turn: {entry}\n")
    robot = jib(tmp_path, limits=file)
    assert robot.bounds[0] == pytest.approx([-np.pi / 2, 2])
    assert robot.motion_limits.velocity[0] == pytest.approx(np.pi / 10)
    file.write_text("joint_limits:\n  turn: {max_position: !radians pi/2}\n")
    with pytest.raises(InputError, match=r"limits.yaml: line 2: !radians .*'pi/2'"):
        jib(tmp_path, limits=file)
