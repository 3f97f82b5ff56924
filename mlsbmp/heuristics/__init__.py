"""Learned estimates of the cost to go."""

from mlsbmp.heuristics.map_cost import MapCostNet, MapCostToGo
from mlsbmp.heuristics.roadmap_cost import CostToGoNet

__all__ = ["CostToGoNet", "MapCostNet", "MapCostToGo"]
