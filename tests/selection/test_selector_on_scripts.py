"""Selectors for black boxes. The recorded times are made up, so that the right choice is known."""

import functools
import json
import math
import sqlite3

import numpy as np
import pytest
from ompl import base as ob

import mlsbmp
from mlsbmp import Experiment, InputError, ModelError, Problem, plan, train
from mlsbmp.bridge.stock import box_setup
from mlsbmp.cli.main import main
from mlsbmp.experiments import scores
from mlsbmp.experiments.facts import scene_of
from mlsbmp.problem.probing import probe

SHORT = {"planner": "ompl:RRTConnect", "parameters": {"range": 0.05}, "simplify": False}
POOL = {"short": SHORT, "long": {"planner": "attached:RRTConnect", "simplify": False}}


def make_setup(trapped, top, y=0.1, calls=None):
    """A wall; and if the start is trapped, also a cup around it."""

    def is_valid(s):
        if calls is not None:
            calls.append(1)
        cup = trapped and 0.03 < max(abs(s[0] - 0.1), abs(s[1] - y)) < 0.08 and s[1] < y + 0.03
        return (abs(s[0] - 0.5) > 0.05 or s[1] > top) and not cup

    setup = box_setup(np.array([[0.0, 1.0]] * 2), (0.1, y), (0.9, y))
    setup.setStateValidityChecker(is_valid)
    return setup


def problem(*arguments, **options):
    return Problem.from_ompl(functools.partial(make_setup, *arguments, **options))


def recorded(folder, seconds_of, **settings):
    """Return results in which each run took ``seconds_of(trapped, planner)``, with noise."""
    tops = np.linspace(0.3, 0.8, 20)
    problems = {f"{cup}/{top}": problem(cup, top) for cup in (0, 1) for top in tops.tolist()}
    results = Experiment(problems, POOL, 2, 1.0, 1, **settings).run(folder, 1, export=False)
    rng, database = np.random.default_rng(0), sqlite3.connect(folder / "runs.sqlite")
    with database:
        for row, name, planner in database.execute(
            "SELECT runs.rowid, problems.name, planner FROM runs, problems WHERE problem = id"
        ).fetchall():
            seconds = seconds_of(name[0] == "1", [*POOL][planner - 1]) * rng.lognormal(0, 0.1)
            database.execute(
                "UPDATE runs SET status = 'solved', cost = 1, seconds = ? WHERE rowid = ?",
                (seconds, row),
            )
    database.close()
    return results


def by_the_cup(trapped, planner):
    return 0.2 if trapped == (planner == "short") else 0.8


