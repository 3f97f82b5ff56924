"""Intervals, planners in pairs, and where each wins."""

import json

import numpy as np
import pytest
from scipy import stats

from mlsbmp import InputError, Results
from mlsbmp.experiments import store
from mlsbmp.experiments.intervals import share_interval, units_of
from mlsbmp.experiments.outcome import Outcome


def results_of(folder, times, costs=None):
    """Store each planner's (problems, seeds) times, with a limit of 1 s. NaN is a missing run."""
    with store.opened(folder) as kept, kept.at_once():
        for name, table in times.items():
            planner = kept.number("planner", name, json.dumps({"planner": name}), lambda: (0,))
            for (k, seed), at in np.ndenumerate(table):
                problem = f"{'even' if k % 2 == 0 else 'odd'}/{k}"
                number = kept.number("problem", problem, "", lambda: (None,) * 4 + ("null",))
                cost = costs[name][k, seed] if costs else 1.0
                outcome = Outcome("solved", at, cost=cost) if at < 1 else Outcome("timeout", 1.0)
                if not np.isnan(at):
                    kept.add((number, planner, 1.0, 0, seed), outcome, "{}")
    return Results(folder)


@pytest.mark.parametrize(("solved", "runs"), [(20, 20), (0, 20), (1, 1), (0, 1), (13, 20)])
@pytest.mark.parametrize("shape", [(1, -1), (-1, 1)])
def test_independent_runs_get_clopper_and_pearsons_interval(solved, runs, shape, tmp_path):
    times = np.where(np.arange(runs) < solved, 0.1, 9).reshape(shape)
    (row,) = results_of(tmp_path, {"a": times}).summary()
    assert row["success_interval"] == pytest.approx(stats.binomtest(solved, runs).proportion_ci())


def test_one_run_has_no_interval_for_its_time(tmp_path):
    (row,) = results_of(tmp_path, {"a": np.array([[0.1]])}).summary()
    assert (row["median_first_seconds"], row["median_first_seconds_interval"]) == (0.1, [None] * 2)


@pytest.mark.parametrize(("share", "alike"), [(0.95, 0.2), (0.5, 1), (0.99, 50)])
def test_the_interval_covers_though_a_problems_seeds_are_alike(share, alike):
    rng, units, covered = np.random.default_rng(0), units_of(np.arange(200) // 10), 0
    for _ in range(300):
        chances = rng.beta(alike * share, alike * (1 - share), 20)
        _, low, high = share_interval(rng.random(200) < chances[units], units)
        covered += low <= share <= high
    assert covered >= 0.94 * 300


def test_pairs_agree_with_scipy(tmp_path):
    rng = np.random.default_rng(0)
    hard = rng.normal(-2, 1.5, (12, 1))
    a, b = np.exp(hard + rng.normal([[[-0.5]], [[0]]], 0.2, (2, 12, 4)))
    costs = dict(zip("ab", 1 + rng.random((2, 12, 4)), strict=True))
    b[:, 0] = np.nan
    row = results_of(tmp_path, {"a": a, "b": b}, costs).compare("a", "b")
    a, b = a[:, 1:], b[:, 1:]
    assert (row["pairs"], row["problems"]) == (36, 12)
    assert row["success_difference"] == pytest.approx(np.mean(a < 1) - np.mean(b < 1))
    both = np.ma.array(np.log(costs["a"] / costs["b"])[:, 1:], mask=(a >= 1) | (b >= 1))
    times = np.log(np.where(a < 1, a, 2) / np.where(b < 1, b, 2))
    for key, logs in ("time_ratio", times.mean(1)), ("cost_ratio", both.mean(1).compressed()):
        wanted = np.exp([logs.mean(), *stats.ttest_1samp(logs, 0).confidence_interval()])
        assert [row[key], *row[f"{key}_interval"]] == pytest.approx(wanted)


def test_planners_that_never_fail_may_still_differ(tmp_path):
    results = results_of(tmp_path, dict.fromkeys("ab", np.full((20, 1), 0.1)))
    unseen = 1 - 0.025 ** (1 / 20)
    row = results.compare("a", "b")
    assert row["success_difference_interval"] == pytest.approx([-unseen, unseen])
    assert results.wins()["wins"] == {"a": 0, "b": 0}
    with pytest.raises(InputError, match="choose from: a, b"):
        results.compare("a", "c")
    with pytest.raises(InputError, match=r"only at \[\(1.0, None\)\]"):
        results.wins((2.0, None))


@pytest.mark.parametrize("seeds", [1, 4])
def test_noise_wins_next_to_nothing(seeds, tmp_path):
    noise = np.exp(np.random.default_rng(0).normal(-5, 1, (3, 100, seeds)))
    wins = results_of(tmp_path, dict(zip("abc", noise, strict=True))).wins()
    assert sum(wins["wins"].values()) <= 5
    assert wins["groups"] == {"even": None, "odd": None}
    assert wins["held_out"] == (seeds > 1)
    assert (wins["gap_seconds_interval"][0] < 0) == (seeds > 1)


def test_each_planner_wins_its_own_group(tmp_path):
    a = np.tile([[0.01], [0.5]], (5, 3))
    b = np.tile([[9], [0.02]], (5, 3))
    wins = results_of(tmp_path, {"a": a, "b": b}).wins()
    assert (wins["wins"], wins["groups"]) == ({"a": 5, "b": 5}, {"even": "a", "odd": "b"})
    figures = [wins[key] for key in ("best_seconds", "oracle_seconds", "gap_seconds")]
    assert (wins["best"], figures) == ("a", pytest.approx([0.255, 0.015, 0.24]))
