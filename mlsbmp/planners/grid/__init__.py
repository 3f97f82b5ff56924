"""Planners that search the cells of a map."""
