"""The options for a free rigid body."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Option

from mlsbmp._support.path_file import read_path
from mlsbmp.cli.arm_options import CellOptions
from mlsbmp.cli.options import Group
from mlsbmp.errors import InputError
from mlsbmp.geometry.se3 import NAMES
from mlsbmp.problem.body import BodyProblem
from mlsbmp.problem.body_query import body_problem, scene_of
from mlsbmp.protocols import Array
from mlsbmp.verify.matching import column_order


@dataclass(frozen=True)
class BodyOptions(Group):
    """The options that make a problem one for a rigid body, among the obstacles of ``--mesh``."""

    body: Annotated[
        list[Path] | None, Option(metavar="FILE", help="A mesh of a free rigid body. Repeatable.")
    ] = None
    bounds: Annotated[
        str | None, Option(metavar="X0,X1,Y0,Y1,Z0,Z1", help="Where the body's origin may be.")
    ] = None

    def refuse(self, cell: CellOptions, *others: object) -> None:
        """Refuse an incomplete description, and any options of another kind of robot."""
        if not (self.body and cell.mesh):
            raise InputError("a rigid body takes --body, and its obstacles as --mesh")
        if cell.given.keys() != {"mesh"} or any(others):
            raise InputError("--body does not go with the options of an arm, a map or a vehicle")

    def problem(self, cell: CellOptions, start: object, goal: object) -> BodyProblem:
        """Return the problem between two poses."""
        body, scene = (scene_of(files or ()) for files in (self.body, cell.mesh))
        return body_problem(body, scene, start, goal, self.bounds)

    def with_path(self, cell: CellOptions, file: Path) -> tuple[BodyProblem, Array]:
        """Return a file's waypoints, and the problem between their ends."""
        names, rows, _ = read_path(file)
        path = np.take(rows, column_order(names, list(NAMES), str(file)), axis=1)
        around = np.column_stack([path[:, :3].min(axis=0), path[:, :3].max(axis=0)])
        body, scene = (scene_of(files or ()) for files in (self.body, cell.mesh))
        return body_problem(body, scene, path[0], path[-1], self.bounds or around), path
