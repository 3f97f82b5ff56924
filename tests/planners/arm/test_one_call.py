"""An arm's default query, which is one call of compiled code."""

import copy
import itertools
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mlsbmp
from mlsbmp import Experience, ModelError, PoseGoal, Problem, Scene, Status, demo, plan
from mlsbmp.planners.arm import one_call
from mlsbmp.training.variations import varied
from reference import Reference


def walls(*doors):
    """Return walls at x = -0.3, 0.3 and so on, each with a door of some width at some y."""
    scene = Scene()
    for k, (y, width) in enumerate(doors):
        for side in (-1, 1):
            scene.add_box(
                f"wall{k}{side}", (0.1, 3, 1), (0.6 * k - 0.3, y + side * (1.5 + width / 2), 0)
            )
    return scene


def least_gap(path, scene):
    """Return the cube's least distance from some boxes, from their sides and places."""
    states = np.vstack([np.linspace(a, b, 2000) for a, b in itertools.pairwise(path)])
    beyond = [abs(states - b.pose[:2, 3]) - np.add(b.shape.half[:2], 0.05) for b in scene.bodies]
    return np.linalg.norm(np.clip(beyond, 0, None), axis=2).min()


@pytest.fixture(scope="module")
def variations(shelf):
    return [varied(shelf, np.random.default_rng([5, k]), anew=0) for k in range(24)]


@given(st.floats(-0.6, 0.6), st.floats(-0.6, 0.6), st.floats(0.14, 0.2), st.integers(0, 99))
def test_the_clearance_is_true_and_is_most_of_what_the_doors_allow(
    cube, first, second, width, seed
):
    scene = walls((first, width), (second, width))
    result = plan(Problem.for_arm(cube, scene, [-0.8, 0.7], [0.8, -0.7]), seed=seed)
    assert result.clearance <= least_gap(result.path, scene) + 1e-6
    assert result.clearance > 0.008
    assert result.cost == pytest.approx(np.linalg.norm(np.diff(result.path, axis=0), axis=1).sum())


@pytest.mark.parametrize(("room", "kept"), [(0.02, 0.01), (0.008, 0.005), (0.0026, 0.0025)])
def test_beside_a_tight_end_it_keeps_half_the_clearance_or_what_that_end_has(cube, room, kept):
    scene = walls((0.5, 0.4))
    result = plan(Problem.for_arm(cube, scene, [-0.8, 0], [-0.2 + room, 0]))
    assert result.clearance == pytest.approx(kept, rel=1e-3)
    assert least_gap(result.path, scene) >= result.clearance


def test_ends_that_lie_together_are_each_checked(cube):
    scene = walls((0.5, 0.4))
    assert plan(Problem.for_arm(cube, scene, [-0.3, 0], [-0.3, 0])).status is Status.INVALID_START
    assert plan(Problem.for_arm(cube, scene, [-0.19, 0], [-0.21, 0])).status is Status.INVALID_GOAL


def test_a_query_leaves_nothing_behind_for_the_next(shelf, variations):
    crowd = Scene(shelf.scene.bodies)
    for k in range(300):
        crowd.add_sphere(f"ball{k}", 0.01, (k / 100, 2, 0))
    problems = [*variations, Problem.for_arm(shelf.robot, crowd, shelf.start, shelf.goal)]
    one_call._idle.cache_clear()
    forward = [plan(problem) for problem in problems]
    one_call._idle.cache_clear()
    backward = [plan(problem) for problem in problems[::-1]][::-1]
    assert [r.path.tolist() for r in forward] == [r.path.tolist() for r in backward]
    for problem, result in zip(problems[:3], forward, strict=False):
        assert not Reference(demo.URDF, problem.robot, problem.scene).path_touches(result.path)


def test_held_joints_are_taken_as_they_are_now(tree_urdf):
    whole = mlsbmp.Robot.from_urdf(tree_urdf)
    robot = mlsbmp.Robot.from_urdf(tree_urdf, joints=whole.joint_names[:1])
    rng, verdicts = np.random.default_rng(0), []
    for values in rng.uniform(*whole.bounds.T, (40, len(whole.bounds))):
        held = robot.holding(dict(zip(whole.joint_names[1:], values[1:], strict=True)))
        scene = Scene().add_sphere("ball", 0.2, rng.normal(0, 0.4, 3))
        if result := plan(Problem.for_arm(held, scene, values[:1], values[:1] / 2), iterations=50):
            assert not Reference(tree_urdf, held, scene).path_touches(result.path)
        verdicts.append(result.solved)
    assert 5 < sum(verdicts) < 40


