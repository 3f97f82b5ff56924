"""``register``, and plug-ins that come in through real entry points."""

import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

import mlsbmp
from mlsbmp import InputError, PluginWarning, demo, plan, registry
from mlsbmp.cli.main import main

PLANNER = '''
import mlsbmp

class Method(mlsbmp.Planner):
    """Tries the straight line."""
    name = {!r}

    def solve(self, query):
        query.offer([query.start, query.goal])
'''
MODEL = "import mlsbmp\nclass Method(mlsbmp.Network):\n    name = 'bad'\n"
BAD = {
    "import": ("import no_such_module", "No module named 'no_such_module'"),
    "syntax": ("def", "SyntaxError"),
    "exit": ("raise SystemExit(3)", "SystemExit"),
    "no_class": ("", "has no attribute 'Method'"),
    "function": ("def Method(): ...", "expected a subclass of mlsbmp.Planner"),
    "no_solve": (PLANNER.format("bad").replace("solve", "plan"), "lacks the method solve"),
    "no_name": (PLANNER.format(None), "needs a name"),
    "no_role": (MODEL, "lacks a role"),
    "no_sample": (MODEL + "    role = 'sampler'", "lacks the method sample or bind"),
    "no_fit": (MODEL.replace("Network", "Recipe"), "lacks the method fit"),
    "our_name": (PLANNER.format("rrt-connect"), "'rrt-connect' is taken by mlsbmp.planners"),
    "default": (PLANNER.format("default"), "'default' is taken"),
    "plug_ins_name": (PLANNER.format("good"), "'good' is taken by plug_in_good:Method"),
}


@pytest.fixture
def plug_in(install):
    """Return a function that installs a module, whose ``Method`` is the entry point of a name."""
    modules = []

    def plug_in(name, code, *more_names):
        modules.append(module := f"plug_in_{name}")
        site = install(module, dict.fromkeys([name, *more_names], f"{module}:Method"))
        (site / f"{module}.py").write_text(code)
        return site

    yield plug_in
    for module in modules:
        sys.modules.pop(module, None)


@pytest.fixture
def straight():
    empty = mlsbmp.Map.from_array(occupied=[[False] * 9] * 9)
    return mlsbmp.Problem.on_map(empty, (1, 1), (8, 8))


@pytest.mark.parametrize("fault", BAD)
def test_a_bad_plug_in_is_named_and_breaks_nothing_else(plug_in, straight, fault):
    code, words = BAD[fault]
    plug_in("bad", code)
    plug_in("good", PLANNER.format("good"))
    with pytest.warns(PluginWarning, match=f"'bad' .plug_in_bad:Method. .*{words}") as caught:
        assert "good" in list(registry.PLANNERS)
    assert len(caught) == 1
    assert registry.PLANNERS["good"].__module__ == "plug_in_good"
    assert registry.PLANNERS["rrt-connect"].__module__.startswith("mlsbmp.")
    assert plan(straight, "good").solved
    with pytest.raises(InputError, match=words):
        plan(straight, "bad")


def test_the_command_lists_the_rest_and_names_the_bad_one(plug_in, monkeypatch):
    plug_in("bad", "import no_such_module")
    monkeypatch.setenv("PYTHONPATH", str(plug_in("good", PLANNER.format("good"))), prepend=":")
    done = subprocess.run([sys.executable, "-m", "mlsbmp", "list"], capture_output=True, text=True)
    assert done.returncode == 0
    assert "Tries the straight line." in done.stdout
    assert "rrt-connect" in done.stdout
    (line,) = done.stderr.splitlines()
    assert "the plug-in 'bad'" in line


def test_no_plug_in_is_imported_for_a_name_of_ours_or_of_another(plug_in, straight):
    plug_in("bad", "import no_such_module")
    plug_in("good", PLANNER.format("good"))
    with warnings.catch_warnings(action="error", category=PluginWarning):
        assert plan(straight, "rrt-connect").solved
        assert plan(straight, "good").solved


@pytest.mark.filterwarnings("error::mlsbmp.PluginWarning")
@pytest.mark.parametrize("last_line", ["", "mlsbmp.register(Method)"])
def test_a_class_may_be_registered_more_than_once(plug_in, last_line, capsys):
    plug_in("good", PLANNER.format("good") + last_line, "again")
    mlsbmp.register(registry.PLANNERS["good"])
    assert main(["list"]) == 0
    assert capsys.readouterr().out.count("Tries the straight line.") == 1


def test_threads_wait_for_a_plug_in_that_is_being_imported(plug_in):
    plug_in("good", "import time; time.sleep(0.2)" + PLANNER.format("good"))
    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(registry.PLANNERS.__contains__, ["good"] * 3))


def test_a_planner_that_needs_arguments_spoils_no_other_message(plug_in):
    plug_in("good", PLANNER.format("good") + "    proxy: object\n")
    with pytest.raises(InputError, match="takes no proxy; clearance-rrt does"):
        plan(demo.shelf_problem(), "rrt-connect", proxy=object())


@pytest.mark.parametrize("turn", range(2))
def test_what_a_test_registers_is_gone_in_the_next(turn):
    assert "passing" not in registry.PLANNERS
    mlsbmp.register(type("Passing", (registry.PLANNERS["astar"],), {"name": "passing"}))


@pytest.mark.parametrize("table", [registry.PLANNERS, registry.MODELS])
def test_ours_come_in_by_the_same_door(table):
    assert all(mlsbmp.register(method).name == name for name, method in table.items())
