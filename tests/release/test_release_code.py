"""The examples, code blocks and commands of 0.7.0 run as they were written."""

import functools
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import release_inputs as inputs
from release_command import exit_status

import mlsbmp
from mlsbmp import demo
from mlsbmp.selection.selector import Selector

HERE = Path(__file__).parent


def read_blocks(file, language):
    """Return the fenced blocks in one language, joined, for each section that has any."""
    parts = re.split(r"^==> (.*)\n", (HERE / file).read_text(), flags=re.MULTILINE)
    fenced = re.compile(rf"^```{language}\n(.*?)^```$", re.DOTALL | re.MULTILINE)
    sections = zip(parts[1::2], parts[2::2], strict=True)
    return {name: "".join(blocks) for name, text in sections if (blocks := fenced.findall(text))}


EXAMPLES, SAYS = read_blocks("examples.txt", "python"), read_blocks("examples.txt", "text")
PAGES, FRAGMENTS = read_blocks("manual.txt", "python"), read_blocks("manual.txt", "py")
COMMANDS = {
    page: lines
    for page, text in read_blocks("manual.txt", "sh").items()
    if (lines := re.findall(r"^mlsbmp .*", text, re.MULTILINE))
}

# tests/test_docs.py runs today's examples, so one that has not changed is not run again here. The
# first always is, to keep this test in working order.
TODAYS = {file.read_text() for file in HERE.parents[1].glob("examples/*.py")}
TO_RUN = [name for name, code in EXAMPLES.items() if code not in TODAYS or name.startswith("01")]


@pytest.fixture(autouse=True)
def _among_the_demo_files(tmp_path, monkeypatch):
    for pattern in ("*.png", "*.srdf", "*.urdf", "*.yaml"):
        for file in demo.URDF.parent.glob(pattern):
            shutil.copy(file, tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", TO_RUN)
def test_an_example_prints_what_it_did(name):
    Path(name).write_text(EXAMPLES[name])
    done = subprocess.run([sys.executable, name], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert SAYS[name].strip() in done.stdout


@pytest.mark.parametrize("page", PAGES)
def test_the_code_of_a_page_runs(page):
    """Many pages make assertions. Besides those, what a page calls ``result`` is solved."""
    names = {}
    exec(compile(PAGES[page], page, "exec"), names)
    # One page ends on a pose out of reach, and a busy machine can miss the other's 50 ms.
    assert names.get("result", True) or page in ("goals.md", "ensemble.md")


def _setup():
    return mlsbmp.bridge.simple_setup(inputs.wall())


def _users_simulator():
    rng = np.random.default_rng(0)
    states, controls = rng.uniform(0, 4, (2000, 2)), rng.uniform(-1, 1, (2000, 2))
    after = inputs.slide(states, controls)
    collided = [not inputs.in_the_square(state) for state in after]
    arrays = {"observations": states, "controls": controls, "next_observations": after}
    np.savez("transitions.npz", **arrays, collided=collided)
    return {
        "step": inputs.slide,
        "state_bounds": [(0, 4)] * 2,
        "control_bounds": [(-1, 1)] * 2,
        "dt": 0.1,
        "is_free": inputs.in_the_square,
        "observe": None,
        "scene": None,
        "start": (0.5, 0.5),
        "goal": (1.0, 1.0),
    }


# What each fragment leaves to its reader. That of experiments.md needs a SLURM cluster.
READERS_PART = {
    "README.md": lambda: {"setup": _setup()},
    "arm-sampler.md": lambda: {"problems": [inputs.shelf()], "problem": inputs.shelf()},
    "cost-to-go.md": lambda: {"source": inputs.wall(), "problem": inputs.wall()},
    "latent.md": _users_simulator,
    "lazy-roadmaps.md": lambda: {
        "problems": [inputs.wall(4), inputs.wall()],
        "problem": inputs.wall(),
    },
}


@pytest.mark.parametrize("page", READERS_PART)
def test_a_fragment_runs_with_its_training_and_search_cut_short(page, monkeypatch):
    brief = {"steps": 200} if page == "latent.md" else {"steps": 20, "scenes": 10, "workers": 1}
    monkeypatch.setattr(mlsbmp, "train", functools.partial(mlsbmp.train, **brief))
    monkeypatch.setattr(mlsbmp, "plan", functools.partial(mlsbmp.plan, target_cost=np.inf))
    names = {"mlsbmp": mlsbmp, **READERS_PART[page]()}
    exec(compile(FRAGMENTS[page], page, "exec"), names)
    assert names["result"] if "result" in names else names["setup"].getSolutionPath().check()


# The other commands train, wait for a browser, run a benchmark, or name files of the reader's.
QUICK = re.compile(r"mlsbmp (plan|check|bench run) (?!.*(arena|floor|my_car|car1_v0|guide\.))")
RUNNABLE = {
    page: quick
    for page, lines in COMMANDS.items()
    if (quick := [line for line in lines if QUICK.match(line)])
}


@pytest.mark.parametrize("page", RUNNABLE)
def test_the_quick_commands_of_a_page_succeed(page):
    shutil.copy(inputs.STORED / "stopping.safetensors", "rule.safetensors")
    Selector.shipped().save("selector.safetensors")
    assert [line for line in RUNNABLE[page] if exit_status(line) != 0] == []


@pytest.mark.parametrize("page", COMMANDS)
def test_the_options_in_a_pages_commands_are_known(page, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")  # So that the help cuts no option short.
    for line in COMMANDS[page]:
        command = re.match(r"mlsbmp (bench )?\S+", line)[0]
        assert exit_status(f"{command} --help") == 0, line
        known = re.findall(r"--[a-z][\w-]*", capsys.readouterr().out)
        assert set(re.findall(r"--[a-z][\w-]*", line)) <= set(known), line
