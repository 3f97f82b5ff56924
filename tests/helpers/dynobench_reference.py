"""A reference for Dynobench's files: Dynobench's equations in numpy, and shapely's geometry.

It reads the files for itself, and shares no code with the planners.
"""

import math
from pathlib import Path
from typing import Any

import numpy as np
import shapely
import yaml

from mlsbmp.protocols import Array

_SLACK, _TOLERANCE = 1e-8, 0.03


def _turn(angle: Any) -> Any:
    return np.abs((angle + math.pi) % (2 * math.pi) - math.pi)


class VehicleJudge:
    """Replays controls in one of Dynobench's problems."""

    def __init__(self, problem: Path, model: Path) -> None:
        self._area = yaml.safe_load(problem.read_bytes())["environment"]
        self._model = {"dt": 0.1, "distance_weights": [1, 0.5]} | yaml.safe_load(model.read_bytes())
        boxes = [
            (np.array(b["center"]), np.array(b["size"]) / 2)
            for b in self._area.get("obstacles", [])
        ]
        self._obstacles = shapely.union_all([shapely.box(*(c - h), *(c + h)) for c, h in boxes])

    def replay(self, start: Array, controls: Array) -> Array:
        states = [np.array(start, float)]
        for u in controls:
            states.append(states[-1] + self._model["dt"] * np.array(self._rate(states[-1], u)))
        return np.array(states)

    def accepts(self, start: Array, goal: Array, controls: Array) -> bool:
        states = self.replay(start, controls)
        within = all(
            ((low - _SLACK <= x) & (x <= high + _SLACK)).all()
            for x, low, high in self._limits(states, controls)
        )
        return (
            within and self._distance(states[-1] - goal) < _TOLERANCE and not self._touches(states)
        )

    def _rate(self, x: Array, u: Array) -> list[float]:
        model = self._model
        match model["dynamics"]:
            case "unicycle1":
                return [u[0] * math.cos(x[2]), u[0] * math.sin(x[2]), u[1]]
            case "unicycle2":
                return [x[3] * math.cos(x[2]), x[3] * math.sin(x[2]), x[4], u[0], u[1]]
            case "car_with_trailers":
                turns = (
                    math.tan(u[1]) / model["l"],
                    math.sin(x[2] - x[3]) / model["hitch_lengths"][0],
                )
                return [u[0] * rate for rate in (math.cos(x[2]), math.sin(x[2]), *turns)]
            case "integrator2_2d":
                return [*x[2:], *u]
        first, second = u * model["m"] * 9.81 / 2
        lift, spin = (
            (first + second) / model["m"],
            model["l"] * (first - second) / float(model["I"]),
        )
        return [*x[3:], -lift * math.sin(x[2]), lift * math.cos(x[2]) - 9.81, spin]

    def _limits(self, x: Array, u: Array) -> list[tuple[Array, Any, Any]]:
        model = self._model

        def span(values: Array, key: str) -> tuple[Array, Any, Any]:
            return values, model.get(f"min_{key}", -model[f"max_{key}"]), model[f"max_{key}"]

        limits: list[tuple[Array, Any, Any]] = [
            (x[:, :2], np.array(self._area["min"]), np.array(self._area["max"]))
        ]
        match model["dynamics"]:
            case "unicycle1":
                return [*limits, span(u[:, 0], "vel"), span(u[:, 1], "angular_vel")]
            case "unicycle2":
                limits += [span(x[:, 3], "vel"), span(x[:, 4], "angular_vel")]
                return [*limits, span(u[:, 0], "acc_abs"), span(u[:, 1], "angular_acc")]
            case "car_with_trailers":
                limits.append((_turn(x[:, 2] - x[:, 3]), 0, math.pi / 4))
                return [*limits, span(u[:, 0], "vel"), span(u[:, 1], "steering_abs")]
            case "integrator2_2d":
                return [*limits, span(x[:, 2:], "vel"), span(u, "acc")]
        return [
            *limits,
            span(x[:, 3:5], "vel"),
            span(x[:, 5], "angular_vel"),
            (u, 0, model["max_f"]),
        ]

    def _distance(self, e: Array) -> float:
        parts = {
            "car_with_trailers": lambda: _turn(e[2:]),
            "integrator2_2d": lambda: [math.hypot(*e[2:])],
            "quad2d": lambda: [_turn(e[2]), math.hypot(*e[3:5]), abs(e[5])],
        }.get(self._model["dynamics"], lambda: [_turn(e[2]), *np.abs(e[3:])])()
        return float(np.dot(self._model["distance_weights"], [math.hypot(*e[:2]), *parts]))

    def _touches(self, x: Array) -> bool:
        model, centres = self._model, x[:, 0] + 1j * x[:, 1]
        if model["shape"] == "sphere":
            return bool(
                shapely.dwithin(shapely.points(x[:, :2]), self._obstacles, model["radius"]).any()
            )
        bodies = [(centres, x[:, 2], model["size"])]
        if "size_trailer" in model:
            bodies.append(
                (
                    centres - model["hitch_lengths"][0] * np.exp(1j * x[:, 3]),
                    x[:, 3],
                    model["size_trailer"],
                )
            )
        for middle, heading, size in bodies:
            corners = (np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * size / 2) @ [1, 1j]
            placed = middle[:, None] + np.exp(1j * heading)[:, None] * corners
            if shapely.intersects(
                shapely.polygons(np.stack([placed.real, placed.imag], -1)), self._obstacles
            ).any():
                return True
        return False
