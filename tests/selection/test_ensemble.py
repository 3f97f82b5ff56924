"""The selector, the ensemble, planners' parameters, and the trajectory optimiser."""

import math
import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesRegressor

import mlsbmp
from mlsbmp import Experiment, InputError, ModelError, Problem, Scene, demo, plan, train
from mlsbmp.bench.suites.ensemble import without_features
from mlsbmp.cli.main import main
from mlsbmp.experiments.generated import mixed_problems
from mlsbmp.experiments.stored_runs import StoredProblem
from mlsbmp.registry import PLANNERS
from mlsbmp.selection.ensemble import STAND_IN
from mlsbmp.selection.forest import Forest, arrays_of
from mlsbmp.selection.recorded_runs import RecordedRuns
from mlsbmp.selection.selector import Selector
from mlsbmp.testing import bad_models
from mlsbmp.training.recipes.ensemble.examples import TimedProblem
from mlsbmp.training.recipes.ensemble.forests import fitted
from mlsbmp.training.recipes.ensemble.replay import replayed
from mlsbmp.training.recorded import folds
from reference import Reference
from unruly import door, good
from walls import BOX, assert_valid, walled


def test_the_compiled_trees_are_scikit_learns():
    x = np.random.default_rng(0).normal(size=(400, 5))
    trees = ExtraTreesRegressor(7, random_state=0).fit(x[:200], np.sin(x[:200]).sum(axis=1))
    forest = Forest(arrays := arrays_of(trees.estimators_, "f"), "f", 5)
    assert np.array_equal([forest.leaves(row) for row in x], trees.apply(x) + arrays["f.roots"])


