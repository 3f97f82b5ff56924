"""A kind of problem that a user has written."""

import dataclasses

import numpy as np
import pytest

import mlsbmp
from mlsbmp import InputError, Status, plan


class AroundABall(mlsbmp.Problem):
    kind = "ball"

    def __init__(self, radius, goal=(0.9, 0, 0)):
        super().__init__([(-1, 1)] * 3, (-0.9, 0, 0), goal)
        self.radius = radius

    def validator(self, margin, should_stop):
        def is_free(q):
            return np.linalg.norm(q, axis=1) > self.radius + margin

        return mlsbmp.SampledValidator(self.space, is_free, resolution=0.01)

    def features(self):
        return np.array([self.radius, 1.0, 2.0])


def least_distance(path):
    shares = np.linspace(0, 1, 500)[:, None, None]
    return np.linalg.norm(path[:-1] + shares * np.diff(path, axis=0), axis=2).min()


@pytest.mark.parametrize(
    "planner", [None, "textbook-rrt-connect", "informed-rrtstar", "lazy-prm", "ompl:RRTConnect"]
)
def test_our_planners_solve_it(planner):
    result = plan(AroundABall(0.5), planner, 60, iterations=400, margin=0.1)
    assert result.joint_names == ["q0", "q1", "q2"]
    assert result.path[[0, -1]].tolist() == [[-0.9, 0, 0], [0.9, 0, 0]]
    assert least_distance(result.path) > 0.599


def test_a_blocked_goal_is_a_status():
    assert plan(AroundABall(0.5, goal=(0.1, 0, 0))).status == Status.INVALID_GOAL


@pytest.mark.parametrize("planner", ["astar", "kino-rrt", "chomp", "neural-rrtstar"])
def test_a_planner_says_why_it_does_not_suit(planner):
    with pytest.raises(InputError, match=r"only|plans for an arm"):
        plan(AroundABall(0.5), planner)


def test_a_path_out_of_bounds_is_invalid():
    result = plan(AroundABall(0.5), lambda p, time_limit, seed: [p.start, (0, 1.5, 0), p.goal])
    assert result.status == Status.INVALID_PATH


def test_it_has_an_ompl_setup():
    setup = mlsbmp.bridge.simple_setup(AroundABall(0.5))
    setup.solve(10.0)
    assert setup.getSolutionPath().length() > 2.08  # The shortest way round is 2.086.


def test_an_experiment_resumes_it_and_a_selector_learns_it(tmp_path):
    def run(first_radius):
        problems = [AroundABall(first_radius + 0.01 * k) for k in range(30)]
        planners = ["rrt-connect", "textbook-rrt-connect"]
        return mlsbmp.Experiment(problems, planners).run(tmp_path, 1, export=False)

    results = run(0.2)
    assert len(results) == len(run(0.2)) == 60
    with pytest.raises(InputError):
        run(0.3)
    selector = mlsbmp.train("ensemble", results)
    assert plan(AroundABall(0.35), selector=selector).message.startswith("solved by")


class Proven(AroundABall):
    def validator(self, margin, should_stop):
        class OnlyFault(mlsbmp.Validator):
            def fault(self, path):
                return mlsbmp.Fault("hit") if least_distance(path.repeat(2, 0)) < 0.5 else None

        return OnlyFault()


def test_a_validator_needs_only_fault():
    assert least_distance(plan(Proven(0.5), time_limit=60).path) >= 0.5


def test_the_bounds_hold_whatever_the_validator_says():
    result = plan(Proven(0.5), lambda problem, *_: [problem.start, (0, 5, 0), problem.goal])
    assert result.status == Status.INVALID_PATH
    assert "out of bounds" in result.message


@dataclasses.dataclass
class Declared(AroundABall):
    radius: float

    def __post_init__(self):
        super().__init__(self.radius)


def test_an_experiment_on_a_dataclass_resumes(tmp_path):
    for seeds in (1, 2):
        experiment = mlsbmp.Experiment({"ball": Declared(0.5)}, ["rrt-connect"], seeds=seeds)
        assert len(experiment.run(tmp_path, workers=1)) == seeds
