"""The vehicles of Dynobench (Ortiz-Haro et al. 2023), by name or from the keys of a model file."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from mlsbmp._support.values import number, numbers, one_of
from mlsbmp.dynamics import equations
from mlsbmp.dynamics.vehicle import Vehicle
from mlsbmp.errors import InputError, unknown
from mlsbmp.maps.mobile_robot import MobileRobot
from mlsbmp.protocols import Array

# Keys in Dynobench's model files that change neither the equations nor the limits.
_WITHOUT_EFFECT = {
    "car_with_trailers": ("max_angular_vel",),
    "quad2d": ("max_acc", "max_angular_acc"),
}
_BOX: dict[str, Any] = {"shape": "box", "size": (0.5, 0.25), "radius": 0.1, "dt": 0.1}
_UNICYCLE = {"min_vel": -0.5, "max_vel": 0.5, "min_angular_vel": -0.5, "max_angular_vel": 0.5}
DEFAULTS: dict[str, dict[str, Any]] = {
    "unicycle1": {**_BOX, **_UNICYCLE, "distance_weights": (1, 0.5)},
    "unicycle2": {
        **_BOX,
        **_UNICYCLE,
        "max_acc_abs": 0.25,
        "max_angular_acc": 0.25,
        "distance_weights": (1, 0.5, 0.25, 0.25),
    },
    "car_with_trailers": {
        **_BOX,
        "num_trailers": 1,
        "l": 0.25,
        "min_vel": -0.1,
        "max_vel": 0.5,
        "max_steering_abs": 1.047198,
        "diff_max_abs": math.pi / 4,
        "shape_trailer": "box",
        "size_trailer": (0.3, 0.25),
        "hitch_lengths": (0.5,),
        "distance_weights": (1, 0.5, 0.5),
    },
    "integrator2_2d": {
        **_BOX,
        "shape": "sphere",
        "max_vel": 0.5,
        "max_acc": 2.0,
        "distance_weights": (1, 0.5),
    },
    "quad2d": {
        **_BOX,
        "size": (0.6, 0.2),
        "dt": 0.01,
        "max_f": 1.3,
        "max_vel": 4,
        "max_angular_vel": 8,
        "m": 0.034,
        "I": 1e-4,
        "l": 0.1,
        "drag_against_vel": "false",
        "distance_weights": (1, 0.5, 0.2, 0.2),
    },
}
NAMED: dict[str, dict[str, Any]] = {
    "unicycle1_v0": {"dynamics": "unicycle1"},
    "unicycle1_v1": {"dynamics": "unicycle1", "min_vel": 0.25},
    "unicycle1_v2": {"dynamics": "unicycle1", "min_vel": 0.25, "min_angular_vel": -0.25},
    "unicycle2_v0": {"dynamics": "unicycle2"},
    "car1_v0": {"dynamics": "car_with_trailers"},
    "integrator2_2d_v0": {"dynamics": "integrator2_2d"},
    "quad2d_v0": {"dynamics": "quad2d"},
}


class _Compiled(Vehicle):
    """A vehicle whose equations are those of one of the kinds in ``dynamics.equations``."""

    def __init__(
        self, kind: int, keys: "_Keys", states: list, controls: list, names: str, joined: tuple = ()
    ) -> None:
        self.kind, self.joined = kind, (0, *joined)
        shape = one_of(keys.word("shape"), ("box", "sphere"), "shape")
        if shape == "box" and None not in states:
            raise InputError("a vehicle without a heading must have the shape sphere")
        footprint = keys.box("size") if shape == "box" else None
        radius = 0.0 if shape == "box" else keys.size("radius")
        options = {"weights": keys.given["distance_weights"], "names": names.split()}
        dt = keys.size("dt")
        super().__init__(None, states, controls, dt, radius=radius, footprint=footprint, **options)


class _Keys:
    """The keys of a model file, with readers that check each kind of value."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self.given = given

    def word(self, key: str) -> str:
        return str(self.given[key]).strip().lower()

    def size(self, key: str) -> float:
        if (value := number(self.given[key], key)) <= 0:
            raise InputError(f"{key} must be positive, got {value:g}")
        return value

    def both_ways(self, key: str) -> tuple[float, float]:
        return -self.size(key), self.size(key)

    def interval(self, key: str) -> tuple[float, float]:
        low, high = (number(self.given[f"{end}_{key}"], f"{end}_{key}") for end in ("min", "max"))
        if low >= high:
            raise InputError(f"min_{key} {low:g} must be below max_{key} {high:g}")
        return low, high

    def box(self, key: str) -> Array:
        if not ((sides := numbers(self.given[key], (2,), key)) > 0).all():
            raise InputError(f"{key} must be positive, got {sides.tolist()}")
        return np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * sides / 2


