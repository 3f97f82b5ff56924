import _thread
import copy
import math
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlsbmp
from mlsbmp import InputError, Problem, Scene, Status, demo, plan
from mlsbmp.collision import ArmProxy
from mlsbmp.planners.core import budget, tree
from mlsbmp.testing import Constant, bad_models
from reference import Reference, clutter, free_states


def wall(cube, gap):
    """Cross a wall at x = 0 through a door, from y = 0.5 to 0.5 + gap."""
    scene = Scene().add_box("lower", (0.1, 2, 1), (0, -0.5, 0))
    scene.add_box("upper", (0.1, 2, 1), (0, 1.5 + gap, 0))
    return Problem.for_arm(cube, scene, (-0.5, 0), (0.5, 0))


def assert_valid(result, problem, urdf):
    assert result.solved, result.message
    assert result.path[0].tolist() == problem.start.tolist()
    assert result.path[-1].tolist() == problem.goal.tolist()
    assert result.cost == pytest.approx(np.linalg.norm(np.diff(result.path, axis=0), axis=1).sum())
    assert not Reference(urdf, problem.robot, problem.scene).path_touches(result.path)


@pytest.mark.parametrize("model", ["inverted", "free", "blocked", "NaN"])
@pytest.mark.parametrize("planner", ["clearance-rrt", "chomp", "ompl:RRTConnect"])
def test_what_stands_in_for_a_bad_proxy_is_counted(shelf, planner, model):
    result = plan(shelf, planner, time_limit=60, proxy=bad_models("proxy", shelf)[model])
    assert_valid(result, shelf, demo.URDF)
    assert result.stats.fallbacks + result.stats.repairs > 0


@pytest.mark.parametrize("planner", ["rrt-connect", "rrtstar", "ompl:RRT"])
def test_what_stands_in_for_a_bad_sampler_is_counted(cube, planner):
    result = plan(wall(cube, 0), planner, 60, iterations=500, sampler=Constant(math.nan, 2))
    assert result.stats.fallbacks > result.stats.learned_samples == 0


def test_a_nan_gradient_and_a_subclass_are_survived(shelf):
    class Broken(ArmProxy):
        def clearance(self, q):
            return super().clearance(q) + 0.1

        def gradient(self, q):
            return np.full(q.shape, np.nan)

    result = plan(shelf, time_limit=60, proxy=Broken(shelf.robot, shelf.scene))
    assert_valid(result, shelf, demo.URDF)
    assert (result.stats.repairs, result.stats.fallbacks > 0) == (0, True)


def test_gradient_steps_repair_a_graze(cube, tree_urdf):
    scene, seen = (Scene().add_sphere("ball", r, (0, 0.145, 0)) for r in (0.1, 0.08))
    problem = Problem.for_arm(cube, scene, (-0.5, 0), (0.5, 0))
    result = plan(problem, proxy=ArmProxy(cube, seen))
    assert_valid(result, problem, tree_urdf.with_name("cube.urdf"))
    assert (result.stats.repairs > 0, result.stats.fallbacks) == (True, 0)
    assert result.cost < 1.01


def test_exact_checks_find_the_door_that_the_spheres_close(cube):
    result = plan(wall(cube, 0.104), time_limit=60)
    assert (result.solved, result.stats.fallbacks > 0) == (True, True)


@pytest.mark.parametrize("seed", range(5))
def test_a_goal_a_millimetre_from_a_shelf(shelf, seed):
    hand = shelf.robot.link_poses(shelf.goal)["hand"]
    board = (hand @ [0.036 + 0.001 + 0.005, 0, 0.05, 1])[:3]  # Under the level flange.
    scene = shelf.scene.copy().add_box("board", (0.16, 0.3, 0.01), board)
    assert mlsbmp.check(shelf.robot, scene, [shelf.goal], margin=0.0012).bodies == (
        "flange",
        "board",
    )
    problem = Problem.for_arm(shelf.robot, scene, shelf.start, shelf.goal)
    assert_valid(plan(problem, seed=seed, time_limit=60), problem, demo.URDF)


@settings(max_examples=15)
@given(seed=st.integers(0, 2**32))
def test_paths_in_clutter_satisfy_fcl(tree, tree_urdf, seed):
    rng = np.random.default_rng(seed)
    scene = clutter(rng, 4, reach=1.1)
    problem = Problem.for_arm(tree, scene, *free_states(tree, scene, rng, 2))
    assert_valid(plan(problem, seed=seed, time_limit=10), problem, tree_urdf)


def test_shortening_comes_near_the_known_optimum(cube):
    problem, shortest = wall(cube, 0.4), 2 * math.hypot(0.39, 0.56) + 0.22  # With 1 cm to spare.
    costs = [plan(problem, seed=seed).cost for seed in range(10)]
    assert shortest < min(costs) <= np.mean(costs) < 1.07 * shortest
    assert np.mean([plan(problem, seed=s, simplify=False).cost for s in range(10)]) > 1.2 * shortest


