"""The examples, and the code in the README and docs, run as written."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import mlsbmp
from mlsbmp import demo
from mlsbmp.cli.main import main
from scripts import Script

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
SAYS = {
    "01": "of everything: solved",
    "02": "disc: valid True",
    "03": "after: valid True",
    "04": "learned: valid True",
    "05": "5 of 5 valid",
    "06": "stock RRTstar with the sampler: solved True",
    "07": "reeds-shepp: solved",
    "08": "learned: solved",
    "09": "own vehicle: solved",
    "10": "rogue: solved",
    "11": "snake: solved",
    "12": "own system: solved",
    "13": "ensemble: solved by",
    "14": "learned-astar: solved",
    "15": "learned: solved",
    "16": "stroll: solved",
    "17": "charts: solved",
    "18": "the can is at [ 0.45 -0.4   0.06]",
}


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda file: file.name)
def test_examples(script, tmp_path):
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert SAYS[script.name[:2]] in done.stdout
    assert "leaked" not in done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda file: file.name)
def test_pages_run_and_their_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text()
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
    for link, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", text):
        target = page.parent / link if link else page
        assert target.exists(), link
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", own).replace(" ", "-") for own in titles]


def test_the_readmes_attach_lines():
    (code,) = re.findall(r"```py\n(.*?)```", PAGES[0].read_text(), re.DOTALL)
    script = Script()
    exec(code, {"mlsbmp": mlsbmp, "setup": script.setup})
    script.assert_valid()


def test_the_readmes_experiment_is_the_one_in_the_docs_and_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(demo.URDF.parent, tmp_path / "demo"))
    assert Path("experiment.yaml").read_text() in (ROOT / "docs/guide/experiments.md").read_text()
    (command,) = re.findall(r"^mlsbmp (bench run .*)", PAGES[0].read_text(), re.MULTILINE)
    assert main(shlex.split(command)) == 0
    runs = mlsbmp.Results("results").frame()
    assert len(runs) == 80
    assert {*runs.status} <= {"solved", "timeout"}
    assert {*runs[runs.planner == "default"].status} == {"solved"}
    assert Path("results/report.html").exists()


def test_the_readmes_plan_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(demo.URDF.parent, tmp_path / "demo"))
    commands = re.findall(r"^mlsbmp (plan .*)", PAGES[0].read_text(), re.MULTILINE)
    assert len(commands) == 3
    for command in commands:
        assert main(shlex.split(command)) == 0
        Path("path.json").unlink()


@pytest.mark.parametrize("page", ["goals.md", "trajectories.md"])
def test_the_commands_for_poses_and_trajectories(page, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(demo.URDF.parent, tmp_path / "demo"))
    commands = re.findall(r"^mlsbmp (.*)", (ROOT / "docs/guide" / page).read_text(), re.MULTILINE)
    assert {main(shlex.split(command)) for command in commands} == {0}
