import pickle

import numpy as np
import pytest

import mlsbmp
from arms import box, demo_arm, jib, joint, limit, solve
from mlsbmp import PoseGoal, Problem, Scene, Straight
from mlsbmp.bridge import simple_setup

TURN = 2 * np.pi
PLANNERS = [None, "rrt-connect", "rrtstar", "chomp", "lazy-prm", "ompl:RRTConnect", "ompl:PRM"]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return jib(tmp_path_factory.mktemp("wheel"), "", "continuous")


def behind():
    """Return a wall that the bar cannot pass at an angle of pi."""
    return Scene().add_box("wall", (0.5, 0.05, 9), (-0.7, 0, 0))


@pytest.mark.parametrize("planner", PLANNERS)
def test_a_continuous_joint_takes_the_short_way(wheel, planner):
    result = solve(wheel, [2.5, 0.5], [-2.5 - 2 * TURN, 0.5], None, planner, iterations=500)
    assert result.path[[0, -1], 0] == pytest.approx([2.5, TURN - 2.5])


@pytest.mark.parametrize("planner", [*PLANNERS, "ensemble"])
def test_the_long_way_is_taken_if_the_short_one_is_blocked(wheel, planner):
    result = solve(wheel, [2.5, 0.5], [-2.5, 0.5], behind(), planner, 3, target_cost=99)
    assert result.path[[0, -1], 0] == pytest.approx([2.5, -2.5])
    assert mlsbmp.check(wheel, behind(), result) is None


@pytest.mark.parametrize(("scene", "end"), [(Scene(), TURN - 2.5), (behind(), -2.5)])
def test_a_simple_setup_goes_either_way(wheel, scene, end):
    setup = simple_setup(Problem.for_arm(wheel, scene, [2.5, 0.5], [-2.5, 0.5]))
    setup.solve(5.0)
    assert setup.haveExactSolutionPath()
    assert setup.getSolutionPath().getStates()[-1][0] == pytest.approx(end)


def test_a_detour_on_the_short_way_beats_a_free_long_way(wheel):
    scene = Scene().add_box("fence", (0.5, 0.05, 1.2), (-0.7, 0, 0.6))
    for seed in range(5):
        result = solve(wheel, [2.5, 0], [-2.5, 0], scene, seed=seed)
        assert result.path[-1, 0] == pytest.approx(TURN - 2.5)


def test_all_attempts_share_the_iterations(wheel):
    scene = behind().add_box("other wall", (0.5, 0.05, 9), (0.7, 0, 0))
    result = solve(wheel, [2.5, 0.5], [-2.5, 0.5], scene, iterations=1001)
    assert (result.status, result.stats.iterations) == ("timeout", 1001)


@pytest.mark.parametrize(("scene", "end"), [(Scene(), TURN - 2.5), (behind(), -2.5)])
def test_goal_sets_poses_and_approaches_go_either_way(wheel, scene, end):
    pose = PoseGoal("bar", (0, 0, 1), (0, 0, np.sin(-1.25), np.cos(-1.25)))
    for goal in ([[9, 2], [-2.5, 0.5]], pose):
        for approach in (None, Straight("bar", (0, 0, 0.1))):
            problem = Problem.for_arm(wheel, scene, [2.5, 0], goal, approach=approach)
            result = mlsbmp.plan(problem)
            assert result.path[-1] == pytest.approx([end, 0.5], abs=0.01)
            assert problem.reaches(result.path[-1] + [5 * TURN, 0])


def test_a_problem_keeps_its_goal_when_it_is_pickled(wheel):
    problem = pickle.loads(pickle.dumps(Problem.for_arm(wheel, Scene(), [3, 0], [-3, 0])))
    assert problem.goal[0] == pytest.approx(TURN - 3)
    assert problem.reaches(np.array([-3, 0])) and not problem.reaches(np.array([3, 0]))