@pytest.mark.parametrize("iterations", [0, 1, 19, 70, 500])
def test_it_keeps_to_its_samples(cube, iterations):
    closed = Problem.for_arm(cube, walls((0, 0.05)), [-0.8, 0], [0.8, 0])
    result = plan(closed, iterations=iterations)
    assert (result.status, result.stats.iterations) == (Status.TIMEOUT, iterations)
    assert sum(result.stats.stages.values()) <= result.stats.seconds


def test_threads_get_the_paths_of_one_at_a_time(variations):
    alone = [plan(problem).path.tolist() for problem in variations] * 10
    with ThreadPoolExecutor(4) as threads:
        assert [r.path.tolist() for r in threads.map(plan, variations * 10)] == alone


def test_python_runs_while_a_query_does(shelf, monkeypatch):
    """With the GIL held, another thread would run only inside the polls of the clock."""
    plan(shelf)
    monkeypatch.setattr(one_call._Prepared, "run", lambda self, task, seconds: run(self, task))
    ticks, during, stop = [0], [], threading.Event()

    def run(prepared, task):
        prepared.clock.credit, before = 2**60, ticks[0]
        one_call.run_stages.unchecked(prepared.stages, *task)
        during.append(ticks[0] - before)
        return prepared.stages.counts[:]

    def tick():
        while not stop.is_set():
            ticks[0] += 1
            time.sleep(0)

    (thread := threading.Thread(target=tick)).start()
    assert all(plan(shelf) for _ in range(200))
    stop.set()
    thread.join()
    assert np.count_nonzero(during) > 20


def test_a_sampler_is_bound_once_and_its_error_harms_no_later_query(cube):
    class Failing:
        bound = 0

        def bind(self, problem):
            self.bound += 1

        def sample(self, n, rng):
            if self.bound > 1:
                raise KeyError("mine")
            return rng.uniform(-1, 1, (n, 2))

    closed, sampler = Problem.for_arm(cube, walls((0, 0.05)), [-0.8, 0], [0.8, 0]), Failing()
    opened = Problem.for_arm(cube, walls((0.7, 0.15)), [-0.8, 0], [0.8, 0])
    before = plan(opened).path.tolist()
    assert plan(closed, iterations=3000, sampler=sampler).stats.learned_samples
    assert sampler.bound == 1
    with pytest.raises(KeyError, match="mine"):
        plan(closed, sampler=sampler)
    assert plan(opened).path.tolist() == before


def test_an_experience_spares_similar_queries_their_search(shelf, variations, tmp_path):
    experience = Experience()
    for problem in variations[:12]:
        plan(problem, experience=experience)
    assert experience.queries == 12
    experience.save(tmp_path / "cell.safetensors")
    copies = mlsbmp.load_model(tmp_path / "cell.safetensors"), copy.deepcopy(experience)
    fresh = sum(plan(problem).stats.iterations for problem in variations[12:])
    for memory in (*copies, pickle.loads(pickle.dumps(experience))):
        results = [plan(problem, experience=memory) for problem in variations[12:]]
        assert 2 * sum(result.stats.iterations for result in results) < fresh
    for problem, result in zip(variations[12:15], results, strict=False):
        assert not Reference(demo.URDF, problem.robot, problem.scene).path_touches(result.path)


def test_an_experience_serves_a_pose_goal(shelf):
    goal = PoseGoal("hand", shelf.robot.link_poses(shelf.goal)["hand"])
    problem, experience = Problem.for_arm(shelf.robot, shelf.scene, shelf.start, goal), Experience()
    first, second = (plan(problem, experience=experience) for _ in range(2))
    assert second
    assert second.stats.iterations == 0 < first.stats.iterations


def test_an_experience_of_another_scene_costs_no_solution_and_of_another_robot_is_refused(
    cube, shelf
):
    experience = Experience(capacity=64)
    for y in (0.7, -0.7, 0.6, 0.0, -0.6):
        scene = walls((y, 0.14))
        result = plan(Problem.for_arm(cube, scene, [-0.8, 0.3], [0.8, 0.3]), experience=experience)
        assert least_gap(result.path, scene) >= 0.01
    assert len(experience.paths) == 2
    with pytest.raises(ModelError, match="the experience"):
        plan(shelf, experience=experience)
