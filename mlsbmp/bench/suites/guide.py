"""Default arm queries beside an earlier release; and what the guide, experience and cores add.

The first ten problems of each scenario are left out, as the planner's constants were tuned on them.
"""

import copy
import math
import tempfile
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Annotated, Any

import numpy as np
from typer import Option

from mlsbmp import api
from mlsbmp._support import files
from mlsbmp._support.progress import track
from mlsbmp.batches import plan_many
from mlsbmp.bench import guide_worker
from mlsbmp.bench.command import Data, Release, Weights, chosen, suite
from mlsbmp.bench.mbm_problems import problem_files, read_problems, read_robot, robots_in
from mlsbmp.bench.releases import run_worker
from mlsbmp.bench.runner import Figures, SuiteRunner
from mlsbmp.collision.online.experience import Experience
from mlsbmp.experiments.hard_arms import HardProblems
from mlsbmp.models.model import load_model
from mlsbmp.result import Result
from mlsbmp.samplers.guide.model import ArmGuide
from mlsbmp.samplers.guide.walk import LOG_WEIGHT, MODES
from mlsbmp.testing.arm_judge import FclChecker
from mlsbmp.testing.models import scaled

_PARTS = "release", "model", "experience", "wrong", "cores"  # Methods of ``GuideSuite``.
_TUNED, _REMEMBERED, _GENERATED, _BATCH = 10, 20, 100, 6000
_UNGUIDED: dict[str, Any] = {"parameters": {"guided": False}}
_LIFT = (
    '<link name="floor"/><joint name="lift" type="prismatic"><parent link="floor"/>'
    '<child link="panda_link0"/><axis xyz="0 0 1"/>'
    '<limit lower="-0.2" upper="0.2" velocity="0.1" effort="1000"/></joint></robot>'
)
Planning = Callable[[int, int], Result]
"""Plans for a problem, given its index and a seed."""


def constant(model: ArmGuide) -> ArmGuide:
    """Return the best model that senses nothing: it always heads for the target."""
    blank = scaled(model, 0)
    modes = blank.arrays[max(n for n in blank.arrays if n.endswith("_bias"))].reshape(MODES, -1)
    modes[:, 2], modes[:, -6:] = 1, -10 * LOG_WEIGHT
    return blank


def _row(seconds: np.ndarray, costs: np.ndarray, first: np.ndarray) -> Figures:
    """Return the figures of some runs, with their speed-up over the times of the ``first`` row."""
    (median, tail), others = (np.percentile(times, [50, 95]) for times in (seconds, first))
    return {
        "solved": int(np.isfinite(costs).sum()),
        "median_ms": 1e3 * median,
        "p95_ms": 1e3 * tail,
        "median_speed-up": others[0] / median,
        "p95_speed-up": others[1] / tail,
        "mean_length": float(np.nan_to_num(np.ma.masked_invalid(costs).mean())),
    }


def _table(runs: Mapping[str, np.ndarray]) -> Figures:
    """Return a table of each variant's (n, 2) seconds and costs."""
    first = next(iter(runs.values()))[:, 0]
    rows = {name: _row(rows[:, 0], rows[:, 1], first) for name, rows in runs.items()}
    return {"variants": rows, "runs": len(first)}


