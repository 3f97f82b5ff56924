"""How a guidance model does on pictures that it was not trained on."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from mlsbmp.search import scores
from mlsbmp.search.guidance import GuidanceNet, guided_by
from mlsbmp.search.guided import GuidedSearch
from mlsbmp.training.recipes.neural_astar.demonstrations import OnImages, OnMaps, OnSets

_EXAMPLES = 40


def planner_of(model: GuidanceNet, rng: Any = None, **changes: Any) -> scores.MapPlanner:
    """Return a model's planner for small maps, with some attributes of its searches changed."""

    def planner(queries: scores.Queries) -> list[GuidedSearch]:
        grid, lattice = queries.grid, model.variant.lattice
        costs = model.on_map(grid, queries.ends, 0, rng)
        pairs = zip(queries.ends, costs, strict=True)
        searches = [model.search(lattice, grid, ends, guide) for ends, guide in pairs]
        for search in searches:
            for name, value in changes.items():
                setattr(search, name, value)
        return [search.run() for search in searches]

    return planner


def report_on(model: GuidanceNet, source: OnSets | OnMaps | OnImages) -> dict[str, float]:
    """Return the model's mean scores on new examples from the source that it learned from."""
    rng, lattice = np.random.default_rng([0, 8]), model.variant.lattice
    if isinstance(source, OnImages):
        return _means(_on_image(model, *source.example(rng, True)) for _ in range(_EXAMPLES))
    if isinstance(source, OnMaps):
        return _means(_on_map(model, source, rng, k % 3) for k in range(_EXAMPLES))
    planner = planner_of(model)
    return _means(scores.scored(lattice, q, planner(q)) for q in source.validation)


def _means(rows: Iterable[dict[str, float]]) -> dict[str, float]:
    kept = list(rows)
    return {key: float(np.mean([row[key] for row in kept])) for key in kept[0]}


def _on_map(
    model: GuidanceNet, source: OnMaps, rng: np.random.Generator, shift: int
) -> dict[str, float]:
    (grid, paths), lattice = source.query(rng, shift), model.variant.lattice
    ends = paths[0][[0, -1]]
    costs = model.on_map(grid, ends[None], shift)[0]
    ours = model.search(lattice, grid, ends, costs, shift).run()
    plain = guided_by(lattice, grid, ends).run()
    expansions, cost = ours.expansions / plain.expansions, ours.cost / plain.cost
    return {"expansions_over_astars": expansions, "cost_over_optimum": cost}


def chamfer(a: np.ndarray, b: np.ndarray) -> float:
    """Return the mean distance from each of two paths' cells to the other path."""
    apart = np.linalg.norm(a[:, None] - b, axis=2)
    return float(apart.min(axis=0).mean() + apart.min(axis=1).mean()) / 2


def _on_image(model: GuidanceNet, image: np.ndarray, paths: list[np.ndarray]) -> dict[str, float]:
    shown = paths[0]
    line = np.linspace(shown[0], shown[-1], len(shown))
    ours = model.path_on(image, shown[0], shown[-1])
    learned, straight = chamfer(ours, shown), chamfer(line, shown)
    return {"cells_from_demonstration": learned, "of_a_straight_line": straight}