def test_margin_is_kept(cube):
    result = plan(wall(cube, 0.4), margin=0.1)
    inside = [
        q for a, b in zip(result.path, result.path[1:], strict=False) for q in np.linspace(a, b, 99)
    ]
    assert min(math.hypot(max(abs(x) - 0.1, 0), max(y - 0.55, 0)) for x, y in inside) >= 0.1


@pytest.mark.parametrize("planner", ["clearance-rrt", "rrt-connect", "ompl:RRTConnect"])
def test_the_seed_decides_the_path(shelf, planner):
    a, b, c = (plan(shelf, planner, 60, seed, iterations=10**6).path.tolist() for seed in (1, 1, 2))
    assert a == b != c


def test_threads_do_not_disturb_each_other(shelf):
    def path(seed):
        return plan(shelf, seed=seed, time_limit=60).path.tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(path, range(100))) == [path(seed) for seed in range(100)]


def test_problems_can_be_sent_to_other_processes(tree):
    scene = clutter(rng := np.random.default_rng(1), 8, reach=1.1)
    robot = tree.using(held={"slide": 0.1})
    problem = Problem.for_arm(robot, scene, *free_states(robot, scene, rng, 2))
    twin, proxy = pickle.loads(pickle.dumps((problem, ArmProxy(robot, scene))))
    assert plan(twin, proxy=proxy).path.tolist() == plan(problem).path.tolist() != []
    assert (twin.robot.held, len(copy.copy(scene).add_sphere("more", 1)), len(scene)) == (
        robot.held,
        9,
        8,
    )


def test_ctrl_c_does_not_abort_prm(cube):
    for delay in np.linspace(0.05, 0.1, 10):
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(delay, _thread.interrupt_main).start()
            plan(wall(cube, 0), "ompl:PRM", math.inf)


def test_prmstar_keeps_its_path_when_time_ends_as_it_expands_its_roadmap(cube, tree_urdf):
    problem = wall(cube, 0.4)
    assert plan(problem, "ompl:PRM", 60)  # Compiles the kernels.
    # OMPL grows the roadmap for 0.4 s, and then expands it for 0.2 s.
    result = plan(problem, "ompl:PRMstar", 0.45)
    assert_valid(result, problem, tree_urdf.with_name("cube.urdf"))


def test_invalid_ends_name_their_cause(cube, shelf):
    scene = wall(cube, 0.4).scene
    result = plan(Problem.for_arm(cube, scene, (0.5, 0), (0, 0)))
    assert (result.status, result.message) == ("invalid_goal", "goal: cube touches lower")
    result = plan(Problem.for_arm(cube, scene, (1.01, 0), (0.5, 0)))
    assert (result.status, "x = 1.01 is outside" in result.message) == ("invalid_start", True)
    folded = plan(Problem.for_arm(shelf.robot, Scene(), [0, 1.6, 0, 2.4, 0, 0, 0], shelf.goal))
    assert folded.message.startswith("start: base touches ")
    with pytest.raises(InputError, match="no path"):
        folded.save("never.json")


@pytest.mark.parametrize("planner", ["clearance-rrt", "ompl:RRTConnect"])
def test_ends_past_a_limit_by_rounding_and_equal_ends(cube, planner):
    scene = wall(cube, 0.4).scene
    assert plan(Problem.for_arm(cube, scene, (-1.00001, 0), (0.5, -1.00001)), planner)
    assert plan(Problem.for_arm(cube, scene, (0.5, 0), (0.5, 0)), planner).cost < 1e-9


def test_a_continuous_joint_may_be_beyond_one_turn(tree):
    result = plan(Problem.for_arm(tree, Scene(), (7, 0, 0, 0), (-4, 0, 0, 0)))
    assert result.path[:, 0] == pytest.approx([7, 4 * np.pi - 4])


def test_an_unreachable_goal_outlasts_full_trees(cube):
    result = plan(wall(cube, 0), "rrt-connect", math.inf, iterations=(many := 8 * tree.CAPACITY))
    assert (result.status, result.stats.iterations) == (Status.TIMEOUT, many)


def test_ctrl_c_gets_out_of_the_compiled_loop(cube, monkeypatch):
    polls, problem = [], wall(cube, 0)

    def clock():
        polls.append(0)
        if len(polls) == 5:
            _thread.interrupt_main()
        return 0.0

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt) as raised:
        patch.setattr(budget, "perf_counter", clock)
        plan(problem, time_limit=math.inf)
    assert "search" in [entry.name for entry in raised.traceback]
    assert plan(wall(cube, 0.4))


@pytest.mark.parametrize(
    "options",
    [
        {"planner": "rrt"},
        {"time_limit": -1},
        {"time_limit": math.nan},
        {"seed": 0.5},
        {"iterations": -1},
        {"margin": -0.1},
        {"proxy": "model"},
        {"proxy": SimpleNamespace(clearance=lambda q: q)},
        {"planner": "rrt-connect", "proxy": SimpleNamespace(clearance=lambda q: q[:, 0])},
    ],
)
def test_bad_options_are_errors(cube, options):
    with pytest.raises(mlsbmp.Error, match=list(options)[-1]):
        plan(wall(cube, 0.4), **options)
