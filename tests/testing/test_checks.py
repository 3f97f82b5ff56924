"""Each contract check fails for a planner or a component that breaks its promise."""

import itertools
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest
from ompl import geometric as og

import mlsbmp
from mlsbmp import InputError, plan
from mlsbmp.planners.geometric.rrt_connect import RRTConnectPlanner
from mlsbmp.testing import ContractError, check_component, check_planner, planner_checks
from mlsbmp.testing.problems import CLOSED, KINDS

DOOR = [(-0.5, 0.55), (0.5, 0.55)]  # Free, but by less than the checks' margin.
CALLS = itertools.count()


def delegates(problem, time_limit, seed, iterations):
    return plan(
        problem, "rrt-connect", time_limit, seed, iterations=iterations, margin=problem.margin
    )


def is_closed(query):
    return not query.is_free(*np.array(DOOR)) and not query.problem.margin


def cheat(query):
    query.solution._keep({"path": np.array([query.start, query.goal])}, 4.0, True)


def broken(change, **members):
    """Return rrt-connect, but for the queries for which ``change`` returns something true."""

    def solve(self, query):
        if not change(self, query):
            RRTConnectPlanner.solve(self, query)

    return type("Broken", (RRTConnectPlanner,), {"name": "broken", "solve": solve, **members})


def overruns(planner, query):
    end = time.thread_time() + 0.3 * (is_closed(query) and query.budget.seconds > 0)
    while time.thread_time() < end:
        pass


def never_returns(planner, query):
    while is_closed(query) and query.budget.seconds > 0:
        time.sleep(0.01)


def miscounts(planner, query):
    query.budget.iterations += 10


def ignores_the_seed(planner, query):
    query.seed = next(CALLS)


def trusts_its_sampler(planner, query):
    return planner.sampler and not np.isfinite(planner.sampler.sample(1, query.rng)).all()


def dislikes_walls(problem, time_limit, seed):
    if problem.validator().state_fault(problem.goal):
        raise ValueError("in a wall")
    return delegates(problem, time_limit, seed, None)


def grazes(problem, time_limit, seed):
    return [problem.start, *DOOR * (problem.direct > 0), problem.goal]


BROKEN_PLANNERS = [
    (broken(lambda _, query: True), "solves an easy problem: it ends as timeout"),
    (broken(lambda _, query: 1 / 0), "takes a problem or says why not: .*ZeroDivision"),
    (lambda problem, *_: [problem.start, problem.goal], "easy problem: it ends as invalid"),
    (broken(lambda _, query: cheat(query) or True), "easy problem: .*touch"),
    (
        broken(lambda _, query: is_closed(query) and not cheat(query)),
        "without a path ends unsolved",
    ),
    (broken(overruns), "time limit: of 0.05 s it took"),
    (broken(miscounts), "iteration limit: it made 60"),
    (broken(ignores_the_seed), "the same seed"),
    (broken(lambda _, query: (query.start == query.goal).all()), "start is its goal"),
    (dislikes_walls, "an invalid goal is a status: it raised ValueError"),
    (grazes, "keeps a margin"),
    (broken(trusts_its_sampler), "on 'arm' with 'NaN', breaks .* a bad sampler costs only time"),
]


@pytest.mark.parametrize(("planner", "words"), BROKEN_PLANNERS)
def test_a_broken_planner_fails(planner, words, monkeypatch):
    if "time limit" in words:
        monkeypatch.setattr(planner_checks, "_OVERRUN", 0.1)
    with pytest.raises(AssertionError, match=words):
        check_planner(planner)


def test_a_planner_that_never_returns_is_ended():
    with pytest.raises(ContractError, match="still running after 2 s") as raised:
        check_planner(broken(never_returns), "arm", time_limit=2)
    assert raised.value.promise == "it keeps its time limit"


def test_a_cheat_is_caught_where_there_is_no_independent_judge():
    with pytest.raises(ContractError, match="solves an easy problem"):
        check_planner(broken(lambda _, query: cheat(query) or True), "script")


@pytest.mark.parametrize(
    "planner",
    [broken(ignores_the_seed, reproducible=False), broken(trusts_its_sampler, complete=False)],
)
def test_a_planner_may_declare_what_it_does_not_promise(planner):
    assert check_planner(planner, "arm") == ["arm"]


