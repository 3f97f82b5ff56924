"""A user's component is treated as ours are."""

import numpy as np
import pytest
from ompl import geometric as og

import mlsbmp
from mlsbmp import Problem, Scene, attach, bridge, plan, planners


@pytest.fixture(scope="module")
def door(cube):
    """Cross a wall through a narrow door that lies far from the straight line."""
    scene = Scene().add_box("lower", (0.3, 2, 1), (0, -0.5, 0))
    scene.add_box("upper", (0.3, 2, 1), (0, 1.75, 0))
    return Problem.for_arm(cube, scene, (-0.5, -0.5), (0.5, -0.5))


class Uniform:
    def bind(self, problem):
        self.space = problem.space

    def sample(self, n, rng):
        return self.space.sample(n, rng)


class Recorder:
    """Notes each query that it is bound to. Its list is shared by its copies."""

    def __init__(self, ends, problem=None):
        self.ends, self.problem = ends, problem

    def bind(self, problem):
        self.ends.append((problem.start.tolist(), problem.goal.tolist()))
        return Recorder(self.ends, problem)

    def sample(self, n, rng):
        return self.problem.space.sample(n, rng)

    def clearance(self, q):
        return np.full(len(q), self.problem.direct)

    def estimate(self, q, goal):
        return np.linalg.norm(q - self.problem.goal, axis=1)

    def should_stop(self, so_far):
        return so_far.direct == self.problem.direct


def assert_alike(first, second):
    """The counts have long tails, so their logarithms are compared."""
    logs = np.log([first, second])
    error = np.hypot(*logs.std(axis=1)) / len(first) ** 0.5
    assert abs(logs[0].mean() - logs[1].mean()) < 3 * error
    assert error < 0.13  # Otherwise a real difference could hide.


@pytest.mark.parametrize("planner", ["clearance-rrt", "rrt-connect", "textbook-rrt-connect"])
def test_a_uniform_sampler_needs_the_samples_of_none(door, planner):
    def samples(**components):
        results = [
            plan(door, planner, 60, seed, simplify=False, **components) for seed in range(200)
        ]
        return [result.stats.iterations for result in results]

    assert_alike(samples(), samples(sampler=Uniform()))


@pytest.mark.parametrize("planner", ["rrtstar", "informed-rrtstar"])
def test_a_uniform_sampler_converges_as_none_does(cube, planner):
    post = Scene().add_box("post", (0.05, 0.1, 1))
    problem = Problem.for_arm(cube, post, (-0.2, 0), (0.2, 0))
    target = 1.04 * plan(problem, "informed-rrtstar", 60, iterations=3000).cost

    def samples(**components):
        options = {"target_cost": target, "simplify": False, **components}
        return [plan(problem, planner, 60, seed, **options).stats.iterations for seed in range(200)]

    assert_alike(samples(), samples(sampler=Uniform()))


def test_the_textbook_planner_draws_every_sample_from_the_sampler_or_uniformly(door):
    shares = {"uniform_share": 0.5}
    runs = [
        plan(door, "textbook-rrt-connect", 60, seed, sampler=Uniform(), parameters=shares)
        for seed in range(20)
    ]
    learned = sum(run.stats.learned_samples for run in runs)
    assert learned / sum(run.stats.iterations for run in runs) == pytest.approx(0.5, abs=0.03)


def test_the_textbook_planner_needs_the_iterations_of_ompls(door):
    def samples(planner):
        return [
            plan(door, planner, 60, seed, simplify=False).stats.iterations for seed in range(200)
        ]

    assert_alike(samples("textbook-rrt-connect"), samples("ompl:RRTConnect"))


ROLES = [
    ("sampler", "rrt-connect", planners.RRTConnect, og.RRTConnect),
    ("proxy", "clearance-rrt", planners.ClearanceRRT, og.RRTConnect),
    ("cost_to_go", "informed-rrtstar", planners.InformedRRTstar, og.RRTstar),
    ("stop", "rrtstar", planners.RRTstar, og.RRTstar),
    ("sampler", "ompl:RRT", planners.RRTstar, og.RRT),
]


