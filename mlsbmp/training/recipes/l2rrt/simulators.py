"""The built-in systems as Gymnasium environments, which is how their data is collected."""

from typing import Any

import gymnasium
import numpy as np

from mlsbmp.dynamics.worlds import WORLDS
from mlsbmp.problem.random_systems import free_state, world_verifier


class Simulator(gymnasium.Env):
    """Each reset is a random state, and every few a new scene. A collision ends an episode."""

    def __init__(self, name: str, episodes: int = 8) -> None:
        self._kind, self._episodes, self._left = WORLDS[name], episodes, 0
        system = self._kind(np.random.default_rng(0))
        seen = system.observe(system.state(np.random.default_rng(0)))
        self.action_space = gymnasium.spaces.Box(*system.control_bounds.T, dtype=np.float64)
        ends = (0, 255) if seen.dtype == np.uint8 else (-np.inf, np.inf)
        self.observation_space = gymnasium.spaces.Box(*ends, seen.shape, seen.dtype)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple:
        super().reset(seed=seed)
        if seed is not None or not self._left:
            self._system, self._left = self._kind(self.np_random), self._episodes
            self._validator = world_verifier(self._system)
        self._state = free_state(self._system, self._validator, self.np_random)
        self._left -= 1
        return self._system.observe(self._state), {"scene": self._system.scene.copy()}

    def step(self, action: Any) -> tuple:
        after = self._validator.stepped(self._state, np.asarray(action, float))
        collided = after is None
        self._state = self._state if after is None else after
        return self._system.observe(self._state), 0.0, collided, False, {"collision": collided}
