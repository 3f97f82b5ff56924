"""``plan`` takes a user's planner: a ``Planner``, a function or an OMPL class."""

import random

import numpy as np
import pytest
from ompl import geometric as og

import mlsbmp
from mlsbmp import InputError, PoseGoal, Problem, Scene, Status, Straight, bridge, demo, plan


@pytest.fixture(scope="module")
def post(cube):
    return Problem.for_arm(cube, Scene().add_box("post", (0.1, 0.1, 1)), (-0.5, 0), (0.5, 0))


class OneWaypoint(mlsbmp.Planner):
    """Tries paths with a single waypoint."""

    name = "one-waypoint"
    optimal = True

    sampler: object = None
    stop: object = None
    shrink: float = mlsbmp.parameter(1.0, least=0.1, most=1.0)
    label: str = "plain"

    def solve(self, query):
        while not query.done:
            via = self.shrink * query.sample()
            if query.is_free(query.start, via) and query.is_free(via, query.goal):
                query.offer([query.start, via, query.goal])


@pytest.mark.parametrize("planner", [OneWaypoint, OneWaypoint(), {"planner": OneWaypoint}])
def test_the_cheapest_offer_is_the_result(post, planner):
    result = plan(post, planner, iterations=200)
    costs = [step.cost for step in result.stats.progress]
    assert len(costs) > 1
    assert costs == sorted(costs, reverse=True)
    assert (result.cost, result.stats.iterations) == (costs[-1], 200)
    assert mlsbmp.check(post.robot, post.scene, result) is None


def test_it_gets_the_target_cost_and_the_stopping_rule(post):
    class AtOnce:
        def should_stop(self, so_far):
            return True

    assert len(plan(post, OneWaypoint, iterations=999, stop=AtOnce()).stats.progress) == 1
    assert len(plan(post, OneWaypoint, iterations=999, target_cost=99).stats.progress) == 1


def test_parameters_reach_its_fields(post):
    result = plan(post, OneWaypoint, iterations=200, parameters={"shrink": 0.3, "label": "other"})
    assert np.abs(result.path[1]).max() <= 0.3 * post.space.bounds.max()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"parameters": {"shrink": 2}}, "shrink must be a number from 0.1 to 1"),
        ({"parameters": {"label": 2}}, "label must be text"),
        ({"parameters": {"shrunk": 1}}, "choose from: shrink, label"),
        ({"proxy": object()}, "one-waypoint takes no proxy; clearance-rrt does"),
    ],
)
def test_what_it_lacks_is_refused(post, options, words):
    with pytest.raises(InputError, match=words):
        plan(post, OneWaypoint, **options)


def test_a_field_is_checked_when_the_planner_is_made():
    with pytest.raises(InputError, match="shrink"):
        OneWaypoint(shrink=0)


def test_a_planner_without_solve_is_refused(post):
    class Empty(mlsbmp.Planner):
        pass

    with pytest.raises(InputError, match="solve"):
        plan(post, Empty)


def test_it_gets_pose_goals_and_straight_moves_for_nothing(cube):
    link = cube.skeleton.bodies[-1].name
    goal = PoseGoal(link, cube.link_poses([0.5, 0])[link][:3, 3])
    problem = Problem.for_arm(cube, Scene(), (-0.5, 0), goal, approach=Straight(link, (0, 0.1, 0)))
    result = plan(problem, OneWaypoint, iterations=5)
    assert result.solved, result.message
    assert problem.reaches(result.path[-1])
    assert [move for _, _, move in result.lines] == [problem.approach]


def test_it_is_one_of_ompls_through_the_adapter(post):
    setup = bridge.simple_setup(post)
    setup.setPlanner(planner := bridge.OmplPlanner(setup, OneWaypoint, seed=0))
    setup.solve(0.05)
    assert setup.haveExactSolutionPath()
    assert setup.getSolutionPath().length() == pytest.approx(planner.bestCost().value())


@pytest.mark.parametrize("planner", ["astar", "ensemble", "ompl:RRTConnect"])
def test_the_adapter_takes_any_name(planner):
    setup = bridge.simple_setup(demo.office_problem())
    setup.setPlanner(bridge.OmplPlanner(setup, planner, seed=0))
    setup.solve(30.0)
    assert setup.haveExactSolutionPath()
    assert setup.getSolutionPath().check()


def test_a_planner_for_vehicles_offers_controls():
    problem = Problem.from_dynobench(demo.YARD)
    controls = plan(problem, "kino-rrt", 60, target_cost=1e9).controls

    class Replays(mlsbmp.Planner):
        kinodynamic = True

        def solve(self, query):
            assert query.offer(controls[:-20]) is not None
            query.offer(controls.tolist())

    assert plan(problem, Replays).cost == pytest.approx(len(controls) * problem.robot.dt)


