"""Files that 0.7.0 stored open whole, and serve. ``make_fixtures.py`` made them."""

import hashlib
import json
import math
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import release_inputs as inputs
from release_command import exit_status
from release_inputs import STORED, model
from safetensors import safe_open

import mlsbmp
from mlsbmp import demo
from mlsbmp.samplers import ArmSampler

EXPECTED = json.loads((STORED / "expected.json").read_text())
MODELS = sorted(file.stem for file in STORED.glob("*.safetensors"))
LONG = 60.0  # Seconds that no query here needs.


def contents(file):
    """Return a model file's header and arrays, read without mlsbmp."""
    with safe_open(file, framework="numpy") as opened:
        arrays = {name: opened.get_tensor(name) for name in opened.keys()}  # noqa: SIM118
        return json.loads(opened.metadata()["mlsbmp"]), arrays


def assert_survives_saving_again(file, folder):
    mlsbmp.load_model(file).save(folder / "again.safetensors")
    (header, arrays), (new_header, new_arrays) = map(contents, (file, folder / "again.safetensors"))
    np.testing.assert_equal(new_arrays, arrays)
    for key in ("method", "fits", "command", "details"):
        assert new_header[key] == header[key]


def read_json(name):
    return json.loads((STORED / name).read_text())


# Models and roadmaps.


@pytest.mark.parametrize("name", MODELS)
def test_a_model_loses_nothing_when_it_is_opened(name, tmp_path):
    assert_survives_saving_again(STORED / f"{name}.safetensors", tmp_path)


@pytest.mark.parametrize("name", EXPECTED["shipped"])
def test_a_model_that_the_release_shipped_opens_as_a_users_would(name, tmp_path):
    """They stand for the methods whose files are too large to keep twice."""
    (file,) = Path(mlsbmp.__file__).parent.rglob(f"{name}.safetensors")
    assert hashlib.sha256(file.read_bytes()).hexdigest() == EXPECTED["shipped"][name], (
        "it was trained again: have make_fixtures.py store a small model of this method instead"
    )
    assert_survives_saving_again(file, tmp_path)


@pytest.mark.parametrize("name", inputs.QUESTIONS)
def test_a_model_answers_as_it_did(name):
    answers = np.asarray(inputs.QUESTIONS[name](model(name)), float)
    np.testing.assert_allclose(answers, EXPECTED["answers"][name], rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    ("problem", "planner", "role", "name", "count"),
    [
        (inputs.shelf, None, "proxy", "clearance-net", "proxy_checks"),
        (inputs.shelf, "informed-rrtstar", "sampler", "arm-sampler", "learned_samples"),
        (inputs.shelf, "learned-informed-rrtstar", "cost_to_go", "cost-to-go", "learned_samples"),
        (inputs.upright, None, "manifold", "manifold", "learned_samples"),
        (inputs.wall, "stroll", "edge_selector", "stroll", "iterations"),
    ],
)
def test_a_model_takes_part_in_a_plan(problem, planner, role, name, count):
    component = {role: model(name)}
    result = mlsbmp.plan(problem(), planner, LONG, target_cost=math.inf, **component)
    assert result.solved
    assert getattr(result.stats, count) > 0


def test_an_arm_model_still_samples_near_the_way_that_it_learned():
    problem = inputs.shelf()
    way = np.linspace(problem.start, problem.goal, 20)
    rng = np.random.default_rng(0)
    learned = np.asarray(ArmSampler(problem, model("arm-sampler")).sample(200, rng))
    uniform = rng.uniform(*np.transpose(problem.robot.bounds), learned.shape)

    def distance(samples):
        return np.median(np.linalg.norm(samples[:, None] - way, axis=2).min(axis=1))

    assert distance(learned) < 0.6 * distance(uniform)


def test_a_stopping_rule_ends_a_plan_early():
    result = mlsbmp.plan(inputs.wall(), "rrtstar", LONG, iterations=10**7, stop=model("stopping"))
    assert result.solved
    assert result.stats.iterations < 10**7


def test_a_selector_takes_the_users_planner_and_picks_from_its_pool():
    selector = model("ensemble").using({"mine": inputs.straight_line})
    result = mlsbmp.plan(inputs.wall(), time_limit=LONG, target_cost=math.inf, selector=selector)
    assert result.solved
    assert "astar" in result.message or "rrtstar" in result.message


