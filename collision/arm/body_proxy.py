"""The arm's proxy, for a free rigid body: spheres that are fitted to it, among the obstacles."""

import functools
import math
import weakref
from typing import Any

import numpy as np

from mlsbmp._support.values import instance, non_negative, numbers
from mlsbmp.collision.arm.kernels import ClearanceField, measure
from mlsbmp.collision.arm.proxy import ArmProxy
from mlsbmp.collision.arm.sliding import SlidingBody, slide
from mlsbmp.collision.query_proxy import QueryProxy, central_differences
from mlsbmp.errors import ModelError
from mlsbmp.geometry.space import Space
from mlsbmp.native.calls import MotionCheck
from mlsbmp.native.kernels import load
from mlsbmp.native.lanes import WIDTH
from mlsbmp.native.structs import F64, F32x16, view
from mlsbmp.protocols import Array
from mlsbmp.robots.rigid_body import (
    BodyCheck,
    RigidBody,
    check_body_motion,
    place_at,
    with_unit_quaternions,
)
from mlsbmp.scenes.scene import Scene
from mlsbmp.verify.body_verifier import body_check, body_of, chain_among

_AT_REST = np.zeros((1, 2))
_PATIENCE, _ADVANTAGE = 2048, 4.0  # Samples that slide take longer than an arm's.
_ROOM, _STEP = 0.03, 0.3  # Of sliding, as shares of the body's radius.
_last_chains = weakref.WeakKeyDictionary[RigidBody, ArmProxy]()
_in_lanes = weakref.WeakKeyDictionary[RigidBody, tuple]()


class BodyProxy:
    """The approximate clearance of a rigid body in a scene.

    The body is fitted on its first use, and the fit is cached on disk.

    Args:
        body: A ``Scene`` in the body's own frame, or a problem's ``robot``.
        scene: The obstacles, taken as they are now.
        margin: Taken off the clearance.
    """

    def __init__(self, body: Scene | RigidBody, scene: Scene, margin: float = 0.0) -> None:
        load(check_body_motion, place_at, slide)
        self.body, self.margin = body_of(body), non_negative(margin, "margin")
        self._scene = instance(scene, Scene, "scene").copy()
        self._contents = self._scene.contents

    def _new_chain(self) -> ArmProxy:
        chain = chain_among(self.body, self._scene)
        return ArmProxy(chain, self._scene, self.margin)

    def _shared_chain(self) -> ArmProxy:
        """Return the chain of the body's last query, if the scene is the same.

        Each motion check places its joints without leaving compiled code, so threads can share it.
        """
        last = _last_chains.get(self.body)
        if not last or last.obstacles.contents is not self._contents or last.margin != self.margin:
            last = _last_chains[self.body] = self._new_chain()
        return last

    def _on(self, chain: ArmProxy) -> tuple[QueryProxy, BodyCheck]:
        for_query = chain.for_query(_AT_REST[:0])
        return for_query, body_check(for_query.motion_check, self.body, chain.obstacles)

    def clearance(self, q: Any) -> Array:
        """Return (n,) clearances of (n, 7) poses: negative in contact, and at most the radius."""
        states = numbers(q, (None, 7), "the states")
        for_query, subject = self._on(self._new_chain())
        out = np.empty((len(states), 1))
        for state, value in zip(with_unit_quaternions(states), out, strict=True):
            place_at(subject, state)
            measure(for_query.motion_check.owner, _AT_REST, value)
        return out[:, 0]

    def _sideways(self, q: Array) -> Array:
        """Return the (n, 7) gradients of the clearance by the position alone."""
        slopes = np.zeros(q.shape)
        for state, slope in zip(q, slopes, strict=True):

            def at(positions: Array, turn: Array = state[3:]) -> Array:
                return self.clearance(np.hstack([positions, np.tile(turn, (len(positions), 1))]))

            slope[:3] = central_differences(at, state[None, :3], 1e-3 * self.body.radius)[0]
        return slopes

    def prepare_for(self, problem: Any) -> None:
        """Refuse to stand in for another body."""
        if (
            isinstance(other := problem.robot, RigidBody)
            and other.fingerprint != self.body.fingerprint
        ):
            raise ModelError("the proxy was fitted to another body")

    def check_space(self, space: Space) -> None:
        """Refuse a space that is not SE3."""
        if (space.dimension, space.rotations) != (7, (3,)):
            raise ModelError(f"a body's proxy is for SE3, but the space is {space.description()}")

    def for_query(self, ends: Array) -> QueryProxy:
        """Return it in compiled form for one query, relaxed so that its (n, 7) ends are clear."""
        of_chain, subject = self._on(self._shared_chain())

        def relax(states: Array) -> None:
            for state in states:
                place_at(subject, state)
                of_chain.relax(_AT_REST)

        relax(ends)
        check = MotionCheck.of(check_body_motion, subject, of_chain.motion_check.cost)
        slider = functools.partial(self._slider, of_chain.motion_check.owner)
        return QueryProxy(
            check, self._sideways, of_chain.push, _PATIENCE, _ADVANTAGE, relax, slider
        )

    def _slider(self, field: ClearanceField, bounds: Array) -> MotionCheck:
        model, radius = field.model[0], self.body.radius
        if (known := _in_lanes.get(self.body)) is None:
            rows = np.array([(*s.centre, s.radius) for s in model.spheres[: model.sphere_count]])
            gyration = math.sqrt(np.mean(np.square(rows).sum(axis=1)))
            rows = np.vstack([rows, np.tile(rows[-1] * (1, 1, 1, 0), (-len(rows) % WIDTH, 1))])
            blocks = rows.reshape(-1, WIDTH, 4).transpose(0, 2, 1).astype(np.float32, order="C")
            known = _in_lanes[self.body] = view(F32x16, blocks), len(blocks), gyration
        sizes = self.margin + _ROOM * radius, _STEP * radius, known[2]
        places = model.clusters[0].column, field.obstacles, view(F64, bounds.copy())
        return MotionCheck.of(slide, SlidingBody(*known[:2], *places, *sizes), 1)

    def __repr__(self) -> str:
        return f"BodyProxy({self.body!r})"


class FittedBodyProxy:
    """The default proxy of a body's problem: a ``BodyProxy`` for its body, scene and margin."""

    def prepare_for(self, problem: Any) -> None:
        """Fit the body, and index any meshes and clouds."""
        self.bind(problem)._shared_chain()

    def bind(self, problem: Any) -> BodyProxy:
        body = problem.modelled
        return BodyProxy(body.robot, body.scene, body.margin)


FITTED_PROXY = FittedBodyProxy()
