"""Stopping rules: where they act, what they cannot do, and what is learned."""

import json
import math
from types import SimpleNamespace

import numpy as np
import pytest
from ompl import base as ob
from ompl import geometric as og

import mlsbmp
from mlsbmp import Experiment, InputError, Problem, Stats, attach, demo, plan, train
from mlsbmp.cli.main import main
from mlsbmp.experiments.outcome import Measured, Outcome
from mlsbmp.protocols import SoFar
from mlsbmp.registry import PLANNERS
from mlsbmp.result import Improvement
from mlsbmp.selection.stopper import Stopper
from mlsbmp.training.recipes.stopping.curves import Curve, curves_of
from mlsbmp.training.recipes.stopping.recipe import compared
from scripts import Script, clearance
from walls import SHORTEST, assert_valid, walled

TAKERS = [
    name
    for name, planner in PLANNERS.items()
    if "stop" in planner.roles and not planner.kinodynamic and not name.startswith("attached:")
]


class Rule:
    def __init__(self, decide):
        self.decide, self.asked = decide, []

    def should_stop(self, so_far):
        self.asked.append(so_far)
        return self.decide(so_far)


@pytest.mark.parametrize("planner", TAKERS)
def test_a_rule_ends_planning_but_never_before_a_path(planner):
    for decide in (lambda so_far: True, lambda so_far: so_far.costs[-1] < 1.1 * SHORTEST):
        result = plan(
            problem := walled(), planner, 100, stop=(rule := Rule(decide)), simplify=False
        )
        assert_valid(result, problem)
        last = rule.asked[-1]
        assert (decide(last), any(map(decide, rule.asked[:-1]))) == (True, False)
        assert result.cost <= last.costs[-1] + 1e-9
        assert (last.direct, last.expected) == (42, pytest.approx(SHORTEST, rel=0.005))
        assert last.times.tolist() == [s.seconds for s in result.stats.progress][: len(last.times)]
        assert result.stats.seconds < 50  # Of the hundred.


@pytest.mark.parametrize("planner", ["rrtstar", "ompl:RRTstar"])
@pytest.mark.parametrize("answer", [False, math.nan, None])
def test_a_rule_that_never_stops_leaves_the_budget_in_charge(planner, answer):
    rule = Rule(lambda so_far: answer)
    ruled, plain = (
        plan(walled(), planner, 60, iterations=2000, stop=stop) for stop in (rule, None)
    )
    assert (ruled.path.tolist(), len(rule.asked) > 0) == (plain.path.tolist(), True)
    assert plan(walled(), planner, 0.05, stop=rule).status in ("solved", "timeout")


@pytest.mark.parametrize("seed", range(3))
def test_aorrtc_returns_the_cost_that_the_rule_was_content_with(seed):
    rule = Rule(lambda so_far: True)
    result = plan(walled(), "ompl:AORRTC", 100, seed, stop=rule, simplify=False)
    assert result.cost == pytest.approx(rule.asked[0].costs[-1])


def test_a_rule_may_spare_itself_the_early_questions_and_the_route():
    rule = Rule(lambda so_far: True)
    rule.not_before, rule.uses_expected = 0.02, False
    plan(walled(), "rrtstar", 100, stop=rule)
    (so_far,) = rule.asked
    assert (so_far.now >= 0.02, math.isnan(so_far.expected)) == (True, True)


@pytest.mark.parametrize("radius", [0.0, 2.0])
def test_the_expected_cost_is_that_of_a_string_around_two_walls(radius):
    occupied = np.zeros((100, 90), bool)
    occupied[:70, 30] = occupied[30:, 60] = True
    world = mlsbmp.Map.from_array(occupied=occupied)
    problem = Problem.on_map(world, (10.5, 30), (80.5, 70), radius=radius)
    # Half of the string is a tangent, an arc, the wall's end, an arc and a tangent.
    length = 1.0
    for x, y in ((19.5, 40), (14.5, 20)):
        far = math.hypot(x, y)
        length += math.sqrt(far**2 - radius**2)
        length += radius * (math.atan2(y, x) + math.asin(radius / far))
    assert problem.expected_cost == pytest.approx(2 * length, rel=0.005)


