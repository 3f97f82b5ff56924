"""MuJoCo's own verdict on the states of a robot, which shares no code with our reader."""

import copy
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mlsbmp._support import extras
from mlsbmp.protocols import Array


class MujocoJudge:
    """Sets some joints of a simulation, and asks ``mj_collision``.

    Contacts that those joints cannot change, as between a box and its table, do not count.

    Args:
        model: An ``MjModel``.
        data: Has the other joints and the mocap bodies. It is copied.
        joints: The names of the joints in a state. Those that an equality ties to them follow.
        grown: By how many metres the distance at which geoms are in contact is raised.
    """

    def __init__(self, model: Any, data: Any, joints: Sequence[str], grown: float = 0.0) -> None:
        self._mujoco = extras.imported("mujoco")
        self._model = model = copy.copy(model)
        self._data = self._mujoco.MjData(model)
        for key in ("qpos", "mocap_pos", "mocap_quat"):
            getattr(self._data, key)[:] = getattr(data, key)
        moving = [model.joint(name).id for name in joints]
        self._addresses, self._followers = model.jnt_qposadr[moving], []
        coupled = (model.eq_type == int(self._mujoco.mjtEq.mjEQ_JOINT)) & (data.eq_active != 0)
        for k in [*np.flatnonzero(coupled)] * int(coupled.sum()):
            if (model.eq_obj1id[k] in moving) != (model.eq_obj2id[k] in moving):
                is_reversed = model.eq_obj1id[k] in moving
                moving.append((model.eq_obj2id if is_reversed else model.eq_obj1id)[k])
                self._followers.append((k, is_reversed))
        movers = [0] * model.nbody
        for body in range(1, model.nbody):
            bits = (1 << n for n, joint in enumerate(moving) if model.jnt_bodyid[joint] == body)
            movers[body] = movers[model.body_parentid[body]] | sum(bits)
        self._group = np.unique(movers, return_inverse=True)[1][model.geom_bodyid].tolist()
        self._reach = model.geom_margin + model.geom_gap
        model.geom_margin[:] += grown / 2
        model.body_margin[:] += grown / 2
        model.pair_margin[:] += grown

    def depth(self, state: Any) -> float:
        """Return how far the deepest contact at a state is past its margin; -inf for none."""
        self._collide(state)
        geoms, distances = self._data.contact.geom, self._data.contact.dist
        counted = np.not_equal(*np.take(self._group, geoms).T)
        depths = self._reach[geoms].sum(axis=1) - distances
        return float(depths[counted].max(initial=-math.inf))

    def is_free(self, state: Any) -> bool:
        """Say whether a state has no contact."""
        self._collide(state)
        if not self._data.ncon:
            return True
        group = self._group
        return all(group[a] == group[b] for a, b in self._data.contact.geom.tolist())

    def path_touches(self, path: Array, step: float = 0.002) -> bool:
        """Say whether any of a path's states, ``step`` apart, has a contact."""
        edges = itertools.pairwise(path)
        states = (np.linspace(a, b, 2 + int(math.dist(a, b) / step)) for a, b in edges)
        return not all(map(self.is_free, itertools.chain.from_iterable(states)))

    def _collide(self, state: Any) -> None:
        model, data = self._model, self._data
        data.qpos[self._addresses] = state
        for k, is_reversed in self._followers:
            first, second = model.jnt_qposadr[[model.eq_obj1id[k], model.eq_obj2id[k]]]
            (constant, slope), moved = model.eq_data[k][:2], data.qpos - model.qpos0
            if is_reversed:
                data.qpos[second] = model.qpos0[second] + (moved[first] - constant) / slope
            else:
                data.qpos[first] = model.qpos0[first] + constant + slope * moved[second]
        self._mujoco.mj_kinematics(model, data)
        self._mujoco.mj_collision(model, data)