def test_a_functions_path_is_verified(post):
    def via(problem, time_limit, seed, y):
        return [problem.start, (0, y), problem.goal]

    assert plan(post, via, parameters={"y": 0.5}).path[1].tolist() == [0, 0.5]
    result = plan(post, via, parameters={"y": 0.0})
    assert (result.status, len(result.path)) == (Status.INVALID_PATH, 0)
    assert "touches post" in result.message
    assert plan(post, via, margin=0.4, parameters={"y": 0.5}).status == Status.INVALID_PATH


def test_a_function_is_seeded_and_leaves_the_global_random_numbers_alone(post):
    def anywhere(problem, time_limit, seed):
        return [
            problem.start,
            (0, 0.4 + 0.1 * np.random.rand() + 0.1 * random.random()),
            problem.goal,
        ]

    before = random.getstate(), np.random.get_state()[1].tolist()
    assert plan(post, anywhere, seed=3).cost == plan(post, anywhere, seed=3).cost
    assert plan(post, anywhere, seed=3).cost != plan(post, anywhere, seed=4).cost
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before


def test_a_function_may_not_skip_the_approach(cube):
    approach = Straight(cube.skeleton.bodies[-1].name, (0, 0.1, 0))
    problem = Problem.for_arm(cube, Scene(), (-0.5, 0), (0.5, 0), approach=approach)
    assert not plan(problem, lambda problem, time_limit, seed: [(-0.5, 0), (0.5, 0)])
    assert plan(problem, lambda problem, time_limit, seed: plan(problem)).lines


def test_an_ompl_class_plans(post):
    assert mlsbmp.check(post.robot, post.scene, plan(post, og.RRTConnect)) is None


def test_an_experiment_takes_planners_by_their_names(post, tmp_path):
    planners = [OneWaypoint, {"planner": OneWaypoint(), "parameters": {"shrink": 0.5}}]
    results = mlsbmp.Experiment([post], planners, iterations=50).run(tmp_path, 1, export=False)
    outcomes = {run.planner: run.outcome.status for run in results.runs()}
    assert outcomes == {"one-waypoint": "solved", "one-waypoint shrink=0.5": "solved"}


class Uniform:
    def bind(self, problem):
        self.bounds = problem.space.bounds

    def sample(self, n, rng):
        return rng.uniform(*self.bounds.T, (n, len(self.bounds)))


def test_a_planner_that_moves_its_start_in_place_solves_nothing(post):
    class Walks(mlsbmp.Planner):
        def solve(self, query):
            state = query.start
            state += 0.9 * (query.goal - state)
            query.offer([state, query.goal])

    assert plan(post, Walks).status == Status.INVALID_PATH


def test_a_motion_out_of_bounds_is_not_free(post):
    answers = []

    class Asks(mlsbmp.Planner):
        def solve(self, query):
            answers.extend(query.is_free(query.start, end) for end in ([-0.6, 0], [-99, 0]))

    plan(post, Asks)
    assert answers == [True, False]


def test_the_arguments_of_a_written_init_are_the_fields(post):
    class Written(OneWaypoint):
        def __init__(self, sampler=None, shrink: float = 1):
            self.sampler, self.shrink, self.made_with = sampler, shrink, shrink

    class Inherits(Written):
        def solve(self, query):
            assert self.made_with == 0.9
            super().solve(query)

    result = plan(post, Inherits, iterations=200, sampler=Uniform(), parameters={"shrink": 0.9})
    assert result.solved
    assert result.stats.learned_samples > 100


def test_a_component_that_an_init_does_not_keep_is_reported(post):
    class Hides(mlsbmp.Planner):
        def __init__(self, sampler=None):
            self._sampler = sampler

        def solve(self, query): ...

    with pytest.raises(InputError, match=r"as self\.sampler"):
        plan(post, Hides, sampler=Uniform())


def test_a_method_or_a_list_with_the_name_of_a_role_is_no_component(post):
    class Named(mlsbmp.Planner):
        roadmap: tuple = ()

        def stop(self): ...

        def solve(self, query):
            assert query.simplify
            OneWaypoint().solve(query)

    assert plan(post, Named, iterations=200).solved


def test_a_class_is_no_sampler(post):
    with pytest.raises(InputError, match="give an instance"):
        plan(post, sampler=Uniform)


def test_an_experiment_seeds_the_global_random_numbers(post, tmp_path):
    class Global(mlsbmp.Planner):
        def solve(self, query):
            query.offer([query.start, (0, 0.5 + np.random.rand() / 9), query.goal])

    experiment = mlsbmp.Experiment({"post": post}, {"global": Global}, seeds=2, time_limit=10)
    costs = [list(experiment.run(tmp_path / name, workers=1).frame().cost) for name in "ab"]
    assert costs[0] == costs[1]
    assert costs[0][0] != costs[0][1]
