"""Every name that the docs of 0.7.0 show is where they show it."""

import importlib
import operator
import subprocess
import sys
from pathlib import Path

import pytest

LINES = [
    line.split(": ")
    for line in Path(__file__).with_name("names.txt").read_text().splitlines()
    if line and not line.startswith("#")
]


def _resolves(module, name):
    try:
        operator.attrgetter(name)(module)
    except AttributeError:
        return False
    return True


@pytest.mark.parametrize("module", dict.fromkeys(module for module, _ in LINES))
def test_a_module_has_its_names(module):
    names = [name for home, line in LINES if home == module for name in line.split()]
    imported = importlib.import_module(module)
    assert [name for name in names if not _resolves(imported, name)] == []


def test_dotted_names_need_no_import_of_their_own():
    # Only in a new process, since importing a submodule anywhere makes it an attribute.
    names = [
        "bridge.simple_setup",
        "collision.ArmProxy",
        "dynamics.built_in",
        "heuristics.MapCostToGo",
        "latent.LatentModel",
        "lazy.FEATURES",
        "maps.read_scenarios",
        "pieces.ProxyChecker",
        "planners.KinoRRTstar",
        "samplers.ArmSampler",
    ]
    for_each = "\n".join(f"mlsbmp.{name}" for name in names)
    command = [sys.executable, "-c", f"import mlsbmp\n{for_each}"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
