import math
from types import SimpleNamespace

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from ompl import base as ob
from PIL import Image
from scipy import sparse
from scipy.sparse import csgraph

import mlsbmp
from mlsbmp import InputError, LazyRoadmap, Map, ModelError, Problem, Scene, Status, demo, plan
from mlsbmp.bridge.stock import box_setup
from mlsbmp.cli.main import main
from mlsbmp.lazy import FEATURES, EdgePolicy
from mlsbmp.lazy.loop import RULES
from mlsbmp.lazy.search import LazySPSearch
from mlsbmp.models.file import ModelFile
from mlsbmp.native.calls import Clock
from mlsbmp.planners import LazyPRM, StrOLL
from reference import free_states

START, GOAL = (1.5, 20.5), (38.5, 20.5)


def walled(seed, width=6):
    """A wall with a door somewhere, and a few blocks."""
    rng, occupied = np.random.default_rng(seed), np.zeros((40, 40), bool)
    occupied[:, 24:28] = True
    occupied[(door := rng.integers(34)) : door + width, 24:28] = False
    for x, y in rng.integers((5, 0), (18, 36), (3, 2)):
        occupied[y : y + 4, x : x + 4] = True
    return Problem.on_map(Map.from_array(occupied=occupied), START, GOAL)


def scoring(function):
    return SimpleNamespace(score=function)


def search_on(roadmap, problem, selector="forward"):
    return LazySPSearch(roadmap, problem.space, np.array([START, GOAL]), 1, selector)


def shortest(search, free):
    """By SciPy's Dijkstra, from the last node but one to the last."""
    edges, n = search.edges[free], len(search.nodes)
    lengths = np.linalg.norm(np.diff(search.nodes[edges], axis=1)[:, 0], axis=1)
    graph = sparse.coo_array((lengths, edges.T), (n, n))
    return csgraph.dijkstra(graph, directed=False, indices=n - 2)[-1]


@pytest.fixture(scope="module")
def policies():
    worlds, sizes = [walled(seed) for seed in range(16)], {"steps": 600, "scenes": 48, "workers": 1}
    return {
        learning: mlsbmp.train(
            "stroll", worlds, options={"learning": learning, "nodes": 300}, **sizes
        )
        for learning in ("imitation", "q-learning")
    }


@settings(max_examples=8)
@given(st.integers(100, 10_000))
def test_every_selector_returns_the_cost_of_dijkstra_on_shapelys_free_edges(policies, seed):
    problem, rng = walled(seed), np.random.default_rng(seed)
    search = search_on(policies["imitation"].roadmap, problem)
    cells = [shapely.box(x, y, x + 1, y + 1) for y, x in np.argwhere(problem.map.occupancy != 0)]
    blocked = shapely.intersects(
        shapely.linestrings(search.nodes[search.edges]), shapely.union_all(cells)
    )
    best = shortest(search, ~blocked)
    functions = (
        lambda rows: rng.random(len(rows)),
        lambda rows: -policies["imitation"].score(rows),
        lambda rows: np.full(len(rows), np.nan),
        lambda rows: np.zeros((len(rows), 1)),
    )
    runs = [("lazy-prm", {"parameters": {"selector": rule}}) for rule in RULES]
    runs += [
        ("stroll", {"edge_selector": selector})
        for selector in (None, *policies.values(), *map(scoring, functions))
    ]
    results = [
        plan(problem, name, 60, roadmap=policies["imitation"].roadmap, **given)
        for name, given in runs
    ]
    assert [result.cost for result in results] == pytest.approx(
        [results[0].cost if best == math.inf else best] * len(runs)
    )
    assert results[-2].stats.fallbacks > 0 or len(results[-2].path) == 2
    assert results[-1].stats.fallbacks == 0


def test_the_papers_features_are_what_it_defines(policies):
    roadmap, problem, seen = policies["imitation"].roadmap, walled(50), []
    search = search_on(roadmap, problem, scoring(lambda rows: seen.append(rows) or rows[:, 0]))
    search.run(problem.validator().motion_check, Clock.asking(bool), 1)  # The straight line.
    column, edges = dict(zip(FEATURES, seen[0].T, strict=True)), np.array(search.arcs) // 2
    assert column["position"] == pytest.approx(np.linspace(1, 0, len(edges)))
    left = ~(search.edges >= len(roadmap.nodes)).all(axis=1)
    cost = shortest(search, left)
    without = np.array([shortest(search, left & (np.arange(len(left)) != k)) for k in edges])
    assert column["detour"] ** 2 == pytest.approx(
        ((without / cost - 1) / 0.04).clip(0, 1), abs=1e-5
    )


