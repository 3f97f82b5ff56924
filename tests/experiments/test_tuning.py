"""Tuning, on a planner whose best parameter is known."""

import json

import numpy as np
import pytest
from ompl import geometric as og

import mlsbmp
from mlsbmp import Experiment, InputError, Problem, Results
from mlsbmp.cli.main import main
from mlsbmp.experiments.outcome import Outcome
from mlsbmp.experiments.tuning.ranges import Range, ranges_of
from mlsbmp.experiments.tuning.search import ParameterSearch
from mlsbmp.experiments.tuning.split import set_aside
from mlsbmp.planners.core.choice import Entry


class Wall(Problem):
    """A wall in the unit square, which reaches up to some height."""

    def __init__(self, top, y=0.1):
        super().__init__([(0, 1)] * 2, (0.1, y), (0.9, y))
        self.top = top

    def validator(self, margin, should_stop):
        def is_free(q):
            return (abs(q[:, 0] - 0.5) > 0.1) | (q[:, 1] > self.top)

        return mlsbmp.SampledValidator(self.space, is_free, resolution=0.05)


def over(problem, time_limit, seed, height=0.2):
    return [problem.start, (0.1, height), (0.9, height), problem.goal]


def walls(tops=(0.3, 0.4, 0.5, 0.6, 0.7)):
    return {f"{top}/{y}": Wall(top, y) for top in tops for y in (0.05, 0.1)}


def run(folder, problems, high=0.95, **settings):
    planners = {"over": {"planner": over, "tune": {"height": [0.1, high]}}}
    experiment = Experiment(problems, planners, tuning_trials=4, tuning_share=0.4, **settings)
    return experiment.run(folder, 1, export=False)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return run(tmp_path_factory.mktemp("tuned"), walls())


def test_a_tuned_planner_is_tested_on_other_scenes(results):
    tuned_on = {
        problem.name.split("/")[0] for problem in Results(results.folder / "tuning").problems()
    }
    tested_on = {run.problem.split("/")[0] for run in results.runs()}
    assert (len(tuned_on), len(tested_on), tuned_on & tested_on) == (2, 3, set())
    assert results.compare("over tuned", "over")["success_difference"] > 0.6


def test_resuming_repeats_nothing_and_keeps_tuned_scenes_out_of_the_test(results):
    before, searched = len(results), len(Results(results.folder / "tuning"))
    assert len(run(results.folder, walls())) == before
    more = {f"{top}/more": Wall(top, 0.15) for top in (0.3, 0.4, 0.5, 0.6, 0.7)}
    assert len(run(results.folder, walls() | more)) == 1.5 * before
    assert len(Results(results.folder / "tuning")) == searched


def test_other_ranges_are_refused_in_the_same_folder(results):
    with pytest.raises(InputError, match="other ranges"):
        run(results.folder, walls(), high=0.9)


def test_the_report_says_what_was_found(results, capsys):
    assert main(["bench", "report", str(results.folder)]) == 0
    height = results.planners["over tuned"]["parameters"]["height"]
    for text in capsys.readouterr().out, (results.folder / "report.html").read_text():
        assert "Tuning took 4 problems, in scenes on which no tuned planner is tested" in text
        assert f"over tuned, for time: height={height}" in text


def test_trials_that_all_raise_end_the_experiment(tmp_path):
    planners = {"p": {"planner": lambda *_, k=0: 1 / 0, "tune": {"k": [1, 9]}}}
    with pytest.raises(InputError, match=r"every run of tuning ended as error: .*division"):
        Experiment(walls(), planners, tuning_trials=1).run(tmp_path)


def searched(seconds_of, problems, planner="ompl:RRTConnect"):
    """Search with made-up runs, whose times have the noise of a real planner's."""

    def make_runs(entries, seeds):
        rng, found = np.random.default_rng(seeds[0] + len(entries)), {}
        for name, entry in entries.items():
            value = entry.options.get("parameters", {}).get("range", 3.0)
            means = np.repeat([seconds_of(k, value) for k in range(len(problems))], len(seeds))
            times = means * rng.lognormal(0, 0.5, len(means))
            found[name] = [Outcome("solved", at, cost=1 / at) for at in times]
        return found

    search = ParameterSearch("p", Entry.of(planner), problems, 10.0, make_runs)
    return [values["range"] for values in search.variants({"range": Range(0.01, 10.0)}, 20)]


