"""Vehicles with dynamics, the boxes that they drive among, and Dynobench's files."""

from mlsbmp.dynamics.catalogue import built_in
from mlsbmp.dynamics.dynobench import read_vehicle
from mlsbmp.maps.boxes import Boxes

__all__ = ["Boxes", "built_in", "read_vehicle"]
