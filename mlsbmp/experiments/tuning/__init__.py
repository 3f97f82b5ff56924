"""Searching a planner's parameters on some scenes, so that an experiment tests them on the rest."""
