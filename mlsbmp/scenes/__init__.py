"""Obstacles: built in code, or read from MoveIt YAML."""
