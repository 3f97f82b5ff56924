"""The modules of ``experiments`` import each other in one direction."""

import ast
import graphlib
from pathlib import Path

from mlsbmp import experiments


def imports_of(file):
    """Yield every name that a file imports, also inside functions."""
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_there_is_no_circle():
    files = Path(experiments.__file__).parent.glob("*.py")
    graph = {f"mlsbmp.experiments.{file.stem}": set(imports_of(file)) for file in files}
    order = list(graphlib.TopologicalSorter(graph).static_order())  # It raises at a circle.
    assert order.index("mlsbmp.experiments.summary") < order.index("mlsbmp.experiments.results")
