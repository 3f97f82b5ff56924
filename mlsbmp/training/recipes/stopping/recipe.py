"""The recipe for ``stopping``: a ``Stopper``, fitted to recorded cost curves by policy iteration.

What going on is worth depends on when the rule will stop later. So trees are fitted, several times
over, to whether going on gained under the last rule; each case weighs as much as it gained or lost.
The rule that labels a curve was fitted without that curve's scene: else it would have foresight,
and going on would look too good.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mlsbmp._support.values import non_negative
from mlsbmp.errors import InputError
from mlsbmp.experiments.results import Results
from mlsbmp.protocols import Array
from mlsbmp.selection.forest import arrays_of
from mlsbmp.selection.stopper import UNEXPECTED, Stopper
from mlsbmp.training import recorded
from mlsbmp.training.recipe import Recipe, TrainingRun
from mlsbmp.training.recipes.stopping.curves import Curve, compared, curves_of

_ROUNDS, _FOLDS, _TREES, _LEAF = 4, 4, 32, 50
_MOST_CURVES = 5000


class StopperRecipe(Recipe):
    """Fits a stopping rule to the cost curves of one optimal planner."""

    name = Stopper.name
    keywords = ("planners", "trade")
    sources = ("--results",)
    planners: Any = None
    trade: Any = 0.0

    def fit(self, run: TrainingRun) -> Stopper:
        results = recorded.results_of(self.source)
        if not (trade := non_negative(self.trade, "trade")):
            raise InputError(
                "stopping needs a trade above 0: the share of the cost that a second is worth, "
                "so 0.1 if you would wait a second for a path that is 10% shorter"
            )
        name, curves = _curves(results, self.planners)
        if len(curves) > _MOST_CURVES:
            kept = np.random.default_rng(self.seed).permutation(len(curves))[:_MOST_CURVES]
            curves = [curves[k] for k in kept]
        gains, stops = _iterated(curves, trade, self.seed)
        forest = _forest(curves, gains, self.seed, also_unexpected=True)
        values = np.concatenate([tree.tree_.value.ravel() for tree in forest.estimators_])
        at = [curve.questions[stop.argmax()] for curve, stop in zip(curves, stops, strict=True)]
        excess = list(map(Curve.excess, curves, at))
        report = {"curves": len(curves), "held_out": compared(curves, at, excess, trade)}
        arrays = arrays_of(forest, "gain") | {"gain.values": values}
        return Stopper(arrays, {"trade": trade, "planner": name, "report": report})


def _iterated(curves: list[Curve], trade: float, seed: int) -> tuple[list[Array], list[np.ndarray]]:
    """Return, for each curve's questions, what going on gains and whether the last rule stops."""
    utilities = [curve.utility(curve.questions, trade) for curve in curves]
    stops = [np.append(np.maximum.accumulate(u[::-1])[::-1][1:] <= u[:-1], True) for u in utilities]
    groups = [curve.scene for curve in curves], [curve.problem for curve in curves]
    gains = list(map(_gains, utilities, stops))  # Those of hindsight.
    for turn in range(_ROUNDS):
        for learn, test in recorded.folds(*groups, _FOLDS, seed):
            forest = _forest([curves[k] for k in learn], [gains[k] for k in learn], seed)
            said = forest.predict([row for k in test for row in curves[k].features]) <= 0
            ends = np.cumsum([len(curves[k].features) for k in test])[:-1]
            for k, answers in zip(test, np.split(said, ends), strict=True):
                stops[k] = np.append(answers, True)
        kept = 0.5 if turn else 0.0  # Else the rule swings between stopping early and late.
        pairs = zip(gains, map(_gains, utilities, stops), strict=True)
        gains = [kept * old + (1 - kept) * new for old, new in pairs]
    return gains, stops


def _curves(results: Results, names: Any) -> tuple[str, list[Curve]]:
    """Return the one planner that has gone on improving its paths, with their curves."""
    found = {}
    for name, options in recorded.chosen(results, names).items():
        if not {"stop", "target_cost"} & {*options} and options["planner"] != "default":
            curves = curves_of(results, name, recorded.longest_budget(results, [name]))
            if len(curves := [curve for curve in curves if curve.features]) >= recorded.LEAST:
                found[name] = curves
    if len(found) > 1:
        raise InputError(f"a rule is for one planner; name one of: {', '.join(found)}")
    if not found:
        raise InputError(
            f"{results.folder}: stopping needs {recorded.LEAST} solved runs of an optimal planner, "
            "such as rrtstar, that was named, and had neither a stop nor a target_cost"
        )
    return found.popitem()


def _gains(utility: Array, stops: np.ndarray) -> Array:
    """Return, for each question but the last, what going on until the next stop adds."""
    places = np.flatnonzero(stops)
    return utility[places[np.searchsorted(places, np.arange(1, len(utility)))]] - utility[:-1]


def _forest(
    curves: Sequence[Curve], gains: Sequence[Array], seed: int, also_unexpected: bool = False
) -> Any:
    """Return trees that say whether going on gains.

    With ``also_unexpected`` they also learn each case without its expected cost, since a rule that
    was trained on our maps may be attached to a user's checker, where there is none.
    """
    from sklearn.ensemble import ExtraTreesRegressor

    x, y = np.array([row for curve in curves for row in curve.features]), np.concatenate(gains)
    leaf = max(min(_LEAF, len(x) // 20), len(x) // 800, 1)
    if also_unexpected:
        blind = x[known := x[:, -2] != UNEXPECTED[0]]
        blind[:, -2:] = UNEXPECTED
        x, y = np.vstack([x, blind]), np.append(y, y[known])
    settings = {"min_samples_leaf": leaf, "max_features": 0.6, "random_state": seed % 2**32}
    forest = ExtraTreesRegressor(_TREES, **settings)
    return forest.fit(x, np.sign(y), np.abs(y) + 1e-9)
