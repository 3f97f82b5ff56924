"""A user's planner, named as FILE.py:NAME on the command line and in an experiment's file."""

import json

import pytest

from mlsbmp import demo
from mlsbmp.cli.main import main

SCRIPT = """
import mlsbmp


class Detour(mlsbmp.Planner):
    name = "detour"
    shift: float = 0.0

    def solve(self, query):
        start, goal = query.problem.start, query.problem.goal
        query.offer([start, (start + goal) / 2 + [0, self.shift], goal])


def straight(problem, time_limit, seed):
    return [problem.start, problem.goal]
"""
QUERY = ["--map", str(demo.OFFICE), "--start", "0,0", "--goal", "0.4,0", "--no-simplify"]


@pytest.fixture(autouse=True)
def script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(SCRIPT)


def test_plan_takes_a_planner_class_and_its_parameters(capsys):
    options = ["--planner", "mine.py:Detour", "--parameter", "shift=0.1", "--json"]
    assert main(["plan", *QUERY, *options]) == 0
    assert json.loads(capsys.readouterr().out)["path"][1] == pytest.approx([0.2, 0.1])


def test_plan_takes_a_function_and_draws_its_path():
    assert main(["plan", *QUERY[:-1], "--planner", "mine.py:straight", "--plot", "a.png"]) == 0


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--planner", "mine.py:Detuor"], "Detour"),
        (["--planner", "gone.py:Detour"], "a file that exists"),
        (["--planner", "mine.py:Detour", "--out", "mine.py"], "would be overwritten"),
    ],
)
def test_a_wrong_reference_is_named(capsys, options, reason):
    assert main(["plan", *QUERY, *options]) == 2
    assert reason in capsys.readouterr().err


def test_an_experiments_file_takes_a_planner_class(tmp_path, capsys):
    (tmp_path / "trial.yaml").write_text(
        f"problems: [{{map: {demo.OFFICE}, start: [0, 0], goal: [0.4, 0]}}]\n"
        "planners: {mine: {planner: 'mine.py:Detour', parameters: {shift: 0.1}}}\n"
    )
    assert main(["bench", "run", "trial.yaml", "--workers", "1", "--json"]) == 0
    (row,) = json.loads(capsys.readouterr().out)
    assert (row["planner"], row["solved"]) == ("mine", 1)
