"""A CVAE sampler (Ichter, Harrison and Pavone 2018), conditioned on start and goal."""

import copy
from itertools import pairwise
from typing import ClassVar

import numpy as np
import torch
from torch import nn

import mlsbmp


def perceptron(inputs, outputs):
    hidden = nn.Linear(inputs, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU()
    return nn.Sequential(*hidden, nn.Linear(128, outputs))


class CVAE(nn.Module):
    """Encodes and decodes (n, d) states, given the (n, 2, d) ends of their queries."""

    def __init__(self, bounds, latent):
        super().__init__()
        low, high = torch.tensor(bounds).T
        self.register_buffer("middle", (low + high) / 2)
        self.register_buffer("radius", (high - low) / 2)
        self.encoder = perceptron(3 * len(bounds), 2 * latent)
        self.decoder = perceptron(2 * len(bounds) + latent, len(bounds))

    def encode(self, states, ends):
        inputs = (torch.cat([states[:, None], ends], 1) - self.middle) / self.radius
        return self.encoder(inputs.flatten(1)).chunk(2, 1)

    def decode(self, codes, ends):
        condition = ((ends - self.middle) / self.radius).flatten(1).expand(len(codes), -1)
        return self.middle + self.radius * self.decoder(torch.cat([codes, condition], 1))


class CVAESampler(mlsbmp.TorchModel):
    """Draws states where the path between a query's ends is likely to run."""

    name, role, build = "cvae", "sampler", CVAE

    def bind(self, problem):
        if problem.space.bounds.tolist() != self.arguments["bounds"]:
            raise mlsbmp.ModelError("the CVAE was trained within other bounds")
        bound = copy.copy(self)
        bound.ends = torch.tensor(np.array([[problem.start, problem.goal]]), dtype=torch.float32)
        return bound

    def sample(self, n, rng):
        codes = rng.standard_normal((n, self.arguments["latent"]), np.float32)
        return self.module.decode(torch.from_numpy(codes), self.ends).numpy()


class CVAERecipe(mlsbmp.TorchRecipe):
    """Learns from the paths of a list of problems that share one scene."""

    name, model_class = "cvae", CVAESampler
    options: ClassVar = {"latent": 2, "beta": 0.01}

    def arguments(self):
        return {"bounds": self.source[0].space.bounds, "latent": self.chosen["latent"]}

    def examples(self, problem, rng):
        if result := mlsbmp.plan(problem, "rrt-connect", seed=rng.integers(2**32)):
            states = np.vstack([problem.space.along(a, b) for a, b in pairwise(result.path)])
            return {"states": states, "ends": [[problem.start, problem.goal]]}

    def loss(self, module, batch, progress):
        mean, log_variance = module.encode(batch["states"], batch["ends"])
        codes = mean + (log_variance / 2).exp() * torch.randn_like(mean)
        error = (module.decode(codes, batch["ends"]) - batch["states"]) / module.radius
        divergence = (mean**2 + log_variance.exp() - log_variance - 1) / 2
        return error.square().sum(1).mean() + self.chosen["beta"] * divergence.sum(1).mean()