def test_the_expected_cost_knows_a_door_that_a_disc_only_just_fits():
    occupied = np.zeros((60, 40), bool)
    occupied[:50, 20] = True
    occupied[9:11, 20] = False
    problem = Problem.on_map(mlsbmp.Map.from_array(occupied=occupied), (5, 10), (35, 10), 0.9)
    assert problem.expected_cost == pytest.approx(30, rel=0.02)


def test_a_rule_is_not_asked_without_a_path():
    closed = walled(1, footprint=[(-2, -0.45), (2, -0.45), (2, 3), (1.9, -0.4), (-2, -0.4)])
    result = plan(closed, "rrtstar", 60, iterations=300, stop=(rule := Rule(lambda so_far: True)))
    assert (result.status, result.stats.iterations, rule.asked) == ("timeout", 300, [])


def test_a_rule_stops_a_vehicles_planner():
    problem, rule = Problem.from_dynobench(demo.YARD), Rule(lambda so_far: True)
    result = plan(problem, "kino-rrt", 200, stop=rule)
    assert (problem.replay(result.controls)[1], len(rule.asked)) == (None, 1)


@pytest.mark.parametrize("planner", [og.RRTstar, og.BITstar, og.AORRTC, mlsbmp.planners.RRTstar])
def test_attached_to_a_users_script_also_after_clearing(planner):
    script = Script(planner=planner)
    attached = attach(script.setup, stop=(rule := Rule(lambda so_far: len(rule.asked) > 1)))
    for _ in range(2):
        script.setup.clear()
        rule.asked.clear()
        script.setup.solve(100.0)
        last = rule.asked[-1]
        assert (len(rule.asked) == 2, attached.stats.seconds < 50) == (True, True)
        assert script.setup.getSolutionPath().length() <= last.costs[-1] + 1e-9
        script.assert_valid()  # This simplifies, which can lengthen a path.
        assert (last.direct, math.isnan(last.expected)) == (
            pytest.approx(math.hypot(0.6, 0.3)),
            True,
        )


@pytest.mark.parametrize(
    "answer", [clearance, lambda q: np.ones(len(q)), lambda q: -np.ones(len(q))]
)
def test_a_path_on_a_proxy_is_not_yet_a_path(answer):
    script = Script(planner=og.RRTstar)
    attach(script.setup, proxy=SimpleNamespace(clearance=answer), stop=Rule(lambda so_far: True))
    script.setup.solve(100.0)
    script.assert_valid()


def test_what_has_no_length_to_watch_is_refused():
    with pytest.raises(InputError, match="RRTConnect has no cost to watch"):
        attach(Script().setup, stop=Rule(bool))
    script = Script(planner=og.RRTstar)
    script.setup.setOptimizationObjective(ob.StateCostIntegralObjective(script.si, False))
    with pytest.raises(InputError, match="objective"):
        attach(script.setup, stop=Rule(bool))
    with pytest.raises(InputError, match="clearance-rrt takes no stop; rrtstar does"):
        plan(demo.shelf_problem(), stop=Rule(bool))


def test_the_comparison_on_curves_that_are_known_by_heart():
    early = Curve("a", "a", np.array([0.1]), np.array([1.0]), 1.0, 1.0, math.nan)
    late = Curve("b", "b", np.array([0.1, 0.5]), np.exp([1.0, 0.0]), 1.0, 1.0, math.nan)
    figures = compared([early, late], [0.3, 0.5], [0.0, 0.0], trade=1.0)
    assert figures["utility"] == pytest.approx(
        {"best_fixed_time": -0.5, "learned": -0.4, "oracle": -0.3}, abs=0.006
    )
    assert figures["gap_closed"] == pytest.approx(0.5, abs=0.02)
    assert figures["time_saved_at_equal_cost"] == pytest.approx(0.2, abs=0.02)


SCALES = np.geomspace(1e-5, 1e-1, 80)


def falling(folder, scales=SCALES, limits=1.0, returning=0.0, surviving=1.0):
    """Return results with log(cost) = a / t, in which it is best to stop at t = sqrt(a / trade).

    Like those of a log, its problems have no distance and no expected cost.
    """

    def run(k, limit, seed):
        times = np.geomspace(2e-3, 1, 60)
        steps = [Improvement(t, 0, 0, math.exp(scales[k] / t)) for t in times[times <= limit]]
        cost = steps[-1].cost if surviving == 1 else 0.9 * steps[-1].cost ** surviving
        return Outcome("solved", limit * (1 + returning), cost=cost, stats=Stats(progress=steps))

    experiment = Experiment(range(len(scales)), {"curve": Measured(run)}, 1, limits)
    return experiment.run(folder, 1, export=False)


