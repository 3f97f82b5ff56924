"""Trajectory optimisation: closing the gaps of a vehicle's trajectory."""
