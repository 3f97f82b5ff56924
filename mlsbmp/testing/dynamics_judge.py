"""MuJoCo's reading of a URDF's masses, as an independent judge of torques and of execution."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from mlsbmp._support import extras
from mlsbmp.protocols import Array
from mlsbmp.timing.trajectory import Trajectory

_TICK = 0.001  # Seconds.


class DynamicsJudge:
    """A URDF's arm without its geometry and its friction. Joints that are not named are fixed.

    Args:
        urdf: The file.
        joints: The names of the joints in a state.
        load: A link, and the size, the 4x4 pose in that link and the mass of a box that it holds.
    """

    def __init__(
        self, urdf: Path, joints: Sequence[str], load: tuple[str, Any, Array, float] | None = None
    ) -> None:
        self._mujoco = mujoco = extras.imported("mujoco")
        robot = ElementTree.parse(urdf).getroot()
        for part in (*robot.findall("link"), *robot.findall("joint")):
            for child in [x for x in part if x.tag in ("visual", "collision", "dynamics", "mimic")]:
                part.remove(child)
            if part.tag == "joint" and part.get("name") not in joints:
                part.set("type", "fixed")
        spec = mujoco.MjSpec.from_string(ElementTree.tostring(robot, "unicode"))
        spec.compiler.fusestatic = False
        spec.option.timestep = _TICK
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONSTRAINT
        if load:
            link, size, pose, mass = load
            mujoco.mju_mat2Quat(turn := np.empty(4), pose[:3, :3].ravel())
            box = spec.body(link).add_body(pos=pose[:3, 3], quat=turn)
            box.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=np.divide(size, 2), mass=mass)
        for name in joints:
            servo = spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
            servo.biastype = mujoco.mjtBias.mjBIAS_AFFINE
        self._model = spec.compile()
        self._columns = [self._model.joint(name).dofadr[0] for name in joints]

    def torques(self, q: Array, v: Array, a: Array) -> Array:
        """Return the (n, d) torques that (n, d) positions, velocities and accelerations need."""
        data, found, columns = self._mujoco.MjData(self._model), [], self._columns
        for data.qpos[columns], data.qvel[columns], data.qacc[columns] in zip(q, v, a, strict=True):
            self._mujoco.mj_inverse(self._model, data)
            found.append(data.qfrc_inverse[columns])
        return np.array(found)

    def executed(self, trajectory: Trajectory, stiffness: Array, damping: Array) -> Array:
        """Return the (n, d) states, a millisecond apart, in which position servos put the arm.

        The servos are given the trajectory's positions and velocities, and the torques of gravity.
        They have the URDF's limits on effort.
        """
        model, columns = self._model, self._columns
        model.actuator_gainprm[:, 0] = 1.0
        model.actuator_biasprm[:, 1], model.actuator_biasprm[:, 2] = -stiffness, -damping
        data, states = self._mujoco.MjData(model), []
        targets = trajectory.at(np.arange(0, trajectory.duration + 0.2, _TICK))
        holding = self.torques(targets, *np.zeros((2, *targets.shape)))
        data.qpos[columns] = targets[0]
        for data.ctrl in (
            stiffness * targets + damping * np.gradient(targets, _TICK, axis=0) + holding
        ):
            self._mujoco.mj_step(model, data)
            states.append(data.qpos[columns])
        return np.array(states)
