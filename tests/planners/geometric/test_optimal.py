"""The optimal planners and the cost-to-go, in OMPL's spaces and with users' own checkers."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from ompl import base as ob
from ompl import geometric as og
from scipy import stats

import mlsbmp
from mlsbmp import InputError, ModelError, plan, planners
from mlsbmp.bridge import MapChecker, simple_setup
from mlsbmp.bridge.spaces import OmplSpace
from mlsbmp.bridge.stock import setup_in
from mlsbmp.bridge.validity import geometry_checker
from mlsbmp.geometry.space import Space
from mlsbmp.heuristics import MapCostToGo
from mlsbmp.maps.poses import PoseSpace
from mlsbmp.native.kernels import INT, OUT_ROWS, ROWS, SINGLES, kernel, load
from mlsbmp.native.structs import data, stack_doubles, stack_integers
from mlsbmp.planners.core.neighbours import Index, clear, find, insert
from mlsbmp.planners.geometric import rrt_star_tree
from mlsbmp.samplers import NeuralSampler
from mlsbmp.samplers.informed import InformedSet
from scripts import SPACES, Script
from walls import BOX, SHORTEST, assert_valid, walled


@kernel(Index, SINGLES, ROWS, INT, OUT_ROWS)
def nearest_squares(index, points, queries, k, out):
    clear(index)
    for i in range(len(points)):
        insert(index, data(points) + i * index.width, 1, i)
    nodes, squares = stack_integers(k), stack_doubles(k)
    for i in range(len(queries)):
        for j in range(find(index, data(queries) + i * index.width, k, nodes, squares)):
            out[i, j] = nodes[j]


@pytest.mark.parametrize("d", [1, 2, 7])
def test_neighbours_are_those_of_a_full_scan(d):
    load(nearest_squares)
    rng = np.random.default_rng(d)
    points = np.vstack(
        [np.sort(rng.random((900, d)), axis=0), rng.normal(0.5, 0.02, (900, d))]
    ).astype("f")
    queries, found = rng.random((50, d)), np.zeros((50, 20))
    nearest_squares(Index.empty(d, 4096), points, queries, 20, found)
    apart = np.linalg.norm(queries[:, None] - points, axis=2)
    assert np.take_along_axis(apart, found.astype(int), 1) == pytest.approx(
        np.sort(apart)[:, :20], abs=1e-6
    )


@pytest.mark.parametrize(("d", "cost"), [(2, 1.2), (2, 2.4), (4, 1.3)])
def test_informed_samples_are_uniform_in_their_set(d, cost):
    space, rng = Space(np.array([[0.0, 1.0]] * d)), np.random.default_rng(0)
    ends = np.array([[0.1, 0.1, 0.5, 0.9][:d], [0.9, 0.4, 0.5, 0.7][:d]])
    informed, everywhere = (
        InformedSet(space, ends).sample(3000, cost, rng),
        space.sample(60_000, rng),
    )
    ways = [np.linalg.norm(q[:, None] - ends, axis=2).sum(axis=1) for q in (informed, everywhere)]
    assert ways[0].max() < cost
    for a, b in ((ways[0], ways[1]), (informed[:, 1], everywhere[:, 1])):
        assert stats.ks_2samp(a, b[ways[1] < cost]).pvalue > 0.01


@pytest.mark.parametrize(
    "planner", ["rrtstar", "informed-rrtstar", "neural-rrtstar", "learned-informed-rrtstar"]
)
def test_the_cost_falls_to_the_known_optimum(planner):
    problem = walled()
    result = plan(problem, planner, 60, iterations=40_000, simplify=False, keep_tree=True)
    assert_valid(result, problem)
    costs = [step.cost for step in result.stats.progress]
    assert costs == sorted(costs, reverse=True)
    assert SHORTEST < result.cost == pytest.approx(costs[-1]) and result.cost < 1.005 * SHORTEST
    assert not any(mlsbmp.check(problem.robot, problem.map, edge) for edge in result.tree[::50])
    sooner = plan(problem, planner, 60, target_cost=costs[1], simplify=False)
    assert (sooner.cost, sooner.stats.iterations) == (
        pytest.approx(costs[1]),
        result.stats.progress[1].iterations,
    )


def test_pruning_and_a_full_tree_keep_the_best_path(monkeypatch):
    monkeypatch.setattr(
        rrt_star_tree, "_idle", {(2, 2): [star_tree := rrt_star_tree.RRTStarTree.borrow(2, 2)]}
    )
    monkeypatch.setattr(star_tree, "capacity", 500)
    result = plan(
        problem := walled(), "rrtstar", 60, iterations=30_000, simplify=False, keep_tree=True
    )
    assert_valid(result, problem)
    assert len(result.tree) < 500 < result.stats.vertices
    assert result.cost == pytest.approx(result.stats.progress[-1].cost)
    assert result.cost < 1.03 * SHORTEST


def be_content(setup):
    objective = ob.PathLengthOptimizationObjective(setup.getSpaceInformation())
    objective.setCostThreshold(ob.Cost(1e3))
    setup.setOptimizationObjective(objective)


@pytest.mark.parametrize("space", SPACES)
def test_any_space_and_checker(space):
    script = Script(space, lambda si: planners.InformedRRTstar(si, seed=1))
    be_content(script.setup)
    script.setup.solve(60.0)
    assert script.planner.bestCost().value() >= script.setup.getSolutionPath().length() - 1e-9
    script.assert_valid()


@pytest.mark.parametrize("kind", [planners.NeuralRRTstar, planners.LearnedInformedRRTstar])
@pytest.mark.parametrize(
    "robot",
    [
        {},
        {"footprint": np.array(BOX) * 8},
        *({"car": car, "turning_radius": 3} for car in ("dubins", "reeds-shepp")),
    ],
)
def test_a_map_checker_brings_the_shipped_models(kind, robot):
    setup = simple_setup(problem := walled(**robot))
    setup.setPlanner(planner := kind(si := setup.getSpaceInformation(), seed=0))
    be_content(setup)
    setup.solve(60.0)
    assert planner.stats.learned_samples > 0
    assert geometry_checker(si)[1]  # Its edges are proven, and not sampled by OMPL's validator.
    assert setup.getSolutionPath().check()
    assert_valid(
        SimpleNamespace(solved=True, path=OmplSpace(si).from_path(setup.getSolutionPath())), problem
    )


def round_the_wall(q, goal):
    """The true cost to go in ``Script``'s square, in x and y."""
    q, top = q[:, :2], np.array([0.5, 0.72])
    hidden = ((q[:, 0] < 0.5) != (goal[0] < 0.5)) & (q[:, 1] < 0.9)
    return np.where(
        hidden,
        np.linalg.norm(q - top, axis=1) + math.dist(top, goal[:2]),
        np.linalg.norm(q - goal[:2], axis=1),
    )


