"""Fitting a ``Stopper`` to recorded cost curves, by policy iteration.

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
from mlsbmp.training.recipes.stopping.curves import Curve, compared, curves_of

_ROUNDS, _FOLDS, _TREES, _LEAF = 4, 4, 32, 50
_MOST_CURVES = 5000


def fit_stopper(results: Results, seed: int, names: Any, trade: Any, command: str) -> Stopper:
    if trade is None or not (trade := non_negative(trade, "trade")):
        raise InputError(
            "stopping needs a trade above 0: the share of the cost that a second is worth, "
            "so 0.1 if you would wait a second for a path that is 10% shorter"
        )
    name, curves = _curves(results, names)
    if len(curves) > _MOST_CURVES:
        curves = [
            curves[k] for k in np.random.default_rng(seed).permutation(len(curves))[:_MOST_CURVES]
        ]
    utilities = [own.utility(own.questions, trade) for own in curves]
    stops = [np.append(np.maximum.accumulate(u[::-1])[::-1][1:] <= u[:-1], True) for u in utilities]
    splits = list(
        recorded.folds([c.scene for c in curves], [c.problem for c in curves], _FOLDS, seed)
    )
    gains = [_gains(*own) for own in zip(utilities, stops, strict=True)]  # Those of hindsight.
    for turn in range(_ROUNDS):
        for learn, test in splits:
            forest = _forest([curves[k] for k in learn], [gains[k] for k in learn], seed)
            said = forest.predict([row for k in test for row in curves[k].features]) <= 0
            ends = np.cumsum([len(curves[k].features) for k in test])[:-1]
            for k, own in zip(test, np.split(said, ends), strict=True):
                stops[k] = np.append(own, True)
        kept = 0.5 if turn else 0.0  # Else the rule swings between stopping early and late.
        gains = [
            kept * old + (1 - kept) * _gains(u, own)
            for old, u, own in zip(gains, utilities, stops, strict=True)
        ]
    forest = _forest(curves, gains, seed, also_unexpected=True)
    values = np.concatenate([tree.tree_.value.ravel() for tree in forest.estimators_])
    at = [own.questions[stop.argmax()] for own, stop in zip(curves, stops, strict=True)]
    excess = [own.excess(time) for own, time in zip(curves, at, strict=True)]
    report = {"curves": len(curves), "held_out": compared(curves, at, excess, trade)}
    arrays = arrays_of(forest, "gain") | {"gain.values": values}
    return Stopper(arrays, {"trade": trade, "planner": name, "report": report}, command)


def _curves(results: Results, names: Any) -> tuple[str, list[Curve]]:
    """Return the one planner that has gone on improving its paths, with their curves."""
    found = {}
    for name, options in recorded.chosen(results, names).items():
        if not {"stop", "target_cost"} & {*options} and options["planner"] != "default":
            curves = curves_of(results, name, recorded.longest_budget(results, [name]))
            if len(curves := [own for own in curves if own.features]) >= recorded.LEAST:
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
    """A rule that was trained on our maps may be attached to a checker of the user's own."""
    from sklearn.ensemble import ExtraTreesRegressor

    x, y = np.array([row for own in curves for row in own.features]), np.concatenate(gains)
    leaf = max(min(_LEAF, len(x) // 20), len(x) // 800, 1)
    if also_unexpected:
        blind = x[known := x[:, -2] != UNEXPECTED[0]]
        blind[:, -2:] = UNEXPECTED
        x, y = np.vstack([x, blind]), np.append(y, y[known])
    forest = ExtraTreesRegressor(
        _TREES, min_samples_leaf=leaf, max_features=0.6, random_state=seed % 2**32
    )
    return forest.fit(x, np.sign(y), np.abs(y) + 1e-9)