@pytest.mark.parametrize("planner", ["prm-rl", "rogue"])
def test_a_vehicles_roadmap_serves_without_being_built_again(planner, tmp_path):
    roadmap = model(f"{planner}-roadmap")
    assert mlsbmp.plan(inputs.yard(), planner, LONG, roadmap=roadmap).solved
    roadmap.save(tmp_path / "after.safetensors")
    before = contents(STORED / f"{planner}-roadmap.safetensors")[1]
    np.testing.assert_equal(contents(tmp_path / "after.safetensors")[1], before)


@pytest.mark.parametrize(("name", "problem"), [("arm", inputs.past_the_post), ("map", inputs.wall)])
def test_a_lazy_roadmaps_path_leads_through_its_stored_nodes(name, problem):
    result = mlsbmp.plan(problem(), "lazy-prm", LONG, roadmap=model(f"lazy-{name}-roadmap"))
    nodes = contents(STORED / f"lazy-{name}-roadmap.safetensors")[1]["nodes"]
    gaps = np.linalg.norm(result.path[1:-1, None] - nodes, axis=2).min(axis=1)
    assert len(gaps) > 0
    assert gaps.max() < 1e-4


# Paths and trajectories.

ARM = "--robot arm.urdf --srdf arm.srdf --scene shelf.yaml --request request.yaml"


@pytest.mark.parametrize(
    ("name", "options", "status"),
    [
        ("arm_path.json", f"{ARM} --margin 0.005", 0),
        ("arm_path.json", f"{ARM} --margin 0.05", 1),
        ("trajectory.json", ARM, 0),
        ("map_path.json", "--map office.yaml --radius 0.25", 0),
        ("map_path.json", "--map office.yaml --radius 0.35", 1),
        ("vehicle_path.json", "--problem yard.yaml", 0),
    ],
)
def test_the_command_judges_a_stored_path(name, options, status, monkeypatch):
    monkeypatch.chdir(demo.URDF.parent)
    assert exit_status(f"mlsbmp check '{STORED / name}' {options}") == status


def test_stored_controls_lead_through_the_stored_states():
    stored = read_json("vehicle_path.json")
    states, fault = inputs.yard().replay(stored["controls"])
    assert fault is None
    np.testing.assert_allclose(states, stored["waypoints"], atol=1e-6)


def test_a_trajectory_loses_nothing_when_it_is_opened():
    trajectory = mlsbmp.Trajectory.load(STORED / "trajectory.json")
    assert trajectory.to_dict() == read_json("trajectory.json")


# Results of experiments.


@pytest.fixture
def folder(tmp_path):
    shutil.copy(STORED / "runs.sqlite", tmp_path)
    return tmp_path


def test_results_hold_their_runs(folder):
    assert inputs.table_of(mlsbmp.Results(folder)) == EXPECTED["runs"]


def test_results_give_a_report(folder):
    assert exit_status(f"mlsbmp bench report '{folder}'") == 0
    assert (folder / "runs.sqlite").read_bytes() == (STORED / "runs.sqlite").read_bytes()
    assert mlsbmp.Results(folder).frame()[["cpu_seconds", "learned_samples"]].isna().all(axis=None)
    assert len((folder / "runs.csv").read_text().splitlines()) == len(EXPECTED["runs"])
    assert "clearance net" in (folder / "report.html").read_text()


@pytest.mark.parametrize(("problem", "planner"), inputs.EXPERIMENTS)
def test_an_experiment_finds_its_runs_done(problem, planner, folder):
    """A problem or planner whose digest has changed would be refused."""
    if "user's" in problem + planner and sys.version_info[:2] != (3, 11):
        pytest.skip("a user's code is digested as bytecode, and these runs were made in 3.11")
    results = inputs.experiment(problem, planner).run(folder, 1, export=False)
    assert inputs.table_of(results) == EXPECTED["runs"]


def test_an_experiment_adds_only_the_missing_seed(folder):
    results = inputs.experiment("post", "tuned", seeds=2).run(folder, 1, export=False)
    table = inputs.table_of(results)
    (added,) = [line for line in table if line not in EXPECTED["runs"]]
    assert added.startswith("post,tuned,1,solved,")
    assert len(table) == len(EXPECTED["runs"]) + 1
    assert results.frame()[["cpu_seconds", "learned_samples"]].count().tolist() == [1, 1]
