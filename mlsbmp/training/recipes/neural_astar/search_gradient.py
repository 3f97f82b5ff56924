"""The differentiable A*, run compiled: its gradient is rebuilt from the order of its expansions.

The paper's search picks each cell by a softmax of ``-f / temperature`` over the open ones, whose
forward pass is the arg-max; ``g`` and the open set are cut from the gradient. So only ``f``'s own
term of guidance has one, and a pass over the open cells at each step gives it.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from mlsbmp.native.kernels import FLOAT, INDEX_ROW, OUT_ROW, OUT_ROWS, ROW, kernel, load
from mlsbmp.native.structs import Ptr
from mlsbmp.protocols import Array
from mlsbmp.search.frontier import guidance_at, priority
from mlsbmp.search.guided import GuidedSearch
from mlsbmp.search.lattice import is_open


@kernel(GuidedSearch, INDEX_ROW, ROW, FLOAT, OUT_ROWS, OUT_ROW)
def _backward(
    search: Ptr, order: Array, pull: Array, temperature: float, spare: Array, out: Array
) -> float:
    """Add to each cell the gradient of the closed cells' ``pull``; return the temperature's."""
    lattice, width, count, warmth = search.lattice, search.bits.width, 1, 0.0
    g, keys, chances, opened = spare[0], spare[1], spare[2], spare[3]
    for i in range(search.count):
        g[search.nodes[i].state], keys[search.nodes[i].state] = math.inf, search.nodes[i].h
    g[order[0]], opened[0] = 0.0, order[0]
    for taken in order:
        least, total, mean, place = priority(search, g[taken], keys[taken], 0), 0.0, 0.0, 0
        for i in range(count):
            cell = int(opened[i])
            chances[i] = math.exp((least - priority(search, g[cell], keys[cell], 0)) / temperature)
            total, mean = total + chances[i], mean + chances[i] * pull[cell]
            place = i if cell == taken else place
        for i in range(count):
            cell = int(opened[i])
            slope = chances[i] / total * (pull[cell] - mean / total) / temperature
            out[cell] -= slope * (1 - search.ratio)
            warmth += slope * priority(search, g[cell], keys[cell], 0) / temperature
        count, so_far = count - 1, g[taken]
        opened[place], g[taken] = opened[count], -1.0  # Below any offer, as it is closed.
        if taken == order[len(order) - 1]:
            break
        y, x = divmod(taken, width)
        for k in range(lattice.layers[0].last):
            move = lattice.moves + k
            if is_open(lattice, search.bits, move, x, y):
                cell = taken + move.dy * width + move.dx
                if g[cell] == math.inf:
                    opened[count], count = cell, count + 1
                g[cell] = min(g[cell], so_far + guidance_at(search, x, y) * move.cost)
    return warmth


class ClosedCells(torch.autograd.Function):
    """From (n, h, w) guidance and a temperature to the cells that n searches close, as 0 and 1."""

    @staticmethod
    def forward(
        context: Any, costs: Any, temperature: Any, searched: Callable[[int, Array], GuidedSearch]
    ) -> Any:
        given = costs.detach().cpu().numpy()
        context.searches = [searched(k, guide) for k, guide in enumerate(given)]
        context.orders = [search.expanded() for search in context.searches]
        context.temperature = float(temperature)
        closed = np.zeros((len(given), given[0].size), given.dtype)
        for row, order in zip(closed, context.orders, strict=True):
            row[order] = 1
        return torch.from_numpy(closed.reshape(given.shape)).to(costs.device)

    @staticmethod
    def backward(context: Any, pull: Any) -> tuple:
        load(_backward)
        pulls = pull.cpu().numpy().astype(float).reshape(len(pull), -1)
        out, spare = np.zeros_like(pulls), np.empty((4, pulls.shape[1]))
        warmth = sum(
            _backward(search, context.orders[k], pulls[k], context.temperature, spare, out[k])
            for k, search in enumerate(context.searches)
        )
        return pull.new_tensor(out.reshape(pull.shape)), pull.new_tensor(warmth), None