@pytest.mark.parametrize(("role", "planner", "ours", "stock"), ROLES)
def test_a_component_is_bound_once_for_each_query(door, role, planner, ours, stock):
    ends = [door.start.tolist(), door.goal.tolist()]
    plan(door, planner, iterations=50, **{role: Recorder(seen := [])})
    assert seen == [tuple(ends)]
    for kind in (ours, stock):
        setup = bridge.simple_setup(door)
        setup.setPlanner(kind(setup.getSpaceInformation()))
        attach(setup, **{role: Recorder(seen := [])})
        setup.solve(0.02)
        goal = setup.getSpaceInformation().allocState()
        goal[0], goal[1] = -0.5, 0.25
        setup.setGoalState(goal)
        setup.solve(0.02)
        assert seen == [tuple(ends), (ends[0], [-0.5, 0.25])]


class ThroughTheDoor:
    """Knows where the door is, and what its query's goal is once it has been bound."""

    patience = 4

    def sample(self, n, rng):
        raise AssertionError("a guided search takes no samples")

    def extend_toward(self, state, target, part, rng):
        side = np.sign(state[0])
        return [[(0.3 * side, 0.62), (-0.3 * side, 0.62), target]]


def test_a_users_sampler_can_extend_the_trees(door):
    guided = [plan(door, "rrt-connect", 60, seed, sampler=ThroughTheDoor()) for seed in range(10)]
    plain = [plan(door, "rrt-connect", 60, seed) for seed in range(10)]
    assert all(result.stats.learned_samples > 0 for result in guided)
    assert (
        max(r.stats.iterations for r in guided) < np.median([r.stats.iterations for r in plain]) / 3
    )


@pytest.mark.parametrize(
    "proposals", [None, [], np.full((3, 2, 2), np.nan), np.full((30, 500, 2), 1e9), [[0.0, 0.0]]]
)
def test_bad_extensions_cost_only_time(door, proposals):
    sampler = ThroughTheDoor()
    sampler.extend_toward = lambda state, target, part, rng: proposals
    result = plan(door, sampler=sampler, iterations=100_000)
    assert result.solved
    assert mlsbmp.check(door.robot, door.scene, result) is None


def test_extensions_of_the_wrong_shape_are_refused(door):
    sampler = ThroughTheDoor()
    sampler.extend_toward = lambda state, target, part, rng: np.zeros((2, 3, 5))
    with pytest.raises(mlsbmp.ModelError, match="extend_toward"):
        plan(door, sampler=sampler)


class Forwards:
    def __init__(self, inner):
        self._inner = inner

    def __getattr__(self, name):
        return getattr(self._inner, name)


def test_our_proxy_behind_a_wrapper_plans_as_it_does_bare(shelf):
    proxy = mlsbmp.collision.ArmProxy(shelf.robot, shelf.scene)
    assert (
        plan(shelf, proxy=Forwards(proxy)).path.tolist() == plan(shelf, proxy=proxy).path.tolist()
    )


def test_a_wrapper_that_changes_the_clearance_is_asked(shelf):
    proxy = Forwards(mlsbmp.collision.ArmProxy(shelf.robot, shelf.scene))
    proxy.clearance = lambda q: -np.ones(len(q))
    assert plan(shelf, proxy=proxy).stats.fallbacks > 0


class NeedsItsQuery:
    def bind(self, problem):
        return Recorder([], problem)


def test_an_experiment_binds_for_each_problem(door, shelf, tmp_path):
    entry = {"planner": "rrt-connect", "sampler": NeedsItsQuery()}
    results = mlsbmp.Experiment([door, shelf], {"mine": entry}).run(tmp_path, 1, export=False)
    assert [run.outcome.status for run in results.runs()] == ["solved"] * 2
