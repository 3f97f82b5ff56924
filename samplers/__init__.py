"""Learned samplers: where a planner should look next."""