@pytest.mark.parametrize("planner", [delegates, og.RRTConnect])
def test_functions_and_ompl_classes_pass(planner):
    assert check_planner(planner) == ["arm", "map", "script"]


def test_problems_of_ones_own(shelf):
    assert check_planner("rrt-connect", [shelf, "map"]) == ["problem 0", "map"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_closed_door_is_left_for_the_planner_to_find(kind):
    assert plan(KINDS[kind](door=CLOSED), iterations=50).status == "timeout"


@pytest.mark.parametrize(
    ("planner", "problems", "words"),
    [
        (broken(None, unsuited=lambda *_: "it wants a crane"), None, "(?s)suits no .*a crane"),
        ("rrt-connect", [], "is empty"),
        ("rrt-connect", "boat", "unknown kind of problem"),
        ("rrt-connect", [3], "each of problems"),
        ("rrt", None, "unknown planner"),
    ],
)
def test_nothing_to_check_is_an_error(planner, problems, words):
    with pytest.raises(InputError, match=words):
        check_planner(planner, problems)


class NearTheStart:
    def bind(self, problem):
        return SimpleNamespace(sample=lambda n, rng: rng.normal(problem.start, 1, (n, 2)))


class KeepsItsFirstQuery(NearTheStart):
    def bind(self, problem):
        return vars(self).setdefault("bound", super().bind(problem))


class LosesItsCentre:
    centre = 0

    def __init__(self):
        self.centre = 1

    def __getstate__(self):
        return {}

    def sample(self, n, rng):
        return rng.normal(self.centre, 1, (n, 2))


def sampler(draw, **more):
    return "sampler", SimpleNamespace(sample=draw, **more)


def uniform(n, rng):
    return rng.uniform(-3, 3, (n, 2))


def in_place(q, goal):
    q -= goal
    return np.hypot(*q.T)


BROKEN_COMPONENTS = [
    ("sampler", object(), "takes the problem: a sampler needs the method sample"),
    (*sampler(lambda n, rng: uniform(n, rng).T), r"shape: <lambda> returns \(2, 1\), not \(any, 2"),
    (*sampler(uniform, extend_toward=lambda a, b, part, rng: [a, b]), "right shape"),
    (*sampler(lambda n, rng: np.full((n, 2), np.nan)), "returns NaN"),
    (*sampler(lambda n, rng: np.random.random((n, 2))), "the same seed"),
    (*sampler(uniform, lock=threading.Lock()), "can be copied: it raised TypeError"),
    (*sampler(lambda n, rng: uniform(n, rng)[[0] if n < 8 else n]), "planning with it"),
    ("sampler", KeepsItsFirstQuery(), "one query does not affect the next"),
    ("sampler", LosesItsCentre(), "a deep copy gives other answers"),
    ("proxy", SimpleNamespace(clearance=lambda q: q[:, :1]), "right shape"),
    ("proxy", SimpleNamespace(clearance=lambda q: q[:, 0], gradient=np.ravel), "right shape"),
    ("cost_to_go", SimpleNamespace(estimate=in_place), "in_place changes an array"),
    ("edge_selector", SimpleNamespace(score=np.sum), "right shape"),
    ("stop", SimpleNamespace(should_stop=lambda so_far: so_far.costs < 9), "right shape"),
    ("steering", SimpleNamespace(control=lambda states, targets: targets), "right shape"),
]


@pytest.mark.parametrize(("role", "component", "words"), BROKEN_COMPONENTS)
def test_a_broken_component_fails(role, component, words):
    with pytest.raises(ContractError, match=words):
        check_component(role, component, "vehicle" if role == "steering" else "map")


@pytest.mark.parametrize("planner", [None, "textbook-rrt-connect", "ompl:RRT"])
def test_a_sampler_with_bind_passes(planner):
    assert check_component("sampler", NearTheStart(), planner=planner) == ["arm", "map", "script"]


def test_a_component_that_refuses_every_problem_is_an_error():
    def refuse(problem):
        raise mlsbmp.ModelError("it is for a crane")

    with pytest.raises(InputError, match=r"(?s)suits no .*for a crane"):
        check_component("sampler", SimpleNamespace(bind=refuse))
    with pytest.raises(InputError, match="unknown role"):
        check_component("sampling", NearTheStart())