def assert_stops_near(rule, results, best):
    ratios = [curve.stopped_by(rule) for curve in curves_of(results, "curve", (1.0, None))] / best
    assert np.abs(np.log(ratios[10:-10])).mean() < 0.3


@pytest.mark.parametrize("trade", [0.2, 2.0])
def test_the_rule_nears_the_optimum_of_curves_with_a_closed_form(tmp_path, trade):
    train("stopping", results := falling(tmp_path), trade=trade, out=tmp_path / "rule.safetensors")
    rule = mlsbmp.load_model(tmp_path / "rule.safetensors")
    assert_stops_near(rule, results, np.sqrt(SCALES / trade))
    assert (rule.trade, rule.report["held_out"]["gap_closed"] > 0.9) == (trade, True)
    assert rule.should_stop(SoFar(np.zeros(1), np.zeros(1), 0.0, 0.0, math.nan)) in (True, False)


def test_what_was_unknown_in_training_does_not_sway_the_rule(tmp_path):
    rule = train("stopping", falling(tmp_path), trade=1.0)
    times, costs = np.array([0.01, 0.02]), np.array([10.0, 9.9])
    without, known = (
        [rule.should_stop(SoFar(times, costs, now, *guides)) for now in np.geomspace(0.02, 1, 50)]
        for guides in ((0.0, math.nan), (3.0, 5.0))
    )
    assert (without, set(known)) == (known, {True, False})


def test_a_return_that_grows_with_the_search_makes_the_rule_stop_sooner(tmp_path):
    results = falling(tmp_path, returning=8.0)
    assert_stops_near(train("stopping", results, trade=0.2), results, np.sqrt(SCALES / 1.8))


def test_the_rule_does_not_wait_for_what_shortening_would_give(tmp_path):
    results = falling(tmp_path, limits=[0.005, 0.05, 1.0], surviving=1 / 9)
    assert_stops_near(train("stopping", results, trade=0.2), results, np.sqrt(SCALES / 1.8))


def test_the_report_says_when_the_runs_cannot_show_what_shortening_gives(tmp_path):
    rule = train("stopping", falling(tmp_path, surviving=0.5), trade=1.0)
    assert "add shorter time limits" in rule.report["shortening"]


def test_where_all_curves_are_alike_it_is_the_best_fixed_time_and_says_so(tmp_path, capsys):
    falling(tmp_path, np.full(20, 0.01))
    file = str(tmp_path / "rule.safetensors")
    assert main(["train", "stopping", "--results", str(tmp_path), "--trade=1", "--out", file]) == 0
    assert "not clearly better than the best fixed time" in capsys.readouterr().out
    rule = mlsbmp.load_model(file)
    assert (type(rule), rule.fixed_seconds) == (Stopper, pytest.approx(0.1, rel=0.1))
    assert rule.fixed_seconds <= plan(walled(), "rrtstar", 100, stop=rule).stats.seconds < 50


def test_from_the_benchmark_to_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLSBMP_DATA", raising=False)
    options = "--planner neural-rrtstar --scenes 8 --time-limit 0.06 --trade 1 --out runs --json"
    assert main(["bench", "stopping", *options.split()]) == 0
    (row,) = json.loads(capsys.readouterr().out)["variants"].values()
    assert row["interval"][0] <= row["gain_percent"] <= row["interval"][1]
    assert row["gap_percent"] > 0
    options = "--results runs/training --trade 5 --out rule.safetensors"
    assert main(["train", "stopping", *options.split()]) == 0
    query = [
        "--map",
        str(demo.OFFICE),
        *["--start", "0,0", "--goal", "28,-0.2", "--time-limit", "100", "--json"],
    ]
    capsys.readouterr()
    assert main(["plan", *query, "--planner", "rrtstar", "--weights", "rule.safetensors"]) == 0
    assert json.loads(capsys.readouterr().out)["stats"]["seconds"] < 50
