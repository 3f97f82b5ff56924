"""The differentiable A* of the paper, on whole tensors: the reference for the compiled one."""

import numpy as np
import torch


def closed_cells(free, start, goal, costs, ratio, temperature, steps=10**6):
    """Search a map [y, x] by the paper's moves. Return the closed cells, and their order."""
    y, x = np.indices(free.shape)
    dx, dy = np.abs(x - goal[0]), np.abs(y - goal[1])
    ahead = torch.tensor(np.maximum(dx, dy) + 0.001 * np.hypot(dx, dy)) + costs
    opened, g, order = (x == start[0]) & (y == start[1]), np.zeros(free.shape), []
    closed, history = np.zeros_like(opened), torch.zeros_like(costs)
    while opened.any() and len(order) < steps:
        f = ratio * torch.tensor(g) + (1 - ratio) * ahead
        soft = (-f / temperature).masked_fill(torch.tensor(~opened), -np.inf).flatten().softmax(0)
        order.append(int(np.where(opened, f.detach().numpy().round(9), np.inf).argmin()))
        row, column = divmod(order[-1], free.shape[1])
        chosen = (x == column) & (y == row)
        history = history + torch.tensor(chosen) + (soft - soft.detach()).reshape(free.shape)
        if (column, row) == tuple(goal):
            break
        opened, closed = opened & ~chosen, closed | chosen
        offer = g[row, column] + float(costs[row, column].detach())
        near = (np.maximum(np.abs(x - column), np.abs(y - row)) == 1) & free & ~closed
        g, opened = np.where(near & (~opened | (offer < g)), offer, g), opened | near
    return history, order
