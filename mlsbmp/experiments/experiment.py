"""``Experiment``."""

import copy
import functools
import itertools
import json
import math
import random
from collections.abc import Callable, Iterable, Iterator, Mapping
from numbers import Integral
from pathlib import Path
from typing import Any

from mlsbmp._support.files import FilePath, as_path
from mlsbmp._support.parallel.place import Place
from mlsbmp._support.progress import track
from mlsbmp._support.values import is_list, non_negative, whole
from mlsbmp.errors import InputError, located
from mlsbmp.experiments import store
from mlsbmp.experiments.black_boxes import identity
from mlsbmp.experiments.facts import facts_of, with_user_features
from mlsbmp.experiments.identity import described
from mlsbmp.experiments.names import named
from mlsbmp.experiments.outcome import Measured, Outcome, longest
from mlsbmp.experiments.problem_entries import as_problem
from mlsbmp.experiments.results import Results
from mlsbmp.experiments.tuning import record
from mlsbmp.experiments.tuning.stage import Tuning
from mlsbmp.planners.core.choice import Entry
from mlsbmp.problem.base import Problem
from mlsbmp.problem.user_features import checked_function

MOST_RUNS = 10**8


class Experiment:
    """Every planner on every problem, with every seed and budget.

    Args:
        problems: A mapping from names, or a list. Those whose names agree up to the last slash
            form a group, as ``cage/1`` and ``cage/2`` do. In place of a ``Problem`` there may be
            a ``SimpleSetup`` of OMPL's, or a function that returns one.
        planners: A mapping from names, or a list. A planner is a name from ``mlsbmp list``, a
            ``Planner``, a function ``(problem, time_limit, seed)``, or a subclass of
            ``ompl.base.Planner``; or a mapping that has one of those under ``planner``, beside
            options of ``plan`` and the key ``tune``. That is True, some names of parameters, or a
            mapping from names to ``[low, high]`` or to a list of choices.
        seeds: How many, or which.
        time_limit: In seconds; or a list of limits.
        iterations: The most samples to draw; or a list of such limits.
        hang_after: A run is ended as hung so many seconds after twice its time limit.
        memory: The megabytes that a run may take. By default 4,096, or its share of what is free.
        features: A function from a problem to some numbers, for a selector to learn from too.
        tuning_trials: How many settings are tried for each planner that has ``tune``.
        tuning_share: The share of the scenes that tuning takes. The runs are on the others.
    """

    def __init__(
        self,
        problems: Any,
        planners: Any,
        seeds: int | Iterable[int] = 1,
        time_limit: float | Iterable[float] = 5.0,
        iterations: int | Iterable[int] | None = None,
        *,
        hang_after: float = 10.0,
        memory: float | None = None,
        features: Callable[[Problem], Any] | None = None,
        tuning_trials: int = 20,
        tuning_share: float = 0.3,
    ) -> None:
        self.problems, self.planners = named(problems, "problem"), dict[str, Entry | Measured]()
        asked = {}
        for name, given in named(planners, "planner").items():
            if isinstance(given, Mapping) and "tune" in given:
                asked[name] = (given := dict(given)).pop("tune")
            with located(f"planner {name!r}"):
                self.planners[name] = (
                    given if isinstance(given, Measured) else Entry.of(given, "tune")
                )
        if not all(isinstance(entry, Measured) for entry in self.planners.values()):
            for name, problem in self.problems.items():
                with located(f"problem {name!r}"):
                    self.problems[name] = as_problem(problem)
        if isinstance(seeds, bool):
            raise InputError(f"seeds must be how many, or a list; got {seeds}")
        self.seeds: Any = range(whole(seeds, "seeds")) if isinstance(seeds, Integral) else seeds
        if not isinstance(self.seeds, range) or not self.seeds or self.seeds[0] < 0:
            self.seeds = _each(self.seeds, whole, "seeds")
        limits = _each(time_limit, functools.partial(_positive, non_negative), "time_limit")
        counts: list = [None]
        if iterations is not None:
            counts = _each(iterations, functools.partial(_positive, whole), "iterations")
        self.budgets = list(itertools.product(limits, counts))
        self._hang_after = non_negative(hang_after, "hang_after", math.inf)
        self._memory = None if memory is None else _positive(non_negative, memory, "memory")
        self._features = checked_function(features)
        self._tuning = Tuning.of(asked, self.planners, self.problems, tuning_trials, tuning_share)
        if (runs := math.prod(map(len, self._factors))) > MOST_RUNS:
            raise InputError(f"{runs:,} runs are more than the limit of {MOST_RUNS:,}")

    @staticmethod
    def load(path: FilePath) -> "Experiment":
        """Read a YAML file. The files that it names are relative to it."""
        from mlsbmp.experiments.experiment_file import read_arguments

        with located(path):
            return Experiment(**read_arguments(as_path(path)))

    @property
    def _factors(self) -> tuple:
        return self.problems, self.planners, self.seeds, self.budgets

    def __len__(self) -> int:
        return math.prod(map(len, self._factors))

    def run(
        self,
        out: FilePath,
        workers: int | None = None,
        scheduler: Any = None,
        *,
        export: bool = True,
    ) -> Results:
        """Make the runs that a folder does not hold yet, and return all that it then holds.

        Any tuning comes first. It adds each tuned planner under the name ``NAME tuned``.

        Args:
            out: A new folder, or one of earlier results to add to.
            workers: Processes on this machine; by default one a core.
            scheduler: In their place, Dask's: an address, a scheduler file, a cluster or a client.
            export: Whether to write the tidy data, OMPL's logs and the report at the end.
        """
        folder, place = as_path(out), Place(workers, scheduler)
        store.check_folder(folder)
        (self._tuned(self._tuning, folder, place) if self._tuning else self)._fill(folder, place)
        results = Results(folder)
        if export:
            results.export()
        return results

    def _job(self) -> Any:
        from mlsbmp.experiments.trials import Trials

        return Trials(self.problems, self.planners, self._hang_after, self._memory)

    def _changed(self, **attributes: Any) -> "Experiment":
        vars(other := copy.copy(self)).update(attributes)
        return other

    def _tuned(self, tuning: Tuning, folder: Path, place: Place) -> "Experiment":
        """Return the experiment with the tuned planners, and without the problems of tuning."""
        budget = longest(self.budgets)

        def make_runs(problems: dict, planners: dict, seeds: list) -> dict[str, list[Outcome]]:
            part = self._changed(problems=problems, planners=planners, seeds=seeds)
            part.budgets, part._features = [budget], None
            part._fill(folder / record.FOLDER, place, "Tuning")
            return part.outcomes(Results(folder / record.FOLDER))

        with place.running(self._job()):  # What would end the test is refused before the tuning.
            pass
        with store.opened(folder):
            given = folder, self.problems, self.planners, budget[0]
            problems, variants = tuning.run(*given, make_runs)
        return self._changed(problems=problems, planners=self.planners | variants)

    def outcomes(self, results: Results) -> dict[str, list[Outcome]]:
        """Return each planner's stored outcomes, by budget, then by problem and then by seed."""
        found = {}
        for name in self.planners:
            runs = {(r.budget, r.problem, r.seed): r.outcome for r in results.runs(name)}
            keys = itertools.product(self.budgets, self.problems, self.seeds)
            found[name] = [runs[key] for key in keys]
        return found

    def _fill(self, folder: Path, place: Place, title: str = "Running") -> None:
        with place.running(self._job()) as results_of, store.opened(folder) as kept:
            problems, planners = self._enter(kept)

            def key(trial: Any) -> store.Key:
                limits = trial.time_limit, trial.iterations or 0
                return problems[trial.problem], planners[trial.planner], *limits, trial.seed

            count = sum(not kept.has(key(trial)) for trial in self._trials())
            done = results_of(trial for trial in self._trials() if not kept.has(key(trial)))
            earlier = f", after {len(self) - count:,} earlier runs" * (count < len(self))
            for _ in track(range(count), f"{title}{earlier}"):
                trial, (outcome, machine) = next(done)
                kept.add(key(trial), outcome, machine)

    def _trials(self) -> Iterator[Any]:
        """Go seed by seed, so that any part of the runs compares the planners fairly.

        They take turns in a random order, so that the machine's caches and changes of speed favour
        none.
        """
        from mlsbmp.experiments.trials import Trial

        rng, turns = random.Random(0), list(range(len(self.planners)))
        for seed in self.seeds:
            indices = range(len(self.problems))
            for (seconds, count), problem in itertools.product(self.budgets, indices):
                rng.shuffle(turns)
                yield from (Trial(problem, planner, seconds, count, seed) for planner in turns)

    def _enter(self, kept: store.Store) -> tuple[list[int], list[int]]:
        """Return the ids of the problems and of the planners."""
        with kept.at_once():
            planners = [
                _enter_planner(kept, name, entry, self.problems)
                for name, entry in self.planners.items()
            ]
            problems = []
            for name, problem in track([*self.problems.items()], "Looking at the problems"):
                facts = functools.partial(facts_of, name, problem)
                definition = identity(problem, kept.definition("problem", name))
                problems.append(number := kept.number("problem", name, definition, facts))
                if self._features:
                    with located(f"problem {name!r}"):
                        known = with_user_features(kept.features(number), self._features, problem)
                    kept.set_features(number, known)
        return problems, planners


def _enter_planner(kept: store.Store, name: str, planner: Entry | Measured, problems: dict) -> int:
    options = planner.options if isinstance(planner, Entry) else {"planner": planner.run}
    if isinstance(planner, Entry) and (taken := planner.settings_from(problems.values())):
        options = {**options, store.FROM_PROBLEMS: taken}
    portable = isinstance(planner, Entry) and planner.portable
    return kept.number("planner", name, json.dumps(described(options)), lambda: (portable,))


def _positive(check: Any, value: Any, what: str) -> Any:
    if not (checked := check(value, what)):
        raise InputError(f"{what} must be above 0")
    return checked


def _each(given: Any, check: Any, what: str) -> list:
    values = given if is_list(given) and not isinstance(given, Mapping) else [given]
    if not (checked := list(dict.fromkeys(check(value, what) for value in values))):
        raise InputError(f"there must be at least one of {what}")
    return checked
