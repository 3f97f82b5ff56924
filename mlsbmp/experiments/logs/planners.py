"""A logged planner's settings, as the options with which we could run it."""

import json
import math
import re
from typing import Any

from mlsbmp import registry
from mlsbmp.errors import InputError
from mlsbmp.experiments.identity import described
from mlsbmp.experiments.logs.syntax import Log, LoggedPlanner, number_in
from mlsbmp.planners.core.choice import DEFAULT
from mlsbmp.planners.core.parameters import checked

# A log lists these with each planner, but they are the problem's.
_OF_THE_SPACE = re.compile(
    r"projection\.|longest_valid_segment_fraction|valid_segment_count_factor"
    r"|propagation_step_size|m(in|ax)_control_duration"
)
# Each setting of a stock planner: OMPL's default, and our names for it where they differ.
_STOCK_SETTINGS: dict[str, tuple[Any, ...]] = {
    "balanced": (0,),
    "border_fraction": (0.9,),
    "cache_cc": (1,),
    "delay_collision_checking": (1, "delay_cc"),
    "delay_rewiring_to_first_solution": (0, "delay_rewiring_until_initial_solution"),
    "drop_unconnected_samples_on_prune": (0, "drop_samples_on_prune"),
    "extended_fmt": (1,),
    "failed_expansion_score_factor": (0.5, "failed_expansion_cell_score_factor"),
    "find_approximate_solutions": (0, "consider_approximate_solutions"),
    "focus_search": (0,),
    "goal_bias": (0.05,),
    "heuristics": (0,),
    "informed_sampling": (0,),
    "intermediate_states": (0,),
    "max_nearest_neighbors": (10,),
    "min_valid_path_fraction": (0.5,),
    "nearest_k": (1,),
    "new_state_rejection": (0,),
    "num_samples": (1000,),
    "number_sampling_attempts": (100, "num_sampling_attempts"),
    "optimality": (1,),
    "ordered_sampling": (0,),
    "ordering_batch_size": (1, "batch_size"),
    "prune_threshold": (0.05,),
    "prune_threshold_as_fractional_cost_change": (0.05, "prune_threshold_fraction"),
    "pruned_measure": (0,),
    "radius_multiplier": (1.1,),
    "range": (0,),
    "rewire_factor": (1.1,),
    "sample_rejection": (0,),
    "samples_per_batch": (100,),
    "stop_on_each_solution_improvement": (0, "stop_on_soln_improvement"),
    "tree_pruning": (0,),
    "use_admissible_heuristic": (1, "admissible_cost_to_come"),
    "use_graph_pruning": (1, "pruning"),
    "use_just_in_time_sampling": (0, "just_in_time_sampling"),
    "use_k_nearest": (1, "k_nearest", "nearest_k"),
    "use_strict_queue_ordering": (1, "strict_queue_ordering"),
}
_OTHER_DEFAULTS: dict[str, dict[str, float]] = {
    "ompl:BFMT": {"heuristics": 1, "radius_multiplier": 1},
    "ompl:KPIECE1": {"min_valid_path_fraction": 0.2},
    "ompl:SORRTstar": {"ordered_sampling": 1, "ordering_batch_size": 100},
}


def logged_options(log: Log) -> list[tuple[dict[str, Any], bool]]:
    """Return the options of each planner in a log, and whether they describe it in full.

    What depends on the problem is left out, so that a planner is the same one in every log.
    """
    extent = re.search(r"^- extent: (\S+)", log.setup, re.MULTILINE)
    size = (extent and number_in(extent[1])) or math.nan
    first: dict[str, dict[str, str]] = {}
    varied = set()  # Settings of the space that the benchmark changed between its planners.
    for planner in log.planners:
        earlier = first.setdefault(planner.name, planner.settings)
        varied |= {key for key, text in planner.settings.items() if earlier.get(key, text) != text}
    return [_options(planner, size, varied) for planner in log.planners]


def exported_options(planner: LoggedPlanner) -> tuple[dict[str, Any], bool]:
    """Return the same for a planner in a log that we wrote, whose settings are its options."""
    try:
        options = {key: json.loads(text) for key, text in planner.settings.items()}
    except (ValueError, RecursionError) as error:
        raise InputError(f"the options of {planner.name!r} are damaged; export it again") from error
    has_fingerprint = re.search(r" #[0-9a-f]{16}", " ".join(planner.settings.values()))
    is_known = options.get("planner") in (DEFAULT, *registry.PLANNERS)
    return options, is_known and not has_fingerprint


def _options(planner: LoggedPlanner, extent: float, varied: set[str]) -> tuple[dict, bool]:
    settings: dict[str, Any] = {}
    for key, text in planner.settings.items():
        value = number_in(text)
        if value is not None and math.isclose(value, _chosen(planner, key) * extent, rel_tol=1e-4):
            continue
        if key in varied or not _OF_THE_SPACE.match(key):
            settings[key] = value if value is not None and math.isfinite(value) else text
    name = re.sub("^geometric_(k(?=BITstar))?", "ompl:", planner.name)
    # A planner written in Python may have a stock one's name, but logs no settings.
    tells = name == "ompl:PRMstar" or not all(map(_OF_THE_SPACE.match, planner.settings))
    is_stock = name != planner.name and tells and name in [*registry.PLANNERS]
    parameters = _stock_parameters(name, settings) if is_stock else None
    if portable := parameters is not None:
        settings = parameters or {}
    options = {"planner": name if portable else planner.name}
    return described(options | ({"parameters": settings} if settings else {})), portable


def _chosen(planner: LoggedPlanner, key: str) -> float:
    """Return the share of the space's extent that OMPL takes for a setting that is not set."""
    if key == "range":
        return 0.2 * (0.175 if planner.name.endswith("_TRRT") else 1)
    return 0.01 if key == "frontier_threshold" else math.nan


def _stock_parameters(name: str, settings: dict[str, Any]) -> dict[str, Any] | None:
    """Return the settings that are not the defaults; or None if we cannot set one of them."""
    allowed, parameters = registry.PLANNERS[name].parameters, {}
    for key, value in settings.items():
        default, *aliases = _STOCK_SETTINGS.get(key, (None,))
        if value != _OTHER_DEFAULTS.get(name, {}).get(key, default):
            ours = next((alias for alias in aliases if alias in allowed), key)
            is_switch = ours in allowed and allowed[ours].kind is bool and value in (0, 1)
            parameters[ours] = bool(value) if is_switch else value
    try:
        return checked(parameters, allowed, name)
    except InputError:
        return None