def schedule(seconds, limit, seeds=1):
    """Return the picks for (runs, planners) recorded seconds, of problems that all look alike."""
    stored = StoredProblem("p", "s", "other", 1.0, None, None, None, 0.0, {})
    problems = [
        TimedProblem(stored, limit, rows) for rows in np.split(seconds, len(seconds) // seeds)
    ]
    runs = RecordedRuns(
        fitted("other", problems, (), 0), "other", [*"abc"][: seconds.shape[1]], 0, limit
    )
    picks = []
    for pick in runs.picks(lambda: np.empty(0), None, lambda: limit - sum(p[1] for p in picks)):
        picks.append(pick)
    return picks, np.mean([replayed(runs, p, limit).clip(max=5 * limit) for p in problems])


def test_the_choice_is_of_planners_that_fail_on_different_problems():
    seconds = np.full((10, 3), np.inf)
    seconds[:6, 0], seconds[:5, 1], seconds[6:9, 2] = 0.004, 0.004, 0.004
    assert [pick.planner for pick in schedule(seconds, 0.1)[0][:2]] == ["a", "c"]


def test_a_heavy_tail_is_cut_by_restarts():
    seconds = np.tile([[0.002], [np.inf]], (20, 1))
    picks, mean = schedule(seconds, 1.0, seeds=4)
    assert all(0.002 < pick.seconds < 0.02 for pick in picks[:5])
    assert mean < 0.02


def test_a_planner_that_is_only_ever_quick_never_gets_a_long_slice():
    rng = np.random.default_rng(0)
    quick = np.where(rng.random(200) < 0.2, rng.lognormal(-7, 1, 200), np.inf)
    steady = rng.lognormal(-2.5, 0.8, 200)
    picks, _ = schedule(np.column_stack([quick, np.where(steady < 0.3, steady, np.inf)]), 0.3)
    assert sum(pick.seconds for pick in picks if pick.planner == "a") < 0.03
    assert len(picks) < 8


def test_a_planner_that_needs_its_time_is_not_interrupted():
    seconds = np.tile([0.7, np.inf], (20, 1))
    assert schedule(seconds, 1.0, seeds=2)[0] == [("a", 1.0)]


@given(st.integers(0, 10**6))
@settings(max_examples=15)
def test_the_choice_fits_the_budget_and_is_about_as_good_as_the_best_planner(seed):
    rng = np.random.default_rng(seed)
    seconds = np.where(rng.random((60, 3)) < 0.7, rng.lognormal(-4, 1, (60, 3)), np.inf)
    picks, mean = schedule(np.where(seconds <= 0.2, seconds, np.inf), 0.2)
    assert sum(pick.seconds for pick in picks) == pytest.approx(0.2)
    assert mean <= np.where(seconds <= 0.2, seconds, 1.0).mean(axis=0).min()


def test_no_scene_is_on_both_sides_of_a_split():
    scenes = np.array([f"s{k // 3}" for k in range(30)])
    for learn, test in folds(scenes.tolist(), list(map(str, range(30))), 5, 0):
        assert len(test) and not set(scenes[learn]) & set(scenes[test])


def near(problem, time_limit, seed):
    return plan(problem, "rrt-connect") if problem.direct < 1 else None


def far(problem, time_limit, seed):
    return plan(problem, "rrt-connect") if problem.direct >= 1 else None


@pytest.fixture(scope="module")
def results(cube, tmp_path_factory):
    problems = [
        door(cube, (x, 0)) for x in (*np.linspace(-0.9, -0.7, 12), *np.linspace(-0.3, -0.2, 12))
    ]
    slow = {"planner": "ompl:RRT", "parameters": {"goal_bias": 1}}
    experiment = Experiment(problems, {"near": near, "far": far, "stuck": slow}, 1, 1.0, 200)
    return experiment.run(tmp_path_factory.mktemp("results"), export=False)


def test_a_selector_learns_from_results_and_is_saved(cube, results, tmp_path):
    file = tmp_path / "selector.safetensors"
    assert main(["train", "ensemble", "--results", str(results.folder), "--out", str(file)]) == 0
    selector = mlsbmp.load_model(file)
    assert selector.report["arm"]["solved within 1 s"] == {
        "best_single": 0.5,
        "selector_held_out": 1,
        "oracle": 1,
    }
    with pytest.raises(ModelError, match="using"):
        plan(door(cube), selector=selector)
    selector = pickle.loads(pickle.dumps(selector.using({"near": near, "far": far})))
    for x, name, other in ((-0.25, "near", "far"), (-0.8, "far", "near")):
        chances = selector.chances(problem := door(cube, (x, 0)), 0.1)
        assert chances[name] > 0.9 > 0.1 > chances[other]
        assert selector.choose(problem, 0.1)[0].planner == name
        assert name in plan(problem, selector=selector).stats.stages
    with pytest.raises(ModelError, match=r"knows arms, but no points.*mlsbmp train ensemble"):
        plan(walled(), selector=selector)


@pytest.mark.parametrize("options", [{}, {"iterations": 4000}, {"parameters": {"workers": 2}}])
def test_useless_picks_cost_only_time(cube, tree_urdf, results, options):
    cheats = {"near": lambda *_: None, "far": lambda problem, *_: [problem.start, problem.goal]}
    selector = train("ensemble", results).using(cheats)
    result = plan(problem := door(cube, (-0.8, 0)), "ensemble", 60, selector=selector, **options)
    assert (result.message, result.stats.fallbacks > 0) == (f"solved by {STAND_IN}", True)
    assert not Reference(tree_urdf.with_name("cube.urdf"), cube, problem.scene).path_touches(
        result.path
    )


@pytest.mark.parametrize("form", ["shipped", "inverted", "NaN", "blind"])
def test_the_shipped_selector_and_its_worst_forms_solve_every_kind(shelf, form):
    forms = {"shipped": Selector.shipped(), "blind": without_features(Selector.shipped())}
    selector = (forms | bad_models("selector", shelf))[form]
    result = plan(shelf, "ensemble", 60, selector=selector, margin=0.002)
    assert not Reference(demo.URDF, shelf.robot, shelf.scene).path_touches(result.path)
    assert (result.solved, mlsbmp.check(shelf.robot, shelf.scene, result.path, 0.002)) == (
        True,
        None,
    )
    for robot in ({}, {"radius": 1}, {"footprint": BOX, "car": "reeds-shepp", "turning_radius": 2}):
        result = plan(problem := walled(**robot), "ensemble", 60, selector=selector, margin=0.5)
        assert_valid(result, problem)
        assert mlsbmp.check(problem.robot, problem.map, result.path, 0.5) is None


def test_a_time_limit_may_end_while_the_selector_chooses(shelf):
    limits = [0.0, *np.geomspace(1e-6, 1e-3, 30)]
    statuses = {plan(shelf, "ensemble", limit).status.value for limit in limits}
    assert {"timeout"} <= statuses <= {"timeout", "solved"}


def test_the_ensembles_statuses_and_seeds():
    assert plan(walled(0), "ensemble").status == "no_path"
    assert plan(walled(2), "ensemble", margin=1.5).status == "no_path"
    assert plan(walled(), "ensemble", 0).status == "timeout"
    assert (
        plan(Problem.on_map(walled().map, (31, 5), (1e6, 3)), "ensemble").status == "invalid_start"
    )
    paths = [plan(walled(3), "ensemble", math.inf, 4, iterations=9000).path.tolist() for _ in "ab"]
    assert paths[0] == paths[1] != []
    with pytest.raises(ModelError, match="mlsbmp train ensemble"):
        plan(Problem.from_dynobench(demo.YARD), "ensemble")


@pytest.mark.parametrize("name", ["nodes", "roots", "firsts", "members", "spans", "bins"])
def test_a_selector_with_unsound_tables_is_refused(tmp_path, name):
    shipped = Selector.shipped()
    arrays = shipped.arrays | {f"arm.{name}": shipped.arrays[f"arm.{name}"].astype(int) + 10**6}
    Selector(arrays, shipped.details, "").save(tmp_path / "bad.safetensors")
    with pytest.raises(ModelError, match="is not a whole ensemble"):
        mlsbmp.load_model(tmp_path / "bad.safetensors")


def test_too_little_to_learn_from_is_refused(cube, results, tmp_path):
    few = Experiment([door(cube)], [good, "rrt-connect"]).run(tmp_path, export=False)
    for method, source, options, words in [
        ("ensemble", few, {}, "a selector needs 10"),
        ("ensemble", results, {"planners": ["near"]}, "needs 2 to"),
        ("ensemble", results, {"planners": ["nigh"]}, "choose from: near, far"),
        ("ensemble", results, {"trade": 1}, "takes no trade"),
        ("ensemble", tmp_path / "gone", {}, "holds no runs.sqlite"),
        ("stopping", results, {}, "needs a trade"),
        ("stopping", results, {"trade": 1}, "of an optimal planner"),
    ]:
        with pytest.raises(InputError, match=words):
            train(method, source, **options)


def test_generated_problems_have_valid_ends_and_follow_their_seed():
    first, again = mixed_problems(2, 5), mixed_problems(2, 5)
    assert [query.start.tolist() for query in first.values()] == [
        query.start.tolist() for query in again.values()
    ]
    assert len(first) == 18
    assert not [
        p
        for p in first.values()
        if plan(p, "rrt-connect", iterations=1).status.startswith("invalid")
    ]


@pytest.mark.parametrize(
    ("planner", "name", "longest"),
    [("rrt-connect", "step", 2 * 0.01 * math.hypot(62, 50)), ("ompl:RRTConnect", "range", 0.8)],
)
def test_a_parameter_reaches_its_planner(planner, name, longest):
    for parameters, within in (({name: 0.01 if name == "step" else 0.8}, True), ({}, False)):
        path = plan(walled(), planner, 60, simplify=False, parameters=parameters).path
        assert (np.linalg.norm(np.diff(path, axis=0), axis=1).max() <= longest + 1e-9) == within


def test_no_parameter_that_is_offered_breaks_its_planner(tmp_path):
    planners = [
        {"planner": name, "parameters": {key: option.kind(value)}}
        for name, method in PLANNERS.items()
        if not name.startswith("attached:")  # On a map they run as the stock ones do.
        for key, option in method.parameters.items()
        for value in option.choices or {max(option.least, 0), 1}
        if (option.choices or value <= option.most) and name != "chomp"
        if value not in ("prior", "posterior")  # They need a trained roadmap; see test_lazy.py.
    ]
    results = Experiment([walled()], planners, 1, 0.003).run(tmp_path, export=False)
    assert {run.outcome.status for run in results.runs()} <= {"solved", "timeout", "late"}


def test_chomp_bends_round_a_ball_on_gradients_alone(cube, tree_urdf):
    problem = Problem.for_arm(
        cube, Scene().add_sphere("ball", 0.2, (0, 0.05, 0)), (-0.6, 0), (0.6, 0)
    )
    result = plan(problem, "chomp", 60, iterations=24, fallback=False)
    assert (result.solved, result.path[:, 1].max(), result.cost < 1.35) == (True, 0, True)
    assert not Reference(tree_urdf.with_name("cube.urdf"), cube, problem.scene).path_touches(
        result.path
    )
    flat = SimpleNamespace(clearance=lambda q: np.where(np.abs(q[:, 0]) < 0.3, -1.0, 1.0))
    assert plan(problem, "chomp", 60, iterations=50, fallback=False, proxy=flat).status == "timeout"


def test_the_benchmark(capsys, monkeypatch):
    monkeypatch.delenv("MLSBMP_DATA", raising=False)
    assert main(["bench", "ensemble", "--scenes", "1", "--seeds", "1", "--time-limit", "0.02"]) == 0
    assert "20 ms, heading" in capsys.readouterr().out
