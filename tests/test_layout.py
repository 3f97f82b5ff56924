import ast
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
# Each layer imports only from those before it. Names that share a layer do not import each other.
LAYERS = [
    "errors protocols progress first_use rounding",
    "files values scripts",
    "result request spaces native models yaml_file loose_xml npz_file parallel",
    "geometry path_file informed features",
    "robots maps",
    "scenes dynamics",
    "verify",
    "goals",
    "problem",
    "bridge world_problems reaching timing",
    "checking",
    "samplers collision local_planners heuristics search latent lazy",
    "planners selection pieces demo",
    "registry answers",
    "solving",
    "own_planners",
    "entry",
    "ensemble",
    "api routes",
    "experiments",
    "training",
    "viz",
    "bench",
    "cli",
    "__init__ __main__",
]
RANK = {name: rank for rank, layer in enumerate(LAYERS) for name in layer.split()}


def sources():
    # Naming the folders follows the links to the three families.
    return [
        *ROOT.glob("mlsbmp/*.py"),
        *(f for d in ROOT.glob("mlsbmp/*/") for f in d.rglob("*.py")),
    ]


def imports(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{file} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_layers_import_only_from_below():
    for file in sources():
        own = file.relative_to(ROOT).parts[1].removesuffix(".py")
        for name in imports(file):
            top, other, *_ = *name.split("."), ""
            assert top not in ("samplers", "collision", "local_planners"), file
            assert top != "torch" or own == "training", file
            if top == "mlsbmp" and other != own:
                assert RANK[other] < RANK[own], f"{file} imports {name}"


def test_every_package_is_listed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {".".join(file.parent.relative_to(ROOT).parts) for file in sources()}
    assert set(listed) == found
    assert "mlsbmp.collision" in found
