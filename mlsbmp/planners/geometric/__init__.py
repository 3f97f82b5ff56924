"""Planners for arms, robots on maps, and any other space with a validator."""