@dataclass(frozen=True)
class GuideSuite:
    """The parts of the suite. ``limit`` is the count of each scenario's problems that are timed."""

    data: Path
    robots: list[str]
    limit: int
    seeds: range
    checkout: Path | None
    guide: ArmGuide
    folder: Path

    def _is_timed(self, key: str) -> bool:
        return _TUNED < int(key.rpartition("/")[2]) <= _TUNED + self.limit

    def _problems(self, robot: str) -> list[Any]:
        """Return the timed problems whose ends are valid."""
        every = read_problems(self.data, robot, limit=_TUNED + self.limit)
        timed = (problem for key, problem in every.items() if self._is_timed(key))
        return [p for p in timed if "invalid" not in api.plan(p, iterations=0).status]

    def _timed(self, count: int, variants: Mapping[str, Planning]) -> dict[str, np.ndarray]:
        """Return each variant's seconds and costs, as (seeds x problems, 2)."""
        rows: dict[str, list] = {name: [] for name in variants}
        for turn, seed in enumerate(track([self.seeds.stop, *self.seeds], "Planning")):
            for name, planning in variants.items():
                for k in range(count):
                    began = perf_counter()
                    cost = planning(k, seed).cost
                    rows[name] += [(perf_counter() - began, cost)] * (turn > 0)  # Not first use.
        return {name: np.array(found) for name, found in rows.items()}

    def _job(self, name: str) -> dict[str, Any]:
        urdf, links = self.data / "mbm" / name / f"{name}.urdf", read_robot(self.data, name).model
        # Version 0.7.0 does not see that the two halves of one of Baxter's links cannot part.
        halves = [(link, f"{link}_2") for link in links.frame_of if f"{link}_2" in links.frame_of]
        pairs = problem_files(self.data, name, limit=_TUNED + self.limit)
        problems = [pair for key, pair in pairs.items() if self._is_timed(key)]
        robot = urdf, urdf.with_suffix(".srdf")
        return {"robot": robot, "exempt": halves, "problems": problems, "seeds": [*self.seeds]}

    def _on_a_lift(self) -> dict[str, Any]:
        job, lifted = self._job("panda"), self.folder / "lift.urdf"
        urdf, srdf = (file.read_text() for file in job["robot"])
        urdf = urdf.replace("package://", f"{job['robot'][0].parent.resolve()}/")
        exempt = (line for line in srdf.splitlines() if "<disable_collisions" in line)
        files.write(lifted, urdf.replace("</robot>", _LIFT).encode())
        files.write(
            other := lifted.with_suffix(".srdf"), f"<robot>{''.join(exempt)}</robot>".encode()
        )
        return job | {"lift": {"robot": (lifted, other), "joint": "lift", "start": -0.05}}

    def release(self) -> Figures:
        """Return a table for each robot, of whole calls in processes of their own."""
        jobs = {name: self._job(name) for name in self.robots}
        jobs |= {"panda on a lift": self._on_a_lift()} if "panda" in jobs else {}
        variants: dict[str, tuple] = {"release": (self.checkout, {})} if self.checkout else {}
        variants |= {"default": (None, {}), "clearance=0": (None, {"clearance": 0})}
        tables = {}
        for name, job in track([*jobs.items()], "Planning"):
            problems, runs, rejected = guide_worker.problems_of(job), {}, {}
            for variant, (checkout, options) in variants.items():
                rows = run_worker(guide_worker, checkout, job | {"options": options})
                valid = [row for row in rows if "invalid" not in row[1]]
                runs[variant] = np.array([(seconds, _length(path)) for seconds, _, path in valid])
                judged = ((p, row[2]) for p, row in zip(problems, rows, strict=False) if row[2])
                free = (FclChecker(p.robot, p.scene).path_free(np.array(x)) for p, x in judged)
                rejected[variant] = [*free].count(False)
            tables[name] = _table(runs)
            for variant, count in rejected.items():
                tables[name]["variants"][variant]["collide"] = count
        return tables

    def model(self) -> Figures:
        """Return tables of the guide against a constant, on robots that it has never seen."""
        sets = {name: self._problems(name) for name in self.robots}
        if "panda" in sets:
            windows = HardProblems(sets["panda"][0].robot, ["windows"])
            streams = map(np.random.default_rng, range(_GENERATED * self.limit // _REMEMBERED))
            drawn = map(windows.draw, streams)
            sets["panda, windows"] = [p for p in drawn if api.plan(p, time_limit=1, **_UNGUIDED)]
        options = {
            "a constant": {"sampler": constant(self.guide)},
            "the model": {"sampler": self.guide},
            "no guide": _UNGUIDED,
        }
        tables = {}
        for name, problems in sets.items():
            variants = {key: _planning(problems, given) for key, given in options.items()}
            tables[name] = _table(runs := self._timed(len(problems), variants))
            seed = self.seeds.stop + 1
            samples = [api.plan(p, seed=seed, **_UNGUIDED).stats.iterations for p in problems]
            is_easy = np.tile(samples <= np.median(samples), len(self.seeds))
            for key, row in tables[name]["variants"].items():
                row["easy_median_ms"] = 1e3 * np.median(runs[key][is_easy, 0])
        return tables

    def experience(self) -> Figures:
        """Return tables in which each query remembers the twenty problems before it."""
        tables = {}
        for name in self.robots:
            every = read_problems(self.data, name, () if name == "baxter" else ["cage"])
            keys, problems, memories = [*every], [], []
            for at, key in enumerate(keys):
                if self._is_timed(key) and api.plan(every[key]):
                    alike = [k for k in (*keys[at + 1 :], *keys[:at]) if k[:-4] == key[:-4]]
                    memory = Experience()
                    for earlier in alike[-_REMEMBERED:]:
                        api.plan(every[earlier], experience=memory)
                    problems.append(every[key])
                    memories.append(memory)
            variants = {"none": _planning(problems, {})}
            variants["20 problems"] = _remembering(problems, memories, self.seeds)
            tables[name if name == "baxter" else f"{name}, cage"] = _table(
                self._timed(len(problems), variants)
            )
        return tables

    def wrong(self) -> Figures:
        """Give wrong models three times the samples that each query needs without a guide."""
        models = {"inverted": scaled(self.guide, -1), "NaN": scaled(self.guide, math.nan)}
        problems = [problem for name in self.robots for problem in self._problems(name)]
        plain = [(p, r) for p in problems if (r := api.plan(p, **_UNGUIDED))]
        rows = {}
        for name, model in models.items():
            limits = ((p, 3 * r.stats.iterations) for p, r in plain)
            runs = [api.plan(p, None, 15, iterations=n, sampler=model) for p, n in limits]
            seconds = [sum(r.stats.seconds for r in row) for row in (runs, [r for _, r in plain])]
            rows[name] = {"solved": sum(map(bool, runs)), "times_as_long": seconds[0] / seconds[1]}
        return {"wrong models": {"variants": rows, "solved without a guide": len(plain)}}

    def cores(self) -> Figures:
        """Return the queries a second on one core and on two, and the seconds of first use."""
        problems = self._problems(self.robots[-1] if "panda" not in self.robots else "panda")
        batch = problems * max(_BATCH * self.limit // _REMEMBERED // len(problems), 1)
        with ThreadPoolExecutor(2) as threads:
            ways = {
                "one at a time": lambda: [*map(api.plan, batch)],
                "plan_many, 2 workers": lambda: plan_many(batch, 2),
                "2 threads": lambda: [*threads.map(api.plan, batch)],
            }
            seconds = {
                name: np.median([_seconds(way) for _ in self.seeds]) for name, way in ways.items()
            }
        rates = {
            name: {
                "queries_a_second": len(batch) / taken,
                "speed-up": seconds["one at a time"] / taken,
            }
            for name, taken in seconds.items()
        }
        first = {}
        for name, checkout in {"release": self.checkout, "now": None}.items():
            with tempfile.TemporaryDirectory() as empty:
                if checkout or name == "now":
                    caches = {"MLSBMP_CACHE": empty, "NUMBA_CACHE_DIR": empty}
                    first[name] = {"seconds": run_worker(guide_worker, checkout, None, **caches)}
        return {"batches": {"variants": rates}, "first use": {"variants": first}}


def _planning(problems: list[Any], options: Mapping[str, Any]) -> Planning:
    return lambda k, seed: api.plan(problems[k], seed=seed, **options)


def _remembering(problems: list[Any], memories: list[Experience], seeds: range) -> Planning:
    """Each query gets a copy of its experience, so that none remembers its own path."""
    copies = {seed: copy.deepcopy(memories) for seed in (*seeds, seeds.stop)}
    for row in copies.values():
        for problem, memory in zip(problems, row, strict=True):
            api.plan(problem, iterations=0, experience=memory)  # It is checked on its first use.
    return lambda k, seed: api.plan(problems[k], seed=seed, experience=copies[seed][k])


def _length(path: list) -> float:
    return float(np.linalg.norm(np.diff(path, axis=0), axis=1).sum()) if path else math.inf


def _seconds(work: Callable[[], object]) -> float:
    began = perf_counter()
    work()
    return perf_counter() - began


@suite()
def command(
    runner: SuiteRunner,
    data: Data,
    release: Release = None,
    robot: Annotated[list[str] | None, Option(help="Only this robot. Repeatable.")] = None,
    part: Annotated[list[str] | None, Option(help=f"Of {', '.join(_PARTS)}. Repeatable.")] = None,
    limit: Annotated[int, Option(min=1, help="Problems of each scenario.")] = 20,
    seeds: Annotated[int, Option(min=1, help="Seeds for each problem.")] = 5,
    weights: Weights = None,
) -> Figures:
    """Time default arm queries beside a release, and measure what the shipped guide adds."""
    guide = load_model(weights) if weights else ArmGuide.shipped()
    robots, numbers = (
        chosen("robot", robot, robots_in(data)),
        range(runner.seed, runner.seed + seeds),
    )
    parts = GuideSuite(data, robots, limit, numbers, release, guide, runner.folder)
    names = chosen("part", part, _PARTS)
    return {f"{n}: {key}": table for n in names for key, table in getattr(parts, n)().items()}