def test_a_constraint_may_tell_the_turns_apart(wheel):
    problem = Problem.for_arm(wheel, Scene(), [3, 0], [-3, 0], lambda q: bool(abs(q[0]) < 3.1))
    assert mlsbmp.plan(problem).path[-1, 0] == -3


@pytest.mark.parametrize(("gear", "end"), [(2, TURN - 3), (0.5, -3), (1.5, -3)])
def test_a_turn_is_no_symmetry_if_a_mimic_turns_by_a_part(tmp_path, gear, end):
    mimic = f'<mimic joint="turn" multiplier="{gear}"/>'
    fan = joint("fan", "continuous", "foot", "blade", mimic, box("0.1 0.02 0.02", "0.2 0 0"))
    robot = jib(tmp_path, "", "continuous", more=fan)
    assert solve(robot, [3, 0], [-3, 0]).path[-1, 0] == pytest.approx(end)


def test_a_continuous_joint_with_given_limits_turns_as_it_is_told(wheel):
    assert solve(wheel.using(limits={"turn": (-50, 50)}), [0, 0], [20, 0]).cost == 20


@pytest.mark.parametrize(
    "ends", [(-1e16, 1e16), (-999999, 999999), ("-inf", "inf"), (-1.79e308, 1.79e308), (0, -1)]
)
def test_huge_limits_are_none_and_do_not_wrap(tmp_path, ends):
    robot = jib(tmp_path, limit(*ends), rise=limit(*ends))
    assert set(robot.ranges.values()) == {(-np.inf, np.inf)}
    assert solve(robot, [3, 0], [-13, 12]).cost == 20


@pytest.mark.parametrize("end", [300, 999999])
def test_wide_limits_search_as_well_as_narrow_ones(tmp_path, shelf, end):
    def widened(text):
        return text.replace('lower="-2.9" upper="2.9"', f'lower="-{end}" upper="{end}"')

    robot = demo_arm(tmp_path, widened, held=shelf.robot.held)
    result = solve(robot, shelf.start, shelf.goal, shelf.scene, iterations=5000)
    assert result.cost < 2 * mlsbmp.plan(shelf).cost


@pytest.fixture(scope="module")
def climber(tmp_path_factory):
    return jib(tmp_path_factory.mktemp("climber"), rise=limit(-1e16, 1e16))


def test_a_slide_without_limits_is_as_exact_as_any(climber):
    for gap, free in ((1e-4, True), (-1e-4, False)):
        scene = Scene().add_box("lid", (0.1, 0.1, 0.1), (0.7, 0, 0.57 + gap))
        assert (mlsbmp.check(climber, scene, [[-1, 0], [1, 0]]) is None) == free


@pytest.mark.parametrize("height", [0, 3000])
def test_a_slide_without_limits_never_misses_a_graze(climber, height):
    for depth in np.geomspace(1e-6, 1e-2, 9):
        scene = Scene().add_box("lid", (0.1, 0.1, 0.1), (0.7, 0, height + 0.57 - depth))
        assert mlsbmp.check(climber, scene, [[-1, height], [1, height]])


def test_a_long_slide_lengthens_the_lever_of_a_joint_above_it(tmp_path):
    reach = joint(
        "reach", "prismatic", "bar", "tip", limit(0, 1e16), box("0.1 0.1 0.1"), axis="1 0 0"
    )
    robot, scene = jib(tmp_path, more=reach), Scene().add_sphere("pin", 0.01, (100, 0, 0.5))
    assert mlsbmp.check(robot, scene, [[-1, 0, 100], [1.3, 0, 100]]).bodies == ("tip", "pin")


def test_a_slide_goes_as_far_round_as_it_must(climber):
    scene = Scene().add_box("tower", (0.1, 0.1, 60), (0.7, 0, 0))
    assert abs(solve(climber, [-1, 0.5], [1, 0.5], scene).path[:, 1]).max() > 29


def test_a_pose_far_along_a_slide_is_reached(climber):
    result = solve(climber, [0, 0], PoseGoal("bar", (0, 0, 80.5)))
    assert result.path[-1, 1] == pytest.approx(80, abs=2e-3)
