"""Decision trees as plain arrays: fitted by scikit-learn, stored without pickles, run compiled."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from mlsbmp.errors import ModelError
from mlsbmp.native.kernels import INDEX_ROW, INDEX_ROWS, OUT_INDEX_ROWS, ROW, kernel, load
from mlsbmp.protocols import Array


@kernel(INDEX_ROWS, ROW, INDEX_ROW, ROW, OUT_INDEX_ROWS)
def descend(nodes: Array, cuts: Array, roots: Array, x: Array, out: Array) -> None:
    """Write each tree's leaf for an input. A node is a feature, or -1, and two children."""
    for tree in range(len(roots)):
        node = roots[tree]
        while nodes[node, 0] >= 0:  # scikit-learn compares in single precision.
            node = nodes[node, 1 if np.float32(x[nodes[node, 0]]) <= cuts[node] else 2]
        out[0, tree] = node


def arrays_of(fitted: Iterable[Any], name: str) -> dict[str, np.ndarray]:
    """Return scikit-learn's trees as arrays, in which the nodes of all are numbered as one."""
    trees = [member.tree_ for member in fitted]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    rooted = zip(trees, roots, strict=True)
    links = [(t.feature, root + t.children_left, root + t.children_right) for t, root in rooted]
    nodes = [np.column_stack(columns) for columns in links]
    table = np.concatenate(nodes, dtype=np.int32)
    cuts = np.concatenate([tree.threshold for tree in trees])
    return {f"{name}.nodes": table, f"{name}.cuts": cuts, f"{name}.roots": roots.astype(np.int32)}


class Forest:
    """Decision trees from ``arrays_of``, for inputs of at most ``width`` features, if given.

    Raises:
        ValueError: If a tree could be left, or might never reach a leaf.
    """

    def __init__(self, arrays: Mapping[str, np.ndarray], name: str, width: int | None) -> None:
        nodes, roots = (arrays[f"{name}.{key}"].astype(np.int64) for key in ("nodes", "roots"))
        self.size = len(nodes)
        self._tables = nodes, arrays[f"{name}.cuts"].astype(float).reshape(self.size), roots
        inner = np.flatnonzero(nodes.reshape(self.size, 3)[:, 0] >= 0)
        self._needed = nodes[inner, 0].max(initial=-1) + 1
        if not (  # The kernel checks no bounds, and has to reach a leaf.
            self._needed <= (width or self._needed)
            and ((inner[:, None] < nodes[inner, 1:]) & (nodes[inner, 1:] < self.size)).all()
            and roots.ndim == 1
            and 0 <= roots.min() <= roots.max() < self.size
        ):
            raise ValueError(f"the trees of {name} lead nowhere")
        load(descend)

    def leaves(self, x: Array) -> np.ndarray:
        """Return the node that each tree sends one input to."""
        if x.ndim != 1 or len(x) < self._needed:
            raise ModelError(f"the model needs {self._needed} features, got the shape {x.shape}")
        out = np.empty((1, len(self._tables[2])), np.int64)
        descend(*self._tables, np.ascontiguousarray(x, float), out)
        return out[0]