def bowl(value, best):
    return 0.01 * (value / best + best / value)


def test_the_search_finds_the_best_value_through_noise():
    (found,) = searched(lambda _, value: bowl(value, 0.2), [Wall(0.5)] * 30)
    assert bowl(found, 0.2) < 1.15 * bowl(0.2, 0.2)


def test_problems_that_want_different_values_each_get_a_variant():
    found = searched(lambda k, value: bowl(value, (0.03, 1.0)[k % 2]), [Wall(0.5)] * 30)
    assert min(found) < 0.1 < 0.3 < max(found)


def test_an_optimal_planner_is_tuned_for_its_cost():
    found = searched(lambda _, value: 0.01 / bowl(value, 0.2), [Wall(0.5)] * 30, "ompl:RRTstar")
    assert 0.1 < found[0] < 0.4


@pytest.mark.parametrize(
    ("scenes", "count", "split"),
    [("aabbccdd", 2, "scene"), ("aaaaaaaa", 2, "problem"), ("a", 1, "seed"), ("ab", 1, "scene")],
)
def test_what_is_set_aside(scenes, count, split):
    names, by = set_aside({str(k): scene for k, scene in enumerate(scenes)}, 0.3)
    assert (len(names), by) == (count, split)


def test_each_group_gives_its_share():
    names, _ = set_aside({f"{g}/{k}": f"{g}{k}" for g in "abc" for k in range(10)}, 0.3)
    assert "".join(sorted(name[0] for name in names)) == "aaabbbccc"


@pytest.mark.parametrize(
    ("planner", "asked", "expected"),
    [
        ("ompl:RRT", True, {"goal_bias": Range(0, 0.95), "range": Range(0.00424, 0.707)}),
        ({"planner": "ompl:RRT", "parameters": {"range": 1}}, True, {"goal_bias": Range(0, 0.95)}),
        ("ompl:RRT", {"range": [1, 2]}, {"range": Range(1.0, 2.0)}),
        ("ompl:RRT", {"range": [1, 2, 3]}, {"range": Range(choices=(1, 2, 3))}),
        ("rrt-connect", "lazy", {"lazy": Range(choices=(False, True))}),
    ],
)
def test_what_tune_means(planner, asked, expected):
    assert ranges_of(asked, Entry.of(planner), [Wall(0.5)]) == expected


@pytest.mark.parametrize(
    ("planner", "asked", "words"),
    [
        ("default", True, "name the one to tune"),
        (over, True, r"say tune: \{NAME"),
        (over, {"width": [1, 2]}, "it is called with"),
        ("ompl:RRT", ["rnage"], "range"),
        ("ompl:RRT", {"range": [2, 1]}, "low below its high"),
        ("ompl:RRT", {"range": 2}, r"needs \[low, high\]"),
        ("ompl:RRT", {"goal_bias": [0, 2]}, "from 0 to 1"),
        (og.RRT, True, "tune 'ompl:RRT'"),
        ("ompl:RRT", 3, "tune must be"),
    ],
)
def test_a_search_that_cannot_work_is_refused_before_any_run(planner, asked, words, tmp_path):
    with pytest.raises(InputError, match=words):
        Experiment(walls(), {"p": {"planner": planner, "tune": asked}}).run(tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_benchmark(capsys, monkeypatch):
    monkeypatch.delenv("MLSBMP_DATA", raising=False)
    options = "--family shelves --scenes 2 --trials 1 --time-limit 0.005 --workers 1 --json"
    assert main(["bench", "tuning", *options.split()]) == 0
    assert json.loads(capsys.readouterr().out)["variants"]["shelves"]["problems"] == 1
