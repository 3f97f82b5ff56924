"""Which joints of a MuJoCo model are planned, which follow them, and what rules that out."""

from typing import Any, NamedTuple

import numpy as np

from mlsbmp._support import extras
from mlsbmp._support.values import names, one_of
from mlsbmp.errors import InputError


class Mimic(NamedTuple):
    """A joint's position is ``multiplier`` times that of the joint ``driver``, plus ``offset``."""

    driver: int
    multiplier: float
    offset: float


def name_of(model: Any, kind: str, index: Any) -> str:
    """Return the name of a body, joint, geom or the like; for one without a name, as in "geom7"."""
    mujoco = extras.imported("mujoco")
    object_type = getattr(mujoco.mjtObj, f"mjOBJ_{kind.upper()}")
    return mujoco.mj_id2name(model, object_type, index) or f"{kind}{index}"


def joints_of(model: Any, body: int) -> range:
    """Return a body's joints."""
    return range(first := model.body_jntadr[body], first + model.body_jntnum[body])


def is_scalar(model: Any, joint: int) -> bool:
    """Say whether a joint is a hinge or a slide."""
    kinds = extras.imported("mujoco").mjtJoint
    return int(model.jnt_type[joint]) in (int(kinds.mjJNT_HINGE), int(kinds.mjJNT_SLIDE))


def floats(model: Any, body: int) -> bool:
    """Say whether a body has a free joint."""
    free = int(extras.imported("mujoco").mjtJoint.mjJNT_FREE)
    return any(model.jnt_type[joint] == free for joint in joints_of(model, body))


def ancestry(model: Any, body: int) -> list[int]:
    """Return a body and those above it, without the world."""
    return [body, *ancestry(model, int(model.body_parentid[body]))] if body else []


