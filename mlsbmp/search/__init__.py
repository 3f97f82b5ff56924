"""Searches on grids."""
