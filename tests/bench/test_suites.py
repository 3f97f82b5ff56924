"""The suites' commands, on problems that need no public data."""

import json
import pkgutil
import shutil

from mlsbmp import Fault, demo
from mlsbmp.bench import suites
from mlsbmp.bench.suites import mbm
from mlsbmp.cli.main import main


def test_the_help_lists_every_suite(capsys):
    assert main(["bench", "--help"]) == 0
    listed = {line.split()[0] for line in capsys.readouterr().out.splitlines() if line}
    assert {
        suite.name.replace("_", "-") for suite in pkgutil.iter_modules(suites.__path__)
    } < listed


def test_a_stock_path_that_collides_is_written_as_invalid(tmp_path, monkeypatch):
    (problems := tmp_path / "mbm/arm/problems/shelf_arm").mkdir(parents=True)
    for source in (demo.URDF, demo.SRDF):
        shutil.copy(source, tmp_path / "mbm/arm")
    shutil.copy(demo.SCENE, problems / "scene0001.yaml")
    shutil.copy(demo.REQUEST, problems / "request0001.yaml")
    monkeypatch.setattr(mbm, "check", lambda *_: Fault("hand touches can"))
    options = ["--data", str(tmp_path), "--planner", "stock", "--paths", str(tmp_path / "paths")]
    assert main(["bench", "mbm", *options, "--workers", "1", "--time-limit", "60"]) == 0
    written = json.loads((tmp_path / "paths/stock/arm/shelf/0001.json").read_text())
    assert (written["status"], written["solved"]) == ("invalid", False)
    assert len(written["waypoints"]) > 1
