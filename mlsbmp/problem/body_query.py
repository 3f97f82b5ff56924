"""A rigid body's query as ``mlsbmp plan`` and an experiment's file give it: in files and text."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mlsbmp._support.option_text import words
from mlsbmp._support.values import numbers
from mlsbmp.errors import InputError
from mlsbmp.problem.base import Problem
from mlsbmp.problem.body import BodyProblem
from mlsbmp.scenes.scene import Scene


def scene_of(meshes: Iterable[Path]) -> Scene:
    """Return a scene of mesh files, each under its file's name."""
    scene = Scene()
    for file in meshes:
        scene.add_mesh(file.name, file)
    return scene


def body_problem(body: Scene, scene: Scene, start: Any, goal: Any, bounds: Any) -> BodyProblem:
    """Return a problem whose ends and bounds are lists, or text with commas."""
    given = {"start": start, "goal": goal, "bounds": bounds}
    if missing := [name for name, value in given.items() if value is None]:
        raise InputError(f"a body needs its {' and '.join(missing)} too")
    start, goal, bounds = (words(row) if isinstance(row, str) else row for row in given.values())
    if isinstance(bounds, list) and not any(isinstance(item, list) for item in bounds):
        bounds = numbers(bounds, (6,), "the bounds (x0, x1, y0, y1, z0, z1)").reshape(3, 2)
    return Problem.for_body(body, scene, start, goal, bounds)
