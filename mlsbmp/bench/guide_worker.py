"""Times whole calls of ``plan`` with whichever mlsbmp is on the path, as a process of its own.

It uses only public names, so that an earlier release can run it. It reads a JSON job, and writes
the seconds and the path of each query; or without a job, the seconds that first use takes.
"""

import json
import sys
from time import perf_counter
from typing import Any

_BEGAN = perf_counter()

import mlsbmp  # noqa: E402


def problems_of(job: dict[str, Any]) -> list[Any]:
    """Read a job's problems. With a ``lift``, the arm stands on one, which has to rise."""
    robot = mlsbmp.Robot.from_urdf(*job["robot"], exempt=job["exempt"])
    problems = [mlsbmp.Problem.from_moveit(robot, *pair) for pair in job["problems"]]
    if not (lift := job.get("lift")):
        return problems
    first = problems[0].robot
    joints = [lift["joint"], *first.joint_names]
    lifted = mlsbmp.Robot.from_urdf(*lift["robot"], joints=joints, held=dict(first.held))
    ends = (([lift["start"], *p.start], [0.0, *p.goal]) for p in problems)
    return [
        mlsbmp.Problem.for_arm(lifted, p.scene, *e) for p, e in zip(problems, ends, strict=True)
    ]


def main(job: dict[str, Any] | None) -> Any:
    """Return a row for each seed and problem. Each is read anew, so no query gains by another."""
    if job is None:
        from mlsbmp import demo

        return perf_counter() - _BEGAN if mlsbmp.plan(demo.shelf_problem()) else None
    for problem in problems_of(job):  # For the work of first use.
        mlsbmp.plan(problem, seed=max(job["seeds"]) + 1, **job["options"])
    rows = []
    for seed in job["seeds"]:
        problems = problems_of(job)
        for problem in problems_of(job | {"problems": job["problems"][:1]}):
            mlsbmp.plan(problem, **job["options"])
        for problem in problems:
            began = perf_counter()
            result = mlsbmp.plan(problem, seed=seed, **job["options"])
            rows.append((perf_counter() - began, str(result.status), result.path))
    return [(seconds, status, path.tolist()) for seconds, status, path in rows]


if __name__ == "__main__":
    json.dump(main(json.load(sys.stdin)), sys.stdout)
