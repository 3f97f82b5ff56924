"""Make ``manual.txt``, ``examples.txt`` and ``stored`` with the release 0.7.0 itself.

git worktree add /tmp/release 27bd680
PYTHONPATH=/tmp/release python tests/release/make_fixtures.py
"""

import ast
import hashlib
import json
import re
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import release_inputs as inputs
from ompl import util as ou
from release_inputs import STORED

import mlsbmp
from mlsbmp import demo

HERE, RELEASE = Path(__file__).parent, Path(mlsbmp.__file__).parents[1]
BLOCK = re.compile(r"^```(?:python|py|sh)\n.*?^```\n", re.DOTALL | re.MULTILINE)


def copy_texts():
    pages = [RELEASE / "README.md", *sorted(RELEASE.glob("docs/*.md"))]
    blocks = {page.name: "".join(BLOCK.findall(page.read_text())) for page in pages}
    sections = [f"==> {name}\n{text}" for name, text in blocks.items() if text]
    (HERE / "manual.txt").write_text("\n".join(sections))

    tests = (RELEASE / "tests/test_docs.py").read_text()
    says = ast.literal_eval(re.search(r"SAYS = (\{.*?\n\})", tests, re.DOTALL)[1])
    sections = [
        f"==> {file.name}\n```python\n{file.read_text()}```\n```text\n{says[file.name[:2]]}\n```\n"
        for file in sorted(RELEASE.glob("examples/*.py"))
    ]
    (HERE / "examples.txt").write_text("\n".join(sections))


def train(name, source, **options):
    method = name.removesuffix("-moving")
    mlsbmp.train(method, source, out=STORED / f"{name}.safetensors", **options)


def train_networks():
    brief = {"steps": 200, "scenes": 10, "workers": 1}
    ball = np.zeros((1, 2))
    cell = mlsbmp.Cell(
        lambda q: np.linalg.norm(q - ball[0]) > 0.2,
        [(0, 1), (0, 1)],
        draw_poses=lambda rng: rng.random((1, 2)),
        move=lambda poses: np.copyto(ball, poses),
    )
    # Narrow layers keep the files small. A model's widths are read from its arrays.
    with mock.patch("mlsbmp.training.clearance_recipe._WIDTH", 16):
        train("clearance-net", mlsbmp.bridge.simple_setup(inputs.shelf()), **brief)
        train("clearance-net-moving", cell, **brief)
    with mock.patch("mlsbmp.training.arm_recipe._WIDTHS", (16, 16)):
        train("arm-sampler", [inputs.shelf()], **brief)
    train("cost-to-go", inputs.shelf(), **brief)
    walls = [inputs.wall(door) for door in range(0, 32, 4)]
    train("stroll", walls, options={"nodes": 100}, **brief)


def fit_to_results():
    walls = {f"wall/{door}": inputs.wall(door) for door in range(4, 34, 3)}
    planners = {"astar": "astar", "rrtstar": "rrtstar", "mine": inputs.straight_line}
    with tempfile.TemporaryDirectory() as folder:
        results = mlsbmp.Experiment(walls, planners, 1, 0.02).run(folder, 1, export=False)
        train("ensemble", results)
        train("stopping", results, planners="rrtstar", trade=1.0)


def save_roadmaps():
    upright = inputs.upright()
    shown = [mlsbmp.plan(upright, seed=seed) for seed in range(3)]
    mlsbmp.Manifold.fit(shown, upright.constraint).save(STORED / "manifold.safetensors")
    for planner in ("prm-rl", "rogue"):
        mlsbmp.build_roadmap(inputs.yard(), planner).save(STORED / f"{planner}-roadmap.safetensors")
    for name, problem in (("arm", inputs.past_the_post()), ("map", inputs.wall())):
        roadmap = mlsbmp.LazyRoadmap(100)
        assert mlsbmp.plan(problem, "lazy-prm", roadmap=roadmap)
        roadmap.save(STORED / f"lazy-{name}-roadmap.safetensors")


def save_paths():
    shelf = inputs.shelf()
    result = mlsbmp.plan(shelf, margin=0.005)
    result.save(STORED / "arm_path.json")
    mlsbmp.time_path(shelf, result, demo.LIMITS, period=0.1).save(STORED / "trajectory.json")
    mlsbmp.plan(inputs.office()).save(STORED / "map_path.json")
    mlsbmp.plan(inputs.yard(), time_limit=30).save(STORED / "vehicle_path.json")


def run_experiments():
    with tempfile.TemporaryDirectory() as folder:
        for names in inputs.EXPERIMENTS:
            results = inputs.experiment(*names).run(folder, 1, export=False)
        shutil.copy(Path(folder, "runs.sqlite"), STORED)
        return inputs.table_of(results)


def main():
    if 'version = "0.7.0"' not in (RELEASE / "pyproject.toml").read_text():
        raise SystemExit(f"{RELEASE} is not the release; put a checkout of it on PYTHONPATH")
    ou.setLogLevel(ou.LOG_ERROR)
    shutil.rmtree(STORED, ignore_errors=True)
    STORED.mkdir()
    for step in (copy_texts, train_networks, fit_to_results, save_roadmaps, save_paths):
        step()
    runs = run_experiments()
    expected = {
        "answers": {
            name: np.asarray(ask(inputs.model(name)), float).tolist()
            for name, ask in inputs.QUESTIONS.items()
        },
        "runs": runs,
        "shipped": {
            file.stem: hashlib.sha256(file.read_bytes()).hexdigest()
            for file in sorted(RELEASE.glob("mlsbmp/models/weights/*.safetensors"))
            if not (STORED / file.name).exists()
        },
    }
    (STORED / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    main()
