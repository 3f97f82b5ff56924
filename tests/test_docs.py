"""The examples, and the code in the README and docs, run as written; a few with less training."""

import re
import runpy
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

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BENCHMARKS = sorted(ROOT.glob("docs/reference/benchmarks/*.md"))
SAYS = {
    "01": "after: valid True",
    "02": "of everything: solved",
    "03": "disc: valid True",
    "04": "learned: valid True",
    "05": "5 of 5 valid",
    "06": "stock RRTstar with the sampler: solved True",
    "07": "reeds-shepp: solved",
    "08": "learned: solved",
    "09": "own vehicle: solved",
    "10": "rogue: solved",
    "11": "snake: solved",
    "12": "own system: solved",
    "13": "wide/1001: solved by",
    "14": "learned-astar: solved",
    "15": "learned: solved",
    "16": "stroll: solved",
    "17": "charts: solved",
    "18": "the can is at [ 0.45 -0.4   0.06]",
    "19": "after: valid True",
    "20": "the cube is at x, y = [0.4 0.3]",
    "21": "proven free of 4 obstacles",
    "22": "with a pallet: solved",
}
TRAINING_SHARES = {"05": 0.2, "10": 0.25, "12": 0.5, "15": 0.2}  # They still say the same.


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda file: file.name)
def test_examples(script, tmp_path):
    share = TRAINING_SHARES.get(script.name[:2])
    runner = [ROOT / "tests/helpers/short_training.py", str(share)] if share else []
    arguments = ["8"] if script.name.startswith("13") else []  # Fewer problems.
    done = subprocess.run(
        [sys.executable, *runner, script, *arguments], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert SAYS[script.name[:2]] in done.stdout
    assert "leaked" not in done.stderr


def code_of(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))


def links_of(page):
    """Return the file and the anchor of each link that stays in the repository."""
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text())
    return [((page.parent / file).resolve() if file else page, anchor) for file, anchor in links]


def anchors_of(page):
    titles = re.findall(r"^#+ (.*)", page.read_text().lower(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


@pytest.mark.parametrize("page", [*filter(code_of, PAGES)], ids=lambda file: file.name)
def test_pages_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("page.py").write_text(code_of(page))
    runpy.run_path("page.py", run_name="page")  # As a module, which a kernel's structures need.


def test_links_lead_somewhere():
    broken = [
        (page.name, target.name, anchor)
        for page in PAGES
        for target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert not broken


def test_the_index_leads_to_every_page():
    linked = {target for target, _ in links_of(ROOT / "docs/index.md")}
    assert not {*ROOT.glob("docs/*/*.md")} - linked


def test_a_benchmark_cell_holds_one_value():
    rows = [row for page in BENCHMARKS for row in re.findall(r"^\|.*", page.read_text(), re.M)]
    cells = [cell.strip() for row in rows for cell in row.split("|")]
    assert not [cell for cell in cells if re.match(r"[-\d.,%]+( \(|; |, | of | to )[-\d]", cell)]


def test_the_readmes_figures_are_those_of_the_benchmarks():
    figures = re.findall(r"\| ([\d.]+) ms (?=\|)", PAGES[0].read_text())
    tables = "".join(page.read_text() for page in BENCHMARKS)
    assert figures
    assert not [figure for figure in figures if f"| {figure} |" not in tables]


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


@pytest.mark.parametrize("page", ["goals.md", "trajectories.md", "costmaps.md"])
def test_the_commands_of_a_guide(page, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(demo.URDF.parent, tmp_path / "demo"))
    commands = re.findall(r"^mlsbmp (.*)", (ROOT / "docs/guide" / page).read_text(), re.MULTILINE)
    assert {main(shlex.split(command)) for command in commands} == {0}
