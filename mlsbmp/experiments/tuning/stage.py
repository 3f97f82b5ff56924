"""The tuning that comes before an experiment's runs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from mlsbmp._support import extras
from mlsbmp._support.values import non_negative, whole
from mlsbmp.errors import InputError, located
from mlsbmp.experiments.facts import scene_of
from mlsbmp.experiments.identity import fingerprint
from mlsbmp.experiments.outcome import Outcome
from mlsbmp.experiments.tuning import record
from mlsbmp.experiments.tuning.ranges import Range, ranges_of, with_parameters
from mlsbmp.experiments.tuning.search import MOST_VARIANTS, ParameterSearch
from mlsbmp.experiments.tuning.split import set_aside
from mlsbmp.planners.core.choice import Entry
from mlsbmp.problem.base import Problem

MOST_TRIALS = 10_000


@dataclass(frozen=True)
class Tuning:
    """What an experiment is asked to tune.

    Attributes:
        asked: The value of ``tune``, by the planner's name.
        ranges: What those values mean.
        trials: The settings to try for each planner.
        share: The share of the scenes to set aside.
    """

    asked: dict[str, Any]
    ranges: dict[str, dict[str, Range]]
    trials: int
    share: float

    @classmethod
    def of(
        cls,
        asked: Mapping[str, Any],
        planners: Mapping[str, Any],
        problems: Mapping[str, Problem],
        trials: Any,
        share: Any,
    ) -> Self | None:
        """Check an experiment's arguments. Return None if they ask for no tuning."""
        if not 1 <= (trials := whole(trials, "tuning_trials")) <= MOST_TRIALS:
            raise InputError(f"tuning_trials must be from 1 to {MOST_TRIALS:,}, got {trials}")
        if not 0 < (share := non_negative(share, "tuning_share")) < 1:
            raise InputError(f"tuning_share must be above 0 and below 1, got {share:g}")
        asked = {name: v for name, v in asked.items() if v is not None and v is not False}
        ranges = {}
        for name in asked:
            with located(f"planner {name!r}"):
                ranges[name] = ranges_of(asked[name], planners[name], problems.values())
                variants = {record.variant_name(name, k) for k in range(MOST_VARIANTS)}
                if taken := variants & planners.keys():
                    raise InputError(f"tuning it needs the name {min(taken)!r}; rename that one")
                extras.imported("optuna")
        return cls(asked, ranges, trials, share) if asked else None

    def run(
        self,
        folder: Path,
        problems: Mapping[str, Problem],
        planners: Mapping[str, Any],
        limit: float,
        make_runs: Callable[..., Mapping[str, Sequence[Outcome]]],
    ) -> tuple[dict[str, Problem], dict[str, Entry]]:
        """Tune what a folder of results has not, and return the problems to test and the variants.

        Args:
            folder: The experiment's.
            problems: All of the experiment's.
            planners: Likewise.
            limit: The seconds of a run.
            make_runs: A ``search.Runner`` that takes the problems as a first argument.
        """
        scenes = {name: scene_of(name, problem) for name, problem in problems.items()}
        if not (kept := record.read(folder)):
            names, split = set_aside(scenes, self.share)
            kept = {"split": split, "problems": {n: scenes[n] for n in names}, "planners": {}}
        aside = {name: problems[name] for name in kept["problems"] if name in problems}
        units = {*kept["problems"].values()} if kept["split"] == "scene" else set()
        used = {
            n for n in problems if (n in aside and kept["split"] != "seed") or scenes[n] in units
        }
        if len(used) == len(problems):
            raise InputError(f"{folder}: has tuned on these very scenes; add others to test on")
        variants = {}
        for name, ranges in self.ranges.items():
            asked = fingerprint([planners[name].options, self.asked[name], self.trials])
            if name not in kept["planners"]:
                if not aside:
                    raise InputError(f"{folder}: has set other problems aside; use a new folder")
                given = name, planners[name], [*aside.values()], limit
                search = ParameterSearch(*given, lambda *runs: make_runs(aside, *runs))
                found = search.variants(ranges, self.trials)
                goal = "cost" if search.for_cost else "time"
                kept["planners"][name] = {"asked": asked, "for": goal, "variants": found}
                record.write(folder, kept)
            elif kept["planners"][name]["asked"] != asked:
                raise InputError(
                    f"{folder}: has tuned another planner named {name!r}, or with other ranges or "
                    "trials; use a new folder, or else give yours a new name"
                )
            for place, values in enumerate(kept["planners"][name]["variants"]):
                variants[record.variant_name(name, place)] = with_parameters(planners[name], values)
        return {name: problems[name] for name in problems if name not in used}, variants