class PlannedJoints:
    """The joints that a path moves.

    Args:
        model: An ``MjModel``.
        active: Whether each of its equalities is active.
        joints: The names of the joints to plan.
        tip: In their place, the body or site to plan the chain to. With neither, the joints that
            have an actuator of their own are planned.

    Attributes:
        indices: The planned joints, in the order of a state.
        mimics: The other joints that equalities tie to those.
        moved_by: For each body, the planned and mimic joints that move it.
        welded: For each free object that an equality welds to a moved body, that body.

    Raises:
        InputError: If a planned joint is a ball or free joint, is in a closed loop, or is limited
            by a tendon.
    """

    def __init__(self, model: Any, active: np.ndarray, joints: Any, tip: Any) -> None:
        self._model, self._mujoco = model, extras.imported("mujoco")
        equalities = [
            (k, self._mujoco.mjtEq(model.eq_type[k])) for k in np.flatnonzero(active).tolist()
        ]
        couplings = [k for k, kind in equalities if kind.name == "mjEQ_JOINT"]
        self.indices, self.mimics = self._chosen(joints, tip), dict[int, Mimic]()
        for joint in self.indices:
            if not is_scalar(model, joint):
                cure = "plan only hinges and slides, and it stays as it is in the data"
                raise InputError(f"{self._joint(joint)} is a ball or a free joint; {cure}")
        self._follow(couplings, may_drop=joints is None)
        moving = {*self.indices, *self.mimics}
        self.moved_by = [frozenset[int]()]
        for body in range(1, model.nbody):
            above = self.moved_by[model.body_parentid[body]]
            self.moved_by.append(above | moving.intersection(joints_of(model, body)))
        self.welded: dict[int, int] = {}
        held_tendons = [
            *filter(self._may_leave_range, np.flatnonzero(model.tendon_limited).tolist())
        ]
        for k, kind in equalities:
            if kind.name in ("mjEQ_CONNECT", "mjEQ_WELD"):
                self._join(k, is_weld=kind.name == "mjEQ_WELD")
            elif kind.name == "mjEQ_TENDON":
                held_tendons += [t for t in (model.eq_obj1id[k], model.eq_obj2id[k]) if t >= 0]
        for tendon in filter(self._stretches, held_tendons):
            what = f"the tendon {name_of(model, 'tendon', tendon)!r} has a range or an equality"
            raise InputError(f"{what}, which cannot be kept; leave its joints out of those planned")

    def _joint(self, index: int) -> str:
        return f"the joint {name_of(self._model, 'joint', index)!r}"

    def _equality(self, index: int) -> str:
        return f"the equality {name_of(self._model, 'equality', index)!r}"

    def _chosen(self, joints: Any, tip: Any) -> list[int]:
        model, kinds = self._model, self._mujoco.mjtTrn
        if joints is not None:
            if tip is not None:
                raise InputError("give joints or a tip, not both")
            known = {name_of(model, "joint", k): k for k in range(model.njnt)}
            chosen = [known[one_of(name, known, "joint")] for name in names(joints, "joints")]
            if not 0 < len({*chosen}) == len(chosen):
                raise InputError(f"joints must name at least one joint, each once; got {joints}")
            return chosen
        if tip is None:
            direct = [int(kinds.mjTRN_JOINT), int(kinds.mjTRN_JOINTINPARENT)]
            chosen = model.actuator_trnid[np.isin(model.actuator_trntype, direct), 0].tolist()
        else:
            tips = {name_of(model, "site", k): int(b) for k, b in enumerate(model.site_bodyid)}
            tips |= {name_of(model, "body", k): k for k in range(model.nbody)}
            chain = ancestry(model, tips[one_of(tip, tips, "body or site")])
            chosen = [
                j for body in chain if not floats(model, body) for j in joints_of(model, body)
            ]
        if not chosen:
            lack = "no joint has an actuator" if tip is None else f"no joint moves {tip!r}"
            raise InputError(f"{lack}; name the joints to plan, or a tip")
        return sorted({*chosen})

    def _follow(self, couplings: list[int], may_drop: bool) -> None:
        """Find the mimics. Of two coupled joints that were both chosen by default, one follows."""
        model, known = self._model, {joint: Mimic(joint, 1.0, 0.0) for joint in self.indices}
        pairs = {k: (int(model.eq_obj1id[k]), int(model.eq_obj2id[k])) for k in couplings}
        for first, second in pairs.values() if may_drop else ():
            if first in known and second in known:
                self.indices.remove(known.pop(first).driver)
        while reached := [k for k, pair in pairs.items() if known.keys() & pair]:
            (first, second), (constant, slope, *curved) = (
                pairs.pop(k := reached[0]),
                model.eq_data[k][:5],
            )
            if second < 0 or not slope or any(curved):
                how = "by a curve" if second >= 0 and any(curved) else "to a fixed position"
                raise InputError(
                    f"{self._equality(k)} ties {self._joint(first)} {how}; do not plan it"
                )
            if first in known and second in known:
                both = f"{self._joint(first)} to {self._joint(second)}"
                raise InputError(f"{self._equality(k)} ties {both}; plan only one of them")
            rest = model.qpos0[model.jnt_qposadr[[first, second]]]
            shift = float(rest[0] + constant - slope * rest[1])
            if first in known:
                first, second, slope, shift = second, first, 1 / slope, -shift / slope
            driver, multiplier, offset = known[second]
            mimic = Mimic(driver, float(slope * multiplier), float(slope * offset + shift))
            known[first] = self.mimics[first] = mimic

    def _join(self, equality: int, is_weld: bool) -> None:
        model = self._model
        ends = [int(model.eq_obj1id[equality]), int(model.eq_obj2id[equality])]
        if model.eq_objtype[equality] == int(self._mujoco.mjtObj.mjOBJ_SITE):
            ends = model.site_bodyid[ends].tolist()
        other, moved = sorted(ends, key=lambda body: len(self.moved_by[body]))
        root = int(model.body_rootid[other])
        # A mocap body that pulls the hand is a controller, and follows the path too.
        if self.moved_by[other] == self.moved_by[moved] or (
            model.body_mocapid[root] >= 0 and root != model.body_rootid[moved]
        ):
            return
        if not (is_weld and floats(model, root) and root != model.body_rootid[moved]):
            bodies = " and ".join(repr(name_of(model, "body", body)) for body in ends)
            cure = "leave the joints between them out of those planned"
            raise InputError(f"{self._equality(equality)} closes a loop at {bodies}; {cure}")
        self.welded[root] = moved

    def _may_leave_range(self, tendon: int) -> bool:
        """A tendon that sums up some joints may have a range that their limits keep anyway."""
        model, first = self._model, self._model.tendon_adr[tendon]
        wraps = slice(first, first + model.tendon_num[tendon])
        if model.wrap_type[first] != int(self._mujoco.mjtWrap.mjWRAP_JOINT):
            return True
        joints, (lower, upper) = model.wrap_objid[wraps], model.tendon_range[tendon]
        least, most = np.sort(model.wrap_prm[wraps, None] * model.jnt_range[joints]).sum(axis=0)
        return not (model.jnt_limited[joints].all() and lower <= least and most <= upper)

    def _stretches(self, tendon: int) -> bool:
        """Say whether a path can change a tendon's length."""
        model, movers = self._model, set()
        for wrap in range(first := model.tendon_adr[tendon], first + model.tendon_num[tendon]):
            kind, item = self._mujoco.mjtWrap(model.wrap_type[wrap]).name, model.wrap_objid[wrap]
            if kind == "mjWRAP_JOINT" and (item in self.indices or item in self.mimics):
                return True
            if kind not in ("mjWRAP_JOINT", "mjWRAP_PULLEY"):
                bodies = model.site_bodyid if kind == "mjWRAP_SITE" else model.geom_bodyid
                movers.add(self.moved_by[bodies[item]])
        return len(movers) > 1