def test_priors_count_the_worlds_that_block_an_edge_and_posteriors_follow_the_checks(policies):
    roadmap, problem, seen = policies["imitation"].roadmap, walled(3), []

    def score(features):
        arcs = np.array(search.arcs)[search.selector.steps[: len(features)]]
        seen.append((arcs // 2, dict(zip(FEATURES, features.T, strict=True))))
        return features[:, FEATURES.index("prior")]

    search = search_on(roadmap, problem, scoring(score))
    search.run(problem.validator().motion_check, Clock.asking(bool), 10**6)
    edges, column = next(entry for entry in seen if (entry[0] < len(roadmap.edges)).sum() > 1)
    for edge, prior, unchecked in zip(
        edges, column["prior"], column["unchecked_nodes"], strict=True
    ):
        if edge < len(roadmap.edges) and unchecked == 1:
            ends = search.nodes[search.edges[edge]]
            faults = [mlsbmp.check(problem.robot, walled(k).map, ends) for k in range(16)]
            assert prior == pytest.approx(np.mean([fault is not None for fault in faults]))
    assert search.disagreements[3] == 0 < np.median(search.disagreements)


@pytest.mark.parametrize("learning", ["imitation", "q-learning"])
def test_a_trained_policy_checks_fewer_edges_in_new_worlds(policies, learning):
    problems, policy = [walled(seed) for seed in range(50, 62)], policies[learning]

    def checks(*name, **options):
        return sum(
            plan(query, *name, roadmap=policy.roadmap, **options).stats.iterations
            for query in problems
        )

    fixed = min(checks("lazy-prm", parameters={"selector": rule}) for rule in RULES[:3])
    assert checks(edge_selector=policy) < 0.85 * fixed
    in_python = checks(edge_selector=scoring(policy.score))
    assert in_python == pytest.approx(checks(edge_selector=policy), rel=0.02)


def test_a_roadmap_without_a_path_grows_stays_so_and_is_saved(tmp_path):
    problem, roadmap = walled(1, width=1), LazyRoadmap(20)
    first = plan(problem, "lazy-prm", 60, roadmap=roadmap)
    assert first.solved and first.stats.stages["grow"] > 0 and len(roadmap.nodes) > 200
    roadmap.save(file := tmp_path / "roadmap.safetensors")
    again = plan(problem, roadmap=mlsbmp.load_model(file))
    assert (again.cost <= first.cost + 1e-9, "grow" in again.stats.stages) == (True, False)


def test_trees_find_the_gap_that_more_nodes_miss_and_the_roadmap_keeps_their_path(cube):
    scene = (
        Scene()
        .add_box("lower", (0.3, 2, 1), (0, -0.5, 0))
        .add_box("upper", (0.3, 2, 1), (0, 1.604, 0))
    )
    problem, roadmap = Problem.for_arm(cube, scene, (-0.5, 0), (0.5, 0)), LazyRoadmap(50)
    first, again = (plan(problem, "lazy-prm", 60, roadmap=roadmap) for _ in range(2))
    assert (first.solved, first.stats.fallbacks > 0, again.stats.fallbacks) == (True, True, 0)
    assert again.cost == pytest.approx(first.cost)


def test_a_query_without_a_path_ends_in_time_and_leaves_the_roadmap_alone(cube):
    problem = Problem.for_arm(cube, Scene().add_box("wall", (0.1, 9, 1)), (-0.5, 0), (0.5, 0))
    result = plan(problem, "stroll", 60, iterations=2000, roadmap=(roadmap := LazyRoadmap(50)))
    assert (result.status, result.stats.iterations, len(roadmap.nodes)) == (
        Status.TIMEOUT,
        2000,
        50,
    )


@pytest.mark.parametrize("kind", [StrOLL, LazyPRM])
def test_a_users_validator_that_allows_one_direction_only_is_obeyed(kind):
    class Rightward(ob.MotionValidator):
        def checkMotion(self, a, b):
            return b[0] >= a[0] and (not a[0] < 0.5 <= b[0] or min(a[1], b[1]) > 0.8)

    setup = box_setup(np.array([[0.0, 1.0]] * 2), (0.1, 0.1), (0.9, 0.1))
    setup.setStateValidityChecker(lambda state: True)
    si = setup.getSpaceInformation()
    si.setMotionValidator(Rightward(si))
    setup.setPlanner(kind(si, roadmap=LazyRoadmap(150), seed=0))
    setup.solve(60.0)
    assert setup.haveExactSolutionPath() and setup.getSolutionPath().check()
    with pytest.raises(InputError, match="takes no sampler"):
        mlsbmp.attach(setup, sampler=SimpleNamespace(sample=np.zeros))


def test_setups_and_arm_problems_are_sources_too(shelf):
    def script(door):
        setup = box_setup(np.array([[0.0, 1.0]] * 2), (0.1, 0.5), (0.9, 0.5))
        setup.setStateValidityChecker(lambda s: abs(s[0] - 0.5) > 0.1 or abs(s[1] - door) < 0.1)
        return setup

    sizes = {"steps": 4, "scenes": 8, "workers": 1}
    trained = mlsbmp.train(
        "stroll", [script(0.2), script(0.8)], options={"nodes": 60}, **sizes
    ).roadmap
    x, y = trained.nodes.T
    wanted = [(np.abs(x - 0.5) <= 0.1) & (np.abs(y - door) >= 0.1) for door in (0.2, 0.8)]
    assert trained.blocked[:60].T.tolist() == np.array(wanted).tolist()
    policy = mlsbmp.train("stroll", [shelf], options={"nodes": 100, "worlds": 4}, **sizes)
    assert plan(shelf, time_limit=60, edge_selector=policy).solved


def test_a_source_in_which_few_queries_teach_is_trained_to_the_end(monkeypatch):
    empty = Problem.on_map(Map.from_array(occupied=np.zeros((40, 40), bool)), START, GOAL)
    sizes = {"steps": 4, "scenes": 60, "workers": 1, "options": {"nodes": 60}}
    mostly_empty = [walled(0)] + [empty] * 15
    assert plan(walled(0), edge_selector=mlsbmp.train("stroll", mostly_empty, **sizes)).solved
    with pytest.raises(InputError, match="nothing to learn"):
        mlsbmp.train("stroll", [empty], **sizes)
    monkeypatch.setattr("mlsbmp.training.gradient_recipe._PATIENCE", 0)  # Some draws are unlucky.
    with pytest.raises(InputError, match="nothing to learn"):
        mlsbmp.train("stroll", mostly_empty, **sizes)


def test_a_roadmap_serves_a_continuous_joint_in_any_turn(tree):
    roadmap, (start,) = LazyRoadmap(30), free_states(tree, Scene(), np.random.default_rng(0), 1)
    for turns in (0, 3):
        ends = np.array([start, start])
        ends[:, tree.continuous[0]] += 2 * np.pi * turns + np.array([0, 1e-3])
        assert plan(Problem.for_arm(tree, Scene(), *ends), roadmap=roadmap).solved


def test_what_does_not_fit_is_refused(policies, cube, shelf, tmp_path):
    policy, problem = policies["imitation"], walled(0)
    with pytest.raises(ModelError, match="2 numbers to a state"):
        plan(shelf, edge_selector=policy)
    with pytest.raises(ModelError, match="the bounds"):
        plan(Problem.for_arm(cube, Scene(), (0, 0), (1, 0)), roadmap=policy.roadmap)
    with pytest.raises(ModelError, match="must have the shape"):
        plan(problem, edge_selector=scoring(lambda rows: rows))
    for options, cause in (
        ({"edge_selector": 3}, "an edge selector is"),
        ({"planner": "stroll", "roadmap": mlsbmp.Roadmap()}, "must be an mlsbmp.LazyRoadmap"),
        ({"planner": "lazy-prm", "parameters": {"selector": "prior"}}, "has seen some worlds"),
        ({"planner": "lazy-prm", "edge_selector": policy}, "stroll does"),
    ):
        with pytest.raises(InputError, match=cause):
            plan(problem, **options)
    with pytest.raises(InputError, match="Roadmap"):
        plan(Problem.from_dynobench(demo.YARD), "rogue", roadmap=LazyRoadmap())
    with pytest.raises(InputError, match="learns from arm problems"):
        mlsbmp.train("stroll", [problem, shelf])
    with pytest.raises(InputError, match="no problem has valid ends; in the first, start"):
        mlsbmp.train("stroll", [Problem.on_map(problem.map, (-5, 0), GOAL)])
    policy.save(file := tmp_path / "policy.safetensors")
    assert isinstance(twin := mlsbmp.load_model(file), EdgePolicy)
    assert twin.roadmap.blocked.tolist() == policy.roadmap.blocked.tolist()
    whole = ModelFile.load(file)
    whole.arrays["edges"][0, 0] = 10**6
    whole.save(file)
    with pytest.raises(ModelError, match="do not fit each other"):
        mlsbmp.load_model(file)


def test_the_command_line_gives_lazy_prm_a_policys_roadmap(policies, tmp_path):
    policies["imitation"].save(file := tmp_path / "policy.safetensors")
    Image.fromarray(walled(3).map.occupancy == 0).save(image := tmp_path / "wall.png")
    command = f"plan --map {image} --start 1.5,20.5 --goal 38.5,20.5 --weights {file}"
    assert main(f"{command} --planner lazy-prm --parameter selector=prior".split()) == 0


def test_the_command_line_keeps_a_roadmap(tmp_path):
    file = tmp_path / "office.safetensors"
    command = (
        f"plan --map {demo.OFFICE} --start 0,0 --goal 28,-0.2 --roadmap {file} --time-limit 60"
    )
    assert main(command.split()) == 0
    count = len(mlsbmp.load_model(file).nodes)
    assert main([*command.split(), "--planner", "lazy-prm"]) == 0
    assert len(mlsbmp.load_model(file).nodes) == count >= 1000
