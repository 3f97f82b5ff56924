"""What an experiment's folder keeps of a problem, for the models that learn from its results."""

import json
from typing import Any

from mlsbmp.experiments.identity import fingerprint
from mlsbmp.problem.base import Problem


def facts_of(name: str, problem: Any) -> tuple:
    """Return the columns that follow a problem's name and definition; see ``StoredProblem``."""
    if not isinstance(problem, Problem):
        return name, None, None, None, "null"
    numbers = json.dumps(problem.features().tolist())
    scene = name if problem.scene is None else fingerprint(problem.scene)
    return scene, problem.kind, problem.direct, problem.expected_cost, numbers
