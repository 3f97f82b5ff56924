import json
import shutil
import subprocess
import sys

import pytest
from matplotlib.image import imread

from mlsbmp import demo
from mlsbmp.cli.main import main
from mlsbmp.registry import PLANNERS

FILES = ["--robot", demo.URDF, "--srdf", demo.SRDF, "--scene", demo.SCENE]
QUERY = [*FILES, "--request", demo.REQUEST]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch, shelf):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLSBMP_DATA", raising=False)

    def run(*arguments):
        capsys.readouterr()
        return main([str(argument) for argument in arguments]), *capsys.readouterr()

    return run


def test_plan_then_check(run, tmp_path, shelf):
    status, out, _ = run("plan", *QUERY, "--out", "path.json", "--plot", "path.png", "--json")
    printed, saved = json.loads(out), json.loads((tmp_path / "path.json").read_text())
    assert (status, printed["status"], printed["path"]) == (0, "solved", saved["waypoints"])
    assert imread(tmp_path / "path.png").std() > 0.05
    assert run("check", "path.json", *QUERY)[0] == run("check", "path.json", *FILES)[0] == 0

    names, rows = saved["joint_names"][::-1], [row[::-1] for row in saved["waypoints"]]
    for waypoints, words in (
        (rows, "valid: "),
        ([rows[0], rows[-1]], "touches"),
        (rows[:-1], "goal"),
    ):
        (tmp_path / "other.json").write_text(
            json.dumps({"joint_names": names, "waypoints": waypoints})
        )
        status, out, _ = run("check", "--path", "other.json", *QUERY)
        assert (status, words in out) == (int(waypoints is not rows), True)


def test_check_without_a_request_holds_joints_as_the_scene_has_them(run, tmp_path, shelf):
    path = {"joint_names": shelf.robot.joint_names, "waypoints": [shelf.goal.tolist()]}
    (tmp_path / "path.json").write_text(json.dumps(path), "utf-8-sig")
    status, out, _ = run("check", "path.json", *FILES, "--json")
    assert (status, json.loads(out)["fault"]["bodies"][1]) == (1, "blue_can")
    opened = "robot_state: {joint_state: {name: [gripper], position: [0.045]}}\n"
    (tmp_path / "open.yaml").write_text(demo.SCENE.read_text() + opened)
    assert run("check", "path.json", *FILES, "--scene", "open.yaml")[0] == 0


def test_no_path_is_status_1_and_keeps_the_old_file(run, tmp_path):
    (tmp_path / "path.json").write_text("old")
    status, out, _ = run("plan", *QUERY, "--margin", "0.05", "--out", "path.json")
    assert (status, out.startswith("invalid_goal: goal: ")) == (1, True)
    assert (tmp_path / "path.json").read_text() == "old"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["plan", *QUERY, "--robot", "gone.urdf"], "gone.urdf: cannot be read"),
        (["plan", *QUERY, "--scene", demo.REQUEST], "request.yaml"),
        (["plan", *QUERY, "--planner", "rrt"], "unknown planner"),
        (["plan", *QUERY, "--plot", "path.doc"], "picture format"),
        (["plan", *QUERY, "--package", "arm"], "NAME=FOLDER"),
        (["plan", *QUERY, "--request", "mine.yaml", "--out", "mine.yaml"], "overwritten"),
        (["plan", *QUERY, "--pace", "2"], "--pace"),
        (["plan", *FILES], "--request"),
        (["check", demo.SCENE, *FILES], "shelf.yaml: is not valid JSON"),
        (["bench", "mbm"], "--data"),
        (["bench", "mbm", "--data", "."], "has no mbm/"),
    ],
)
def test_bad_input_is_status_2_with_one_line(run, arguments, words):
    status, out, err = run(*arguments)
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert words in err


def test_list(run):
    listed = [line.split()[0] for line in run("list")[1].split("\n\n")[0].splitlines()]
    assert listed == [*(n for n in PLANNERS if not n.startswith("attached:")), "attached:NAME"]


def test_demo(run, tmp_path):
    status, out, _ = run("demo", "--runs", "1")
    assert (status, "clearance-rrt" in out, "stock" in out) == (0, True, True)
    assert imread(tmp_path / "demo_path.png").std() > 0.05
    assert run("check", "demo_path.json", *QUERY)[0] == 0


def test_bench_on_a_folder_of_ones_own(run, tmp_path):
    (problems := tmp_path / "mbm/arm/problems/shelf_arm").mkdir(parents=True)
    for source in (demo.URDF, demo.SRDF):
        shutil.copy(source, tmp_path / "mbm/arm")
    shutil.copy(demo.SCENE, problems / "scene0001.yaml")
    shutil.copy(demo.REQUEST, problems / "request0001.yaml")
    status, out, _ = run("bench", "mbm", "--data", ".", "--json", "--paths", "paths")
    figures = json.loads(out)["arm"]
    ours, stock = figures["clearance-rrt"], figures["stock"]
    assert (status, ours["solved"], ours["collides"]) == (0, 1, 0)
    assert ours["median_speedup"] == pytest.approx(stock["median_seconds"] / ours["median_seconds"])
    assert run("check", "paths/clearance-rrt/arm/shelf/0001.json", *QUERY)[0] == 0


def test_a_warm_start_compiles_nothing_and_leaves_out_the_slow_imports(run):
    assert run("plan", *QUERY)[0] == 0
    code = (
        "import sys; from mlsbmp.cli.main import main; status = main();"
        "sys.exit(status or [*{'torch', 'trimesh', 'matplotlib', 'fcl'} & set(sys.modules)] or 0)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, "plan", *QUERY], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
