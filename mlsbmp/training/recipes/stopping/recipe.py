"""The recipe for ``stopping``: a learned rule, or the best fixed time if that does as well."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mlsbmp._support.values import non_negative
from mlsbmp.errors import InputError
from mlsbmp.experiments.results import Results
from mlsbmp.experiments.scores import mean_by_scene
from mlsbmp.protocols import Array
from mlsbmp.selection.stopper import FROM_CURVE, WIDTHS, WITH_EXPECTED, Stopper
from mlsbmp.training import recorded
from mlsbmp.training.recipe import Recipe, TrainingRun
from mlsbmp.training.recipes.stopping.curves import Curve, FixedTimes, curves_of
from mlsbmp.training.recipes.stopping.policy import answers, fitted_weights
from mlsbmp.training.recipes.stopping.shortening import Shortening

_FOLDS, _MOST_CURVES = 4, 5000
_UNKNOWN_SHORTENING = (
    "not allowed for, so the rule may wait too long; add shorter time limits to the experiment, "
    "whose runs show how much of the progress is left after shortening"
)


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
        report: dict[str, Any] = {"curves": len(curves)}
        if surviving := (shortening := Shortening(results, name)).surviving():
            curves = [replace(curve, surviving=surviving) for curve in curves]
        if shortening.happens:
            report["shortening"] = "allowed for" if surviving else _UNKNOWN_SHORTENING

        paid = _held_out(curves, trade, self.seed)
        best = min(paid, key=lambda kind: np.mean(paid[kind] @ [trade, 1.0]))
        seconds, excess = paid[best].T
        report["held_out"] = figures = compared(curves, seconds, excess, trade)
        details = {"trade": trade, "planner": name, "report": report}
        fixed = f"the best fixed time, {1e3 * figures['best_fixed_seconds']:.3g} ms"
        if figures["gain_interval"][0] <= 0:
            report["verdict"] = (
                f"on held-out scenes, a learned rule was not clearly better than {fixed}, so it "
                "always stops at that time"
            )
            return Stopper.fixed(figures["best_fixed_seconds"], details)
        report["verdict"] = f"on held-out scenes, the learned rule was clearly better than {fixed}"
        # A rule from our maps may be attached to a user's checker, which has no expected cost.
        kinds = sorted({FROM_CURVE, best})
        return Stopper({kind: _weights(curves, trade, kind) for kind in kinds}, details)


def compared(curves: Sequence[Curve], seconds: Any, excess: Any, trade: float) -> dict[str, Any]:
    """Hold what a rule paid on each curve against the best fixed time for these very curves."""
    times, learned = FixedTimes(curves, trade), -np.array(excess) - trade * np.array(seconds)
    fixed = np.array([curve.utility(times.best, trade) for curve in curves])
    oracle = np.mean([curve.oracle(trade) for curve in curves])
    gain, *interval = mean_by_scene(learned - fixed, [curve.scene for curve in curves])
    utility = {"best_fixed_time": fixed.mean(), "learned": learned.mean(), "oracle": oracle}
    gap = float(oracle - fixed.mean())
    return {
        "best_fixed_seconds": times.best,
        "utility": {key: float(value) for key, value in utility.items()},
        "gain": gain,
        "gain_interval": interval,
        "gap_closed": gain / gap if gap > 0 else None,
        "mean_seconds": float(np.mean(seconds)),
        "time_saved_at_equal_cost": float(
            1 - np.mean(seconds) / times.seconds_for(np.mean(excess))
        ),
    }


def _held_out(curves: list[Curve], trade: float, seed: int) -> dict[str, Array]:
    """Return, for each kind of weights, each curve's seconds and excess when it is held out.

    A curve without an expected cost is stopped by the weights that need none.
    """
    groups = [curve.scene for curve in curves], [curve.problem for curve in curves]
    folds, paid = [*recorded.folds(*groups, _FOLDS, seed)], np.empty((len(curves), 2))
    by_kind = {}
    for kind in WIDTHS:
        if sum(_suits(curve, kind) for curve in curves) < recorded.LEAST:
            continue
        for learn, test in folds:
            if any(_suits(curves[k], kind) for k in learn):
                weights = _weights([curves[k] for k in learn], trade, kind)
                for k in (k for k in test if _suits(curves[k], kind)):
                    curve, at = curves[k], answers(curves[k], weights).argmax()
                    seconds = curve.seconds_with_rule(kind == WITH_EXPECTED)[at]
                    paid[k] = seconds, curve.excess(curve.questions[at])
        by_kind[kind] = paid.copy()
    return by_kind


def _suits(curve: Curve, kind: str) -> bool:
    return kind == FROM_CURVE or curve.expected > 0


def _weights(curves: Sequence[Curve], trade: float, kind: str) -> Array:
    return fitted_weights([curve for curve in curves if _suits(curve, kind)], trade, WIDTHS[kind])


def _curves(results: Results, names: Any) -> tuple[str, list[Curve]]:
    """Return the one planner that has gone on improving its paths, with their curves."""
    found = {}
    for name, options in recorded.chosen(results, names).items():
        if not {"stop", "target_cost"} & {*options} and options.get("planner") != "default":
            curves = curves_of(results, name, recorded.longest_budget(results, name))
            curves = [curve for curve in curves if curve.end > curve.times[0]]
            if len(curves) >= recorded.LEAST and any(len(curve.times) > 1 for curve in curves):
                found[name] = curves
    if len(found) > 1:
        raise InputError(f"a rule is for one planner; name one of: {', '.join(found)}")
    if not found:
        raise InputError(
            f"{results.folder}: stopping needs {recorded.LEAST} solved runs of an optimal planner, "
            "such as rrtstar, that was named, improved its paths, and had neither a stop nor a "
            "target_cost"
        )
    return found.popitem()