@pytest.fixture(scope="module")
def selector(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cups")
    train("ensemble", recorded(folder / "results", by_the_cup), out=folder / "model")
    return mlsbmp.load_model(folder / "model")


@pytest.mark.parametrize(("trapped", "best"), [(True, "short"), (False, "long")])
def test_probing_tells_scripts_apart_that_differ_in_their_checker_alone(selector, trapped, best):
    result = plan(query := problem(trapped, 0.55), selector=selector, time_limit=60)
    assert result.message == f"solved by {best}"
    assert selector.choose(query, 1.0)[0].planner == best
    assert query.validator().fault(result.path) is None


def test_the_report_has_the_held_out_gain(selector):
    seconds = selector.report["other"]["mean_seconds"]
    assert seconds["best_single"] == pytest.approx(0.5, rel=0.1)
    assert seconds["oracle"] < seconds["selector_held_out"] == pytest.approx(0.2, rel=0.2)


def test_the_same_seed_and_iterations_give_the_same_path(selector):
    paths = [plan(problem(True, 0.5), selector=selector, iterations=5000).path for _ in "ab"]
    assert paths[0].tolist() == paths[1].tolist() != []


def test_a_selector_is_a_planner_in_a_script(selector):
    setup = make_setup(True, 0.5)
    planner = mlsbmp.bridge.OmplPlanner(setup.getSpaceInformation(), "ensemble", selector=selector)
    setup.setPlanner(planner)
    assert setup.solve(60.0) == ob.PlannerStatus.EXACT_SOLUTION
    assert setup.getSolutionPath().check()


def test_without_a_clear_gain_it_runs_the_best_planner_and_says_so(tmp_path):
    results = recorded(tmp_path, lambda _, planner: 0.2 if planner == "long" else 0.22)
    selector = train("ensemble", results)
    assert selector.report["other"]["verdict"].endswith("so it always runs 'long'")
    result = plan(problem(True, 0.5), selector=selector, simplify=False)
    assert result.path.tolist() == plan(problem(True, 0.5), **POOL["long"]).path.tolist()


def colour(query):
    return {"red": query.maker.args[0]}


def test_a_users_features_are_added_to_finished_results_and_asked_for(tmp_path):
    results = recorded(tmp_path, by_the_cup)
    count = len(results)
    problems = {p.name: problem(int(p.name[0]), float(p.name[2:])) for p in results.problems()}
    Experiment(problems, POOL, 2, 1.0, 1, features=colour).run(tmp_path, 1, export=False)
    selector = train("ensemble", results)
    assert (len(results), selector.report["other"]["probes_after_seconds"]) == (count, None)
    with pytest.raises(ModelError, match=r"using\(features="):
        plan(problem(True, 0.5), selector=selector)
    assert selector.using(features=colour).choose(problem(1, 0.5), 1.0)[0].planner == "short"
    assert (
        selector.using(features=lambda _: {"red": 0}).choose(problem(1, 0.5), 1.0)[0].planner
        == "long"
    )
    with pytest.raises(ModelError, match=r"features \['red'\], not \['blue'\]"):
        selector.using(features=lambda _: {"blue": 0}).choose(problem(1, 0.5), 1.0)


@pytest.mark.parametrize("features", [3, lambda _: "tall", lambda _: [math.nan], lambda _: []])
def test_bad_features_are_refused(features, tmp_path):
    with pytest.raises(InputError, match="features"):
        Experiment([problem(True, 0.5)], POOL, features=features).run(tmp_path)


@pytest.mark.parametrize(("length", "most"), [("short", 64), ("long", 240)])
def test_a_probe_is_few_checks_and_the_same_each_time(length, most):
    first = probe(query := problem(True, 0.5, calls=(calls := [])), length)
    assert len(calls) < most
    assert probe(query, length).features[:-1] == first.features[:-1]
    assert probe(query, length, should_stop=lambda: True) is None


def test_the_short_probe_tells_how_much_is_blocked_and_how_thickly():
    def probed(is_valid):
        (setup := make_setup(False, 0)).setStateValidityChecker(is_valid)
        return probe(Problem.from_ompl(setup), "short").features[-2:]

    stripes, slab = probed(lambda s: (s[0] + 0.05) % 0.1 > 0.03), probed(lambda s: s[1] < 0.7)
    assert (stripes[0], slab[0]) == pytest.approx((0.3, 0.3), abs=0.17)
    assert stripes[1] < slab[1]


def test_queries_behind_the_same_black_box_share_a_scene():
    scenes = [
        scene_of("", problem(False, top, y)) for top, y in ((0.5, 0.1), (0.5, 0.3), (0.7, 0.1))
    ]
    assert scenes[0] == scenes[1] != scenes[2]


def test_thin_walls_with_their_doors_elsewhere_are_different_scenes():
    def wall(door):
        setup = make_setup(False, 0)
        setup.setStateValidityChecker(lambda s: abs(s[0] - 0.5) > 0.01 or abs(s[1] - door) < 0.03)
        return Problem.from_ompl(setup)

    assert len({scene_of("", wall(door)) for door in np.linspace(0.1, 0.9, 20).tolist()}) >= 18


def test_the_oracle_has_no_luck():
    noise = np.random.default_rng(0).exponential(size=(2000, 4, 5))
    assert np.mean([scores.oracle(losses) for losses in noise]) == pytest.approx(1, abs=0.05)


def test_the_benchmark(capsys):
    options = "--part discs --share 0.03 --seeds 2 --workers 1 --json"
    assert main(["bench", "selection", *options.split()]) == 0
    assert json.loads(capsys.readouterr().out)["discs"]["selectors"]["problems"] == 15
