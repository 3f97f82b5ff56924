"""The layers of the package, and that its core imports no method."""

import ast
import graphlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# A module imports only from its own layer and those before it. The longest name that fits counts.
LAYERS = {
    "basics": "errors protocols result registry _support native models",
    "world": "geometry robots scenes maps dynamics",
    "problems": "verify goals timing problem",
    "core": "api batches pieces bridge planners.core samplers.mixture samplers.extension "
    "samplers.informed collision.query_proxy collision.online heuristics.focus",
    "methods": "planners samplers collision local_planners heuristics search lazy latent selection",
    "tools": "experiments viz demo training",
    "recipes": "training.recipes testing",
    "commands": "cli bench __main__",
}
LAYER_OF = {name: layer for layer, names in LAYERS.items() for name in names.split()}
RANK = list(LAYERS).index


def modules():
    # Naming the folders follows the links to the three families.
    files = [
        *ROOT.glob("mlsbmp/*.py"),
        *(f for d in ROOT.glob("mlsbmp/*/") for f in d.rglob("*.py")),
    ]
    return {".".join(f.relative_to(ROOT).with_suffix("").parts[1:]): f for f in files}


MODULES = {name: file for name, file in modules().items() if not name.endswith("__init__")}


def layer_of(module):
    return LAYER_OF[max((n for n in LAYER_OF if f"{module}.".startswith(f"{n}.")), key=len)]


def imported(module):
    """Return each full name that a module imports, with whether that happens as it is loaded."""
    tree, found = ast.parse(MODULES[module].read_text()), []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            found += [(alias.name, node in tree.body) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module} has a relative import"
            found += [(f"{node.module}.{alias.name}", node in tree.body) for alias in node.names]
    return found


IMPORTED = {module: imported(module) for module in MODULES}


def public_homes():
    """Return the module that defines each name of a package's stub or ``__init__``."""
    homes = {}
    for package, file in modules().items():
        if package.endswith("__init__"):
            stub, prefix = file.with_suffix(".pyi"), package.removesuffix("__init__")
            for node in ast.parse((stub if stub.exists() else file).read_text()).body:
                if isinstance(node, ast.ImportFrom) and node.module:
                    home = (
                        prefix + node.module if node.level else node.module.removeprefix("mlsbmp.")
                    )
                    homes |= {prefix + alias.name: home for alias in node.names}
    return homes


HOMES = public_homes()


def ours(module, on_load=False):
    """Return the modules of the package that one imports; or only those that it loads with."""
    names = (
        name.removeprefix("mlsbmp.")
        for name, at_top in IMPORTED[module]
        if name.startswith("mlsbmp.") and (at_top or not on_load)
    )
    found = (n if n in MODULES else HOMES.get(n, n.rpartition(".")[0]) for n in names)
    return {name for name in found if name in MODULES}


def upward(module, on_load):
    return {m for m in ours(module, on_load) if RANK(layer_of(m)) > RANK(layer_of(module))}


def test_modules_import_only_from_their_layer_and_below():
    # A problem owns its OMPL setup and its picture, and imports those when it is asked for them.
    wrong = {m: upward(m, on_load=m.startswith("problem.")) for m in MODULES}
    assert not {module: names for module, names in wrong.items() if names}


def test_a_problem_reaches_up_only_for_its_setup_and_its_picture():
    reached = {name for m in MODULES if m.startswith("problem.") for name in upward(m, False)}
    assert {name.partition(".")[0] for name in reached} == {"bridge", "viz"}


@pytest.mark.parametrize("layer", ["basics", "world", "problems", "core", "tools"])
def test_only_recipes_and_commands_import_a_method(layer):
    drawings = ("viz.",)  # They show what a method did.
    users = [m for m in MODULES if layer_of(m) == layer and not m.startswith(drawings)]
    methods = {m: {n for n in ours(m) if layer_of(n) in ("methods", "recipes")} for m in users}
    assert not {module: names for module, names in methods.items() if names}


def test_there_is_no_circle_of_imports():
    graph = {m: ours(m, on_load=m.startswith("problem.")) for m in MODULES}
    order = list(graphlib.TopologicalSorter(graph).static_order())  # It raises at a circle.
    assert order.index("experiments.summary") < order.index("experiments.results")


def test_only_training_imports_torch():
    users = {m for m in MODULES if any(n.partition(".")[0] == "torch" for n, _ in IMPORTED[m])}
    assert {module.partition(".")[0] for module in users} == {"training"}


def test_the_families_are_imported_through_the_package():
    tops = {name.partition(".")[0] for names in IMPORTED.values() for name, _ in names}
    assert not tops & {"samplers", "collision", "local_planners"}


def test_no_two_classes_share_a_name():
    trees = (ast.parse(file.read_text()) for file in MODULES.values())
    names = [node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef)]
    assert not {name for name in names if names.count(name) > 1}


def test_the_tests_mirror_the_source():
    folders = {file.parent.relative_to(ROOT / "tests") for file in ROOT.glob("tests/**/test_*.py")}
    extra = {str(folder) for folder in folders if not (ROOT / "mlsbmp" / folder).is_dir()}
    assert extra == {"fuzz", "release"}