def _unicycle1(keys: _Keys) -> Vehicle:
    controls = [keys.interval("vel"), keys.interval("angular_vel")]
    return _Compiled(equations.UNICYCLE1, keys, [None], controls, "x y yaw")


def _unicycle2(keys: _Keys) -> Vehicle:
    states = [None, keys.interval("vel"), keys.interval("angular_vel")]
    controls = [keys.both_ways("max_acc_abs"), keys.both_ways("max_angular_acc")]
    return _Compiled(equations.UNICYCLE2, keys, states, controls, "x y yaw speed turn_rate")


def _trailer(keys: _Keys) -> Vehicle:
    trailers = number(keys.given["num_trailers"], "num_trailers")
    if trailers != 1 or keys.word("shape_trailer") != "box":
        raise InputError("a car must have num_trailers 1, of the shape box")
    (hitch,) = numbers(keys.given["hitch_lengths"], (1,), "hitch_lengths").tolist()
    if hitch <= 0 or keys.size("max_steering_abs") >= math.pi / 2:
        raise InputError("hitch_lengths must be positive, and max_steering_abs below pi / 2")
    controls = [keys.interval("vel"), keys.both_ways("max_steering_abs")]
    car = _Compiled(equations.TRAILER, keys, [None, None], controls, "x y yaw trailer_yaw")
    car.constants, car.hitch = (keys.size("l"), hitch, 0.0), keys.size("diff_max_abs")
    car.bodies.append((MobileRobot(0.0, keys.box("size_trailer") - (hitch, 0)), 3))
    return car


def _integrator(keys: _Keys) -> Vehicle:
    states, controls = [keys.both_ways("max_vel")] * 2, [keys.both_ways("max_acc")] * 2
    return _Compiled(equations.INTEGRATOR2, keys, states, controls, "x y vx vy", (2,))


def _quadrotor(keys: _Keys) -> Vehicle:
    if keys.word("drag_against_vel") not in ("false", "0", "no", "off"):
        raise InputError("drag_against_vel is not supported; write the dynamics as a function")
    states = [None, *[keys.both_ways("max_vel")] * 2, keys.both_ways("max_angular_vel")]
    controls = [(0.0, keys.size("max_f"))] * 2
    quad = _Compiled(equations.QUADROTOR, keys, states, controls, "x y tilt vx vy turn_rate", (3,))
    quad.constants = keys.size("m"), keys.size("I"), keys.size("l")
    return quad


_MAKERS: dict[str, Callable[[_Keys], Vehicle]] = {
    "unicycle1": _unicycle1,
    "unicycle2": _unicycle2,
    "car_with_trailers": _trailer,
    "integrator2_2d": _integrator,
    "quad2d": _quadrotor,
}


def from_keys(keys: Mapping[str, Any]) -> Vehicle:
    """Return the vehicle that a model file's keys describe.

    An absent key has the value that it has in Dynobench's ``_v0`` model of the same dynamics.
    """
    if (kind := str(keys.get("dynamics")).strip().lower()) not in _MAKERS:
        raise unknown("dynamics", keys.get("dynamics"), _MAKERS)
    for key in keys:
        if key not in (known := ("dynamics", *DEFAULTS[kind], *_WITHOUT_EFFECT.get(kind, ()))):
            raise unknown("key", key, known)
    complete = _Keys({**DEFAULTS[kind], **keys})
    shape = complete.word("shape")
    if (unused := {"box": "radius", "sphere": "size"}.get(shape)) in keys:
        raise InputError(f"a {shape} has no {unused}; for clearance, plan with a margin")
    return _MAKERS[kind](complete)


def built_in(name: str, **changes: Any) -> Vehicle:
    """Return one of Dynobench's vehicles, whose equations are compiled.

    Args:
        name: "unicycle1_v0", "unicycle1_v1", "unicycle1_v2", "unicycle2_v0", "car1_v0",
            "integrator2_2d_v0" or "quad2d_v0".
        **changes: Other values for keys of its Dynobench model file, such as ``max_vel=1.0``.

    Raises:
        InputError: If the name or a key is unknown, or a value is out of range.
    """
    return from_keys({**NAMED[one_of(name, NAMED, "vehicle")], **changes})
