"""Learning a policy: PPO from Stable-Baselines3, in the arena."""

from time import perf_counter
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecEnv

from mlsbmp._support.progress import track
from mlsbmp.models.file import Arrays
from mlsbmp.training.recipe import TrainingRun
from mlsbmp.training.recipes.policy.arena import GOES_ON, TIMED_OUT, Arena
from mlsbmp.training.vehicle_source import VehicleSource

WIDTHS = (128, 64)
_RUNS, _MAPS, _HORIZON = 256, 32, 48
_STAGE = 64 * _RUNS * _HORIZON  # Decisions between checkpoints, after which the maps change.
_RATE = 1.5e-3


class PointToPoint(VecEnv):
    """An arena's runs as Stable-Baselines3's environment. Actions are controls from -1 to 1."""

    render_mode = None

    def __init__(self, arena: Arena) -> None:
        self._arena, (runs, inputs) = arena, arena.shape
        super().__init__(runs, Box(-4, 4, (inputs,)), Box(-1, 1, (arena.controls,)))

    def reset(self) -> Any:
        return self._arena.restart()

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple:
        inputs, rewards, fates, last = self._arena.advance(self._actions)
        infos: list[dict] = [{}] * self.num_envs
        for k in np.flatnonzero(fates == TIMED_OUT):
            infos[k] = {"terminal_observation": last[k], "TimeLimit.truncated": True}
        return inputs, rewards.astype(np.float32), fates != GOES_ON, infos

    def close(self) -> None:
        pass

    def get_attr(self, attr_name: str, indices: Any = None) -> list:
        return [getattr(self, attr_name)] * self.num_envs

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        setattr(self, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: Any = None, **keywords: Any
    ) -> list:
        return [getattr(self, method_name)(*args, **keywords)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs


def learned(
    source: VehicleSource, experience: int, seed: int, run: TrainingRun
) -> tuple[Arrays, float]:
    """Return the layers of the policy's mean action, and the seconds that learning took.

    Each stage starts from the weights alone, so resuming changes nothing.
    """
    stages, state = -(-experience // _STAGE), run.checkpoints.load("policy")
    done, seconds = state.pop("clock", (0, 0.0))
    for stage in track(range(int(done), stages), "Learning the policy"):
        began, rng = perf_counter(), np.random.default_rng([seed, 4, stage])
        network = {"net_arch": list(WIDTHS), "activation_fn": torch.nn.ReLU, "log_std_init": -0.5}
        learner = PPO(
            "MlpPolicy",
            PointToPoint(Arena(source, rng, _MAPS, _RUNS)),
            learning_rate=_RATE * (1 - stage / stages),
            n_steps=_HORIZON,
            batch_size=2048,
            n_epochs=3,
            gamma=0.98,
            policy_kwargs=network,
            seed=int(rng.integers(2**32)),
            device=run.device,
        )
        learner.set_logger(Logger(None, []))  # The default one would leave a folder behind.
        if state:
            learner.policy.load_state_dict({name: torch.tensor(a) for name, a in state.items()})
        learner.learn(experience // stages)
        state = {name: tensor.cpu().numpy() for name, tensor in learner.policy.state_dict().items()}
        seconds += perf_counter() - began
        run.checkpoints.save("policy", {**state, "clock": np.array([stage + 1, seconds])})
    layers = {}
    hidden = [f"mlp_extractor.policy_net.{2 * k}" for k in range(len(WIDTHS))]
    for k, name in enumerate([*hidden, "action_net"]):
        logit = ((k == len(WIDTHS)) * 1, 0)  # The last layer gains the logit of its only mode.
        layers[f"control{k}"] = np.pad(state[f"{name}.weight"].T, ((0, 0), logit))
        layers[f"control{k}_bias"] = np.pad(state[f"{name}.bias"], logit)
    return layers, float(seconds)
