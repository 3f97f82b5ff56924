"""examples/plugin, as it is installed; or else through the entry points of its pyproject.toml."""

import ast
import runpy
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from ompl import geometric as og

import mlsbmp
from mlsbmp import plan, registry
from mlsbmp.cli.main import main
from mlsbmp.demo import OFFICE
from mlsbmp.testing import check_component, check_planner, judge

FOLDER = Path(__file__).resolve().parents[1] / "examples/plugin"
FILES = [FOLDER / "pyproject.toml", *FOLDER.glob("*.py"), *FOLDER.glob("mlsbmp_example/*.py")]
TRAINED = {}


@pytest.fixture(autouse=True)
def installed(install):
    if not metadata.entry_points(group=registry.ENTRY_POINTS, name="cvae"):
        project = tomllib.loads(FILES[0].read_text())["project"]
        install("mlsbmp_example", project["entry-points"][registry.ENTRY_POINTS])


@pytest.fixture
def weights(installed, tmp_path_factory):
    """The file of a model that the command has trained, briefly and once."""
    if not TRAINED:
        file = tmp_path_factory.mktemp("cvae") / "cvae.safetensors"
        arguments = ["--source", f"{FOLDER}/queries.py:office", "--out", str(file)]
        assert main(["train", "cvae", *arguments, "--steps=60", "--scenes=20", "--workers=1"]) == 0
        TRAINED["file"] = file
    return TRAINED["file"]


@pytest.fixture(scope="module")
def office():
    return mlsbmp.Problem.on_map(mlsbmp.Map.load(OFFICE), (0, 0), (6, 1))


def test_it_is_short():
    assert sum(len(file.read_text().splitlines()) for file in FILES) <= 150


def test_it_imports_only_the_top_level_of_mlsbmp():
    nodes = [node for file in FILES[1:] for node in ast.walk(ast.parse(file.read_text()))]
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    modules |= {name.name for node in nodes if isinstance(node, ast.Import) for name in node.names}
    assert {name for name in modules if name.startswith("mlsbmp")} == {"mlsbmp"}


def test_it_is_listed(capsys):
    assert main(["list"]) == 0
    listed = capsys.readouterr().out
    assert "plain-rrt" in listed
    assert listed.count("cvae") == 2  # The recipe and the model.


def test_the_planner_keeps_the_contract():
    assert check_planner("plain-rrt") == ["arm", "map", "script"]


def test_the_sampler_keeps_the_contract(weights):
    queries = runpy.run_path(FOLDER / "queries.py")["office"](2, seed=1)
    assert len(check_component("sampler", mlsbmp.load_model(weights), queries)) == 2


def test_they_run_in_plan(weights, office):
    result = plan(office, "plain-rrt", 60, sampler=mlsbmp.load_model(weights))
    assert result.solved
    assert result.stats.learned_samples > 0
    assert judge(office, result) is None


def test_they_run_in_the_command(weights, tmp_path):
    command = f"plan --map {OFFICE} --start 0,0 --goal 6,1"
    command += f" --planner plain-rrt --weights {weights} --time-limit 60 --out {tmp_path}/p.json"
    assert main(command.split()) == 0


def test_another_space_is_refused(weights, shelf):
    with pytest.raises(mlsbmp.ModelError, match="other bounds"):
        plan(shelf, "plain-rrt", sampler=mlsbmp.load_model(weights))


@pytest.mark.parametrize("make", [og.RRT, lambda si: mlsbmp.bridge.OmplPlanner(si, "plain-rrt")])
def test_they_run_in_attach(weights, office, make):
    setup = mlsbmp.bridge.simple_setup(office)
    setup.setPlanner(make(setup.getSpaceInformation()))
    attached = mlsbmp.attach(setup, sampler=mlsbmp.load_model(weights), seed=0)
    setup.solve(60.0)
    assert setup.haveExactSolutionPath()
    assert attached.stats.learned_samples > 0


def test_they_run_in_an_experiment(weights, office, tmp_path):
    planners = {"learned": {"planner": "plain-rrt", "sampler": mlsbmp.load_model(weights)}}
    experiment = mlsbmp.Experiment({"office": office}, planners, seeds=2, time_limit=60)
    runs = experiment.run(tmp_path / "results", workers=2, export=False).frame()
    assert list(runs.status) == ["solved"] * 2
    assert runs.set_index("seed").cost[1] == plan(office, planners["learned"], 60, 1).cost


def test_they_run_in_an_experiments_file(weights, tmp_path):
    (file := tmp_path / "experiment.yaml").write_text(
        f"problems: [{{map: {OFFICE}, start: [0, 0], goal: [6, 1]}}]\n"
        f"planners: [plain-rrt, {{name: learned, planner: plain-rrt, sampler: {weights}}}]\n"
        "seeds: 1\ntime_limit: 60\n"
    )
    assert main(["bench", "run", str(file), "--out", str(tmp_path / "results")]) == 0
    assert list(mlsbmp.Results(tmp_path / "results").frame().status) == ["solved"] * 2