@pytest.mark.parametrize(
    ("space", "planner"),
    [
        ("R^n", og.RRTstar),
        ("R^n", og.BITstar),
        ("R^n", None),
        ("SE2", og.RRTstar),
        ("R^n", planners.RRTstar),
    ],
)
def test_a_cost_to_go_attaches(space, planner):
    script = Script(space, planner)
    attached = mlsbmp.attach(
        script.setup, cost_to_go=SimpleNamespace(estimate=round_the_wall), seed=0
    )
    script.planner = script.setup.getPlanner()
    script.solve()
    assert attached.stats.learned_samples > 10
    script.assert_valid()


@pytest.mark.parametrize(
    ("planner", "role"),
    [("RRTstar", "sampler"), ("RRTstar", "cost_to_go"), ("BITstar", "cost_to_go")],
)
def test_the_map_models_help_stock_planners(planner, role):
    problem, make = walled(2), {"sampler": NeuralSampler, "cost_to_go": MapCostToGo}[role]
    options = {"target_cost": 1.02 * SHORTEST, "simplify": False, "iterations": 8000}
    plain, helped = (
        np.median(
            [
                plan(problem, f"ompl:{planner}", 60, seed, **options, **parts).stats.iterations
                for seed in range(5)
            ]
        )
        for parts in ({}, {role: make(problem)})
    )
    assert helped < plain / 2


def test_what_cannot_work_is_refused():
    estimate = SimpleNamespace(estimate=round_the_wall)
    for planner, given, words in (
        (og.RRTstar, object(), "needs the method estimate"),
        (og.FMT, estimate, "cannot reach FMT"),
        (planners.RRTConnect, estimate, "takes no cost_to_go"),
    ):
        with pytest.raises(InputError, match=words):
            mlsbmp.attach(Script(planner=planner).setup, cost_to_go=given)
    with pytest.raises(ModelError, match="shape"):
        plan(walled(), "rrtstar", cost_to_go=SimpleNamespace(estimate=lambda q, goal: q))
    script = Script(planner=planners.RRTstar)
    script.setup.setOptimizationObjective(ob.StateCostIntegralObjective(script.si, False))
    with pytest.raises(InputError, match="minimises length"):
        script.setup.solve(1.0)


def test_a_curve_that_ompl_misses_is_not_trusted():
    world = mlsbmp.Map.from_array(free=np.ones((90, 90)))
    problem = mlsbmp.Problem.on_map(
        world, (9, 9, 0), (9, 9, 0), car="reeds-shepp", turning_radius=2
    )
    setup, space, rng = simple_setup(problem), problem.space, np.random.default_rng(0)
    theirs, missed = OmplSpace(si := setup.getSpaceInformation()), 0
    while missed < 3:
        ends = rng.uniform((25, 25, -3), (65, 65, 3), (2, 3))
        a, b = edge = space.interpolate(*ends, np.sort(rng.random(2)))
        if theirs.distance(a, b) > space.distance(a, b) + 1e-4:
            missed += 1
            assert not si.checkMotion(*map(theirs.to_state, edge))
            path = si.getStateValidityChecker().for_ompl(edge)
            assert theirs.length(path) == pytest.approx(space.distance(a, b), abs=1e-5)


@pytest.mark.parametrize("role", ["sampler", "cost_to_go", "neural", "learned"])
def test_a_discs_models_serve_a_space_with_a_heading(role):
    disc = walled(radius=1)
    setup = setup_in(PoseSpace(disc.space.bounds, None, 0.5), [*disc.start, 1], [*disc.goal, -2])
    setup.setStateValidityChecker(MapChecker(si := setup.getSpaceInformation(), disc.map, 1))
    ours = {"neural": planners.NeuralRRTstar, "learned": planners.LearnedInformedRRTstar}
    setup.setPlanner(ours.get(role, og.RRTstar)(si))
    parts = {"sampler": NeuralSampler(disc), "cost_to_go": MapCostToGo(disc)}
    attached = mlsbmp.attach(setup, seed=0, **{k: part for k, part in parts.items() if k == role})
    be_content(setup)
    setup.solve(60.0)
    assert attached.stats.learned_samples > 0
    assert_valid(
        SimpleNamespace(solved=True, path=OmplSpace(si).from_path(setup.getSolutionPath())[:, :2]),
        disc,
    )
