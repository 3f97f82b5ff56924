"""Your own torch model as a sampler: it learns from past solutions where the door in a wall is."""

import numpy as np
import torch
from ompl import base as ob
from ompl import geometric as og
from ompl import util as ou

import mlsbmp

ou.setLogLevel(ou.LOG_ERROR)
torch.manual_seed(0)

space = ob.RealVectorStateSpace(4)
space.setBounds(0.0, 1.0)
setup = og.SimpleSetup(space)
si = setup.getSpaceInformation()
setup.setStateValidityChecker(
    lambda s: abs(s[0] - 0.5) > 0.1 or max(abs(x - 0.8) for x in s[1:4]) < 0.08
)
start, goal = si.allocState(), si.allocState()
start[0:4], goal[0:4] = [0.1] * 4, [0.9, 0.1, 0.1, 0.1]
setup.setStartAndGoalStates(start, goal)
setup.setPlanner(og.RRTConnect(si))


def solve(attached):
    """Return the waypoints of ten solutions, and the median number of checks."""
    waypoints, checks = [], []
    for _ in range(10):
        setup.clear()
        setup.solve(20.0)
        waypoints += [state[0:4] for state in setup.getSolutionPath().getStates()]
        checks.append(attached.stats.exact_checks)
    return torch.tensor(waypoints), np.median(checks)


class Mixture(torch.nn.Module):
    """Any model will do. This one is a few Gaussians."""

    def __init__(self, means):
        super().__init__()
        self.means = torch.nn.Parameter(means)
        self.log_scales = torch.nn.Parameter(torch.full_like(means, -2.0))

    def forward(self):
        parts = torch.distributions.Normal(self.means, self.log_scales.exp() + 0.03)
        choice = torch.distributions.Categorical(torch.ones(len(self.means)))
        return torch.distributions.MixtureSameFamily(
            choice, torch.distributions.Independent(parts, 1)
        )

    def sample(self, n, rng):  # This method is all that mlsbmp asks for.
        return self().sample((n,))


solutions, before = solve(mlsbmp.attach(setup))  # With nothing attached, it only counts.
model = Mixture(solutions[torch.randperm(len(solutions))[:12]])
optimiser = torch.optim.Adam(model.parameters(), 0.02)
for _ in range(200):
    optimiser.zero_grad()
    (-model().log_prob(solutions).mean()).backward()
    optimiser.step()

_, after = solve(mlsbmp.attach(setup, sampler=model))
print(f"learned: valid {setup.getSolutionPath().check()}, {after:.0f} checks, against {before:.0f}")
