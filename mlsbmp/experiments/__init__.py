"""Experiments: planners on problems, run in isolation, stored as they finish, and reported."""
