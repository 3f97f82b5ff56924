"""After how many queries a model has paid its training back, in figures and in words."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mlsbmp.training.recipes.clearance_net.race import Heat

_FEWEST_QUERIES = 3  # For a verdict before training.
_RIVALS = {"stock": "stock OMPL", "attach": "mlsbmp.attach(setup), which needs no training"}


def payback_report(
    heats: Sequence[Heat], training: float, check: float, model: float
) -> dict[str, Any]:
    """Return the entries of a model's report that say whether it pays.

    Args:
        heats: The timed queries. Those that no way has solved tell nothing, and are left out.
        training: The seconds that the training took.
        check: Those of the checker for one state.
        model: Those of the model for one state of a motion.
    """
    heats = [heat for heat in heats if any(run.solved for run in heat)]
    timing = {"check_seconds": check, "model_seconds": model, "queries": len(heats)}
    states = f"A check takes {_shown(check)}, and the model {_shown(model)} for a state."
    if not heats:
        return {"timing": timing, "payback": f"No query could be timed. {states}"}
    means = _mean_seconds(heats)
    solved = {way: sum(getattr(heat, way).solved for heat in heats) for way in Heat._fields}
    timing |= {f"{way}_seconds": seconds for way, seconds in means.items()}
    timing |= {f"{way}_solved": count for way, count in solved.items()}
    took = {  # A query that ran out of time would have taken longer.
        way: "more than " * (solved[way] < len(heats)) + _shown(means[way]) for way in means
    }
    queries, words = {}, [f"With the model, a query takes {took['proxy']} (of {len(heats)} timed)."]
    for rival, name in _RIVALS.items():
        saved = means[rival] - means["proxy"] if solved["proxy"] >= solved[rival] else 0.0
        queries[rival] = count = math.ceil(training / saved) if saved > 0 else None
        pays = "never pays back" if count is None else f"pays back after about {count:,} queries"
        words.append(f"Against {name} ({took[rival]}), the training {pays}.")
    return {
        "timing": timing,
        "payback_queries": queries["stock"],
        "payback_queries_against_attach": queries["attach"],
        "payback": " ".join([*words, states]),
    }


def why_it_cannot_pay(heats: Sequence[Heat]) -> str | None:
    """Explain it, if even a proxy without errors was no quicker than planning without a model."""
    heats = [heat for heat in heats if all(run.solved for run in heat)]
    if len(heats) < _FEWEST_QUERIES:
        return None
    means = _mean_seconds(heats)
    if means["proxy"] < means[rival := min(_RIVALS, key=means.__getitem__)]:
        return None
    return (
        "this training will never pay back: even if the model made no errors, a query would take "
        f"{_shown(means['proxy'])} with it, and takes {_shown(means[rival])} with "
        f"{_RIVALS[rival]}. Unless you need the model for something else, interrupt it"
    )


def _mean_seconds(heats: Sequence[Heat]) -> dict[str, float]:
    """Return each way's mean, and not its median: it is the sum over queries that pays."""
    means = np.mean([[run.seconds for run in heat] for heat in heats], axis=0)
    return dict(zip(Heat._fields, means.tolist(), strict=True))


def _shown(seconds: float) -> str:
    unit, size = ("s", 1) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    return f"{seconds / size:.1f} {unit}"
