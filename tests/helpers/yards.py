"""Small problems for the built-in vehicles."""

import numpy as np
import yaml

import mlsbmp
from dynobench_reference import VehicleJudge
from mlsbmp import Problem
from mlsbmp.dynamics import Boxes, built_in, catalogue
from mlsbmp.local_planners.steering.networks import SteeringNet

AREA = np.array([[-9.0, 9.0]] * 2)
ENDS = {
    "unicycle1": [0],
    "unicycle2": [0] * 3,
    "car_with_trailers": [0, 0],
    "integrator2_2d": [0, 0],
    "quad2d": [0] * 4,
}


def round_a_box(folder, name):
    """Write a problem and a whole model file, and return the problem and its judge."""
    kind = catalogue.NAMED[name]["dynamics"]
    robot = {"type": name, "start": [0.8, 1, *ENDS[kind]], "goal": [5, 1, *ENDS[kind]]}
    area = {
        "min": [0, -2],
        "max": [6, 4],
        "obstacles": [{"type": "box", "center": [3, 0.8], "size": [0.5, 1]}],
    }
    model = catalogue.DEFAULTS[kind] | catalogue.NAMED[name]
    del model["radius" if model["shape"] == "box" else "size"]
    files = folder / "problem.yaml", folder / "model.yaml"
    for file, content in zip(
        files,
        (
            {"environment": area, "robots": [robot]},
            model,
        ),
        strict=True,
    ):
        file.write_text(yaml.safe_dump(content))
    return Problem.from_dynobench(*files), VehicleJudge(*files)


def in_the_open(vehicle, start=None, goal=None):
    vehicle = built_in(vehicle) if isinstance(vehicle, str) else vehicle
    rest = np.zeros(vehicle.dimension)
    return Problem.for_vehicle(
        vehicle, Boxes(AREA), *(rest if e is None else e for e in (start, goal))
    )


def shipped(name, kind=SteeringNet):
    return mlsbmp.shipped_model(kind.name, in_the_open(name).robot)
