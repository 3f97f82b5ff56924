"""What a fresh process imports, which is most of a short command's time."""

import json
import subprocess
import sys

import pytest

from mlsbmp import demo

ARM = ["--robot", demo.URDF, "--srdf", demo.SRDF, "--scene", demo.SCENE, "--request", demo.REQUEST]
MAP = ["--map", demo.OFFICE, "--start", "0,0", "--goal", "28,-0.2", "--radius", "0.25"]
VEHICLE = ["--problem", demo.YARD]
COMMAND = "from mlsbmp.cli.main import main; assert main() == 0"


def imported(code, *arguments):
    """Return the modules that some code leaves imported, and what it wrote to standard error."""
    code += "; import json, sys; print(json.dumps([*sys.modules]))"
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(json.loads(done.stdout.splitlines()[-1])), done.stderr


def test_importing_the_package_loads_no_large_library():
    assert not imported("import mlsbmp")[0] & {"numba", "numpy", "ompl", "torch"}


@pytest.mark.parametrize("arguments", [["--help"], ["--version"], ["bench", "--help"]])
def test_the_help_loads_no_command(arguments):
    assert "numpy" not in imported(COMMAND, *arguments)[0]


@pytest.mark.parametrize("query", [ARM, MAP, VEHICLE], ids=["arm", "map", "vehicle"])
def test_a_warm_plan_compiles_nothing_and_loads_only_what_it_uses(query):
    imported(COMMAND, "plan", *query, "--time-limit", "60", "--target-cost", "inf")
    modules, errors = imported(COMMAND, "plan", *query, "--time-limit", "60")
    assert not errors
    assert not modules & {f"mlsbmp.{name}" for name in ("bench", "experiments", "training", "viz")}
    assert not modules & {"fcl", "matplotlib", "ompl", "rich", "torch", "trimesh"}
    assert not modules & {"scipy.linalg", "scipy.ndimage", "scipy.sparse", "scipy.spatial"}


def test_ompl_reports_no_leak_at_the_exit():
    assert "leaked" not in imported(COMMAND, "plan", *ARM, "--planner", "ompl:RRTConnect")[1]
