"""A user's method, from public names alone: a CVAE sampler, conditioned on start and goal."""

import copy
from typing import ClassVar

import numpy as np
import torch
from torch import nn

import mlsbmp


def perceptron(inputs, outputs):
    return nn.Sequential(
        nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, outputs)
    )


class CVAE(nn.Module):
    """Encodes and decodes states, given their query's ends. Within it, the bounds are -1 to 1."""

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
    name, model_class = "cvae", CVAESampler
    options: ClassVar = {"latent": 2, "beta": 0.01}

    def arguments(self):
        return {"bounds": self.source[0].space.bounds, "latent": self.chosen["latent"]}

    def examples(self, problem, rng):
        if result := mlsbmp.plan(problem, "rrt-connect", seed=rng.integers(2**32)):
            ends = [problem.start, problem.goal]
            return {"states": problem.space.detailed(result.path), "ends": [ends]}

    def loss(self, module, batch, progress):
        mean, log_variance = module.encode(batch["states"], batch["ends"])
        codes = mean + (log_variance / 2).exp() * torch.randn_like(mean)
        error = (module.decode(codes, batch["ends"]) - batch["states"]) / module.radius
        divergence = (mean**2 + log_variance.exp() - log_variance - 1) / 2
        return error.square().sum(1).mean() + self.chosen["beta"] * divergence.sum(1).mean()
