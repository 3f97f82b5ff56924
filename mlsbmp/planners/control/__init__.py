"""Planners for vehicles with dynamics, whose solutions are controls."""
