"""Occupancy maps, the robots that drive on them, and their exact geometry."""

from mlsbmp.maps.movingai import Scenario, read_scenarios

__all__ = ["Scenario", "read_scenarios"]
